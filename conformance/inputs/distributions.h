// The random distributions that the fills of tracked_fills.h are composed from. All are fast on
// large tensors.

#ifndef TESSERA_CONFORMANCE_INPUTS_DISTRIBUTIONS_H_
#define TESSERA_CONFORMANCE_INPUTS_DISTRIBUTIONS_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "conformance/inputs/fills.h"
#include "conformance/inputs/random.h"
#include "core/ops/problem.h"
#include "core/tensor_info.h"

namespace tessera::conformance {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Draws one element, as it is stored.
using ElementDraw = std::function<double(Random&)>;

// The number that a tensor with this quantization stores for a real value, before rounding.
double ToStored(const TensorInfo& info, double real);

// Evenly between two real numbers, and over at least two steps of a quantized type.
ElementDraw UniformReal(const TensorInfo& info, double low, double high);
ElementDraw UniformInteger(int64_t low, int64_t high);
ElementDraw OneOf(std::vector<double> values);

// Fills a tensor by drawing each element. A large one repeats random pieces of its start.
Fill::Draw EachElement(ElementDraw value);

// Floats from 1/2 to 2 with either sign, and any integers, of which the widest get `wide_bits`.
Fill::Draw Ordinary(DataType type, int wide_bits = 40);

// The sets of a tensor's elements that an operator reduces, such as the rows of a softmax.
struct ReductionSets {
  static ReductionSets Along(const TensorInfo& info, const Dims& axes);

  Dims axes;  // Empty if the sets are windows, or single elements.
  int64_t length = 1;
};

// As `base`, but with about `density` elements of each set replaced. The ends of a set get more
// than their share, as that is where kernels lose elements.
Fill::Draw Sprinkled(Fill::Draw base, const ReductionSets& sets, double density, ElementDraw value);

// Ordinary values in every input. The result is meant to be refined.
Fill OrdinaryFill(const Problem& problem);

// Draws the slot from between two real numbers, if the problem has it.
void SetBetween(const Problem& problem, const std::string& slot, double low, double high,
                Fill& fill);

// A copy of `fill` for an extra pass, in which one slot gets harder data. Its results need not
// vary.
Fill StressFill(Fill fill, std::string name, const std::string& slot, Fill::Draw draw,
                bool extreme = false);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_DISTRIBUTIONS_H_

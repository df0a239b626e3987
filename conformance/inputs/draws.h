// The parts from which the inputs of tracked operators are drawn. All are fast on large tensors.

#ifndef TESSERA_CONFORMANCE_INPUTS_DRAWS_H_
#define TESSERA_CONFORMANCE_INPUTS_DRAWS_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "conformance/inputs/inputs.h"
#include "conformance/inputs/random.h"
#include "core/ops/problem.h"
#include "core/tensor_info.h"

namespace tessera::conformance {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Draws one element, as it is stored.
using Value = std::function<double(Random&)>;

double Stored(const TensorInfo& info, double real);

// Evenly between two real numbers, and over at least two steps of a quantized type.
Value Real(const TensorInfo& info, double low, double high);
Value Whole(int64_t low, int64_t high);
Value OneOf(std::vector<double> values);

Fill::Draw Each(Value value);

// Floats from 1/2 to 2 with either sign, and any integers, of which the widest get `wide_bits`.
Fill::Draw Ordinary(DataType type, int wide_bits = 40);

// The groups of a tensor's elements that an operator combines.
struct Sets {
  static Sets Along(const TensorInfo& info, const Dims& axes);

  Dims axes;  // Empty if the sets are windows, or single elements.
  int64_t length = 1;
};

// As `base`, but with about `density` elements of each set replaced. The ends of a set get more
// than their share, as that is where kernels lose elements.
Fill::Draw Sprinkled(Fill::Draw base, const Sets& sets, double density, Value value);

// Ordinary values in every input. The result is meant to be refined.
Fill OrdinaryFill(const Problem& problem);

// Draws the slot from between two real numbers, if the problem has it.
void SetBetween(const Problem& problem, const std::string& slot, double low, double high,
                Fill& fill);

// A further pass, in which one slot differs. Its results need not vary.
Fill Harder(Fill fill, std::string name, const std::string& slot, Fill::Draw draw,
            bool extreme = false);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_DRAWS_H_

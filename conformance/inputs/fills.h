// Chooses the input data of each pass of a check, so that a wrong result shows. The data of one
// pass is called a fill. Sums stay within what the output type can tell apart, and activations and
// requantization change the values without saturating them all.

#ifndef TESSERA_CONFORMANCE_INPUTS_FILLS_H_
#define TESSERA_CONFORMANCE_INPUTS_FILLS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "conformance/inputs/formula.h"
#include "conformance/inputs/random.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// The data of one pass: how to draw each input, and what the comparison may assume of the result.
struct Fill {
  using Draw = std::function<void(HostTensor&, Random&)>;

  std::string name;
  std::map<std::string, Draw, std::less<>> inputs;
  // Every partial sum is exact, in any order and at any precision that the problem allows.
  bool exact_sums = false;
  // The terms have one sign, so their errors need not average out, and the RMS bound does not
  // apply.
  bool one_sign = false;
  // Each column of the output uses one in `period` of its products, and any `period` neighbouring
  // columns use them all.
  int64_t period = 1;
  bool extreme = false;  // Results may well be infinite, NaN, or nearly all the same.
  bool varied = true;    // Unless `extreme`, results that are nearly all the same make it vacuous.
};

// The next two are not for a Formula::Kind::kTracked.
//
// For floats, small integers. None if even those would be rounded, as they are by alpha = 0.3.
// For integers, the two ends of each operand's range. For a function, extreme values.
std::optional<Fill> ExactFill(const Problem& problem, const Formula& formula);

// Random numbers of either sign, with every bit of the mantissa in use.
Fill RandomFill(const Problem& problem, const Formula& formula);

// The fills of all passes, of which the last has ordinary random data. Empty if the harness does
// not know the operator.
std::vector<Fill> FillsOf(const Problem& problem, const Formula& formula);

// Draws into `tensors`, adding those that it lacks. Elements that share an address get one value.
void DrawInputs(const Problem& problem, const Fill& fill, bool keep_constants, Random& random,
                HostTensors& tensors);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_FILLS_H_

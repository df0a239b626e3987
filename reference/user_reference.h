// The reference of an operator of your own: a function that computes every output from the inputs.
// It works on Tracked numbers, so the formula itself gives each element's error bound.
//
//   absl::Status Cube(const Problem& problem, const Values& inputs, Values& outputs) {
//     const std::vector<Tracked>& x = inputs.at("src");
//     for (size_t i = 0; i < x.size(); ++i) outputs.at("dst")[i] = x[i] * x[i] * x[i];
//     return absl::OkStatus();
//   }

#ifndef TESSERA_REFERENCE_USER_REFERENCE_H_
#define TESSERA_REFERENCE_USER_REFERENCE_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/problem.h"
#include "reference/tracked.h"

namespace tessera::reference {

// Each slot's elements, in row-major order. They are real numbers: a quantized input has been
// dequantized, and an output will be rounded or quantized. Outputs of bool and of 32-bit and 64-bit
// integers must match exactly.
using Values = std::map<std::string, std::vector<Tracked>, std::less<>>;

// The outputs come with their sizes, and hold zeros. Any threads may call it at once.
using Function = std::function<absl::Status(const Problem&, const Values& inputs, Values& outputs)>;

// Internal from here on. No other thread may be computing a reference while one is set.
void SetReference(const Operator& op, Function function);

struct Expected;
struct Request;
absl::StatusOr<Expected> EvaluateUsersOperator(const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_USER_REFERENCE_H_

#include "conformance/check/passes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "conformance/inputs/distributions.h"
#include "core/ops/case_line.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

std::map<const Signature*, UsersInputs>& InputsOfUsersOperators() {
  static std::map<const Signature*, UsersInputs> inputs;
  return inputs;
}

// Small integers keep sums exact and meet zeros and ties. Wide values reach the tails of functions.
std::vector<Fill> FillsOfUsersOperator(const Problem& problem) {
  const UsersInputs none;
  const auto found = InputsOfUsersOperators().find(&problem.op().signature());
  const UsersInputs& wanted = found == InputsOfUsersOperators().end() ? none : found->second;
  Fill small = {.name = "small integers", .extreme = true};
  Fill wide = {.name = "wide values", .extreme = true};
  Fill ordinary = OrdinaryFill(problem);
  ordinary.varied = !wanted.sparse;
  for (const std::string& slot : problem.inputs()) {
    const TensorInfo& info = problem.tensor(slot);
    small.inputs[slot] = EachElement(UniformInteger(info.dtype == DataType::kBool ? 0 : -3, 3));
    wide.inputs[slot] =
        IsFloat(info.dtype) ? EachElement(UniformReal(info, -30, 30)) : ordinary.inputs[slot];
    // Products of these stay where a reference in f64 is exact.
    if (!IsFloat(info.dtype) && SizeOf(info.dtype) > 2)
      wide.inputs[slot] = ordinary.inputs[slot] =
          EachElement(UniformInteger(IsSigned(info.dtype) ? -1000 : 0, 1000));
  }
  std::vector<Fill> fills = {small, wide, ordinary};
  if (!wanted.ranges) return fills;
  for (const auto& [slot, range] : wanted.ranges(problem)) {
    const TensorInfo* info = problem.Find(slot);
    if (info == nullptr) continue;
    const double low = ToStored(*info, range.first);
    const double high = std::max(low, ToStored(*info, range.second));
    const ElementDraw draw = IsFloat(info->dtype)
                                 ? UniformReal(*info, low, high)
                                 : UniformInteger(std::llround(low), std::llround(high));
    for (Fill& fill : fills) fill.inputs[slot] = EachElement(draw);
  }
  return fills;
}

}  // namespace

uint64_t SeedFor(const Problem& problem, uint64_t seed) {
  const std::string line = FormatProblem(problem);
  return XXH64(line.data(), line.size(), seed);
}

void SetUsersInputs(const Operator& op, UsersInputs inputs) {
  InputsOfUsersOperators()[&op.signature()] = std::move(inputs);
}

std::vector<Fill> FillsOfPasses(const Problem& problem, const Formula& formula,
                                const HostTensors& given) {
  std::vector<Fill> fills = FillsOf(problem, formula);
  if (fills.empty()) fills = FillsOfUsersOperator(problem);
  if (given.empty()) return fills;
  Fill fill = {.name = "the given data", .inputs = fills.back().inputs};
  for (const auto& entry : given)
    fill.inputs[entry.first] = [&entry](HostTensor& tensor, Random&) { tensor = entry.second; };
  return {fill};
}

}  // namespace tessera::conformance

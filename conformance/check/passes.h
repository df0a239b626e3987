// Chooses the passes of a check: the harness's own, those of a user's operator, or one on a user's
// own tensors.

#ifndef TESSERA_CONFORMANCE_CHECK_PASSES_H_
#define TESSERA_CONFORMANCE_CHECK_PASSES_H_

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "conformance/inputs/fills.h"
#include "conformance/inputs/formula.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// What random inputs of a user's operator must be like. See Registration.
struct UsersInputs {
  std::function<std::map<std::string, std::pair<double, double>>(const Problem&)> ranges;
  bool sparse = false;
};

// No other thread may be checking a case.
void SetUsersInputs(const Operator& op, UsersInputs inputs);

// The last has ordinary random data, or the `given` data if there is any, to which it refers.
std::vector<Fill> FillsOfPasses(const Problem& problem, const Formula& formula,
                                const HostTensors& given);

// Of the generator that draws the data of all the problem's passes.
uint64_t SeedFor(const Problem& problem, uint64_t seed);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_PASSES_H_

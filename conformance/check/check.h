// Checks one case on a device: runs its kernels, and compares their output with the reference.
//
//   TESSERA_ASSIGN_OR_RETURN(const Case c,
//                            ParseCase("gemm dtype=f16 a=65x129 b=129x63", RegisteredOperators()));
//   const conformance::Result result = conformance::Check(context, c);
//   if (result.outcome == conformance::Outcome::kFailed) std::cerr << result.message;
//
// The kernels run in several passes, each on other inputs, such as small integers whose sums are
// exact and then random numbers. Guard regions and poisoned outputs show stray and missing writes.
// docs/reference/conformance.md gives the whole method.
//
// The data depends only on the seed and the problem. Whatever goes wrong, including an error from
// planning or the driver, is a failed Result. Any number of threads may share one Context.

#ifndef TESSERA_CONFORMANCE_CHECK_CHECK_H_
#define TESSERA_CONFORMANCE_CHECK_CHECK_H_

#include <cstdint>
#include <functional>
#include <string>

#include "cl/abi/recipe.h"
#include "cl/runtime/context.h"
#include "conformance/check/result.h"
#include "core/host_tensor.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

class RunObserver;

inline constexpr uint64_t kDefaultSeed = 1;

struct CheckOptions {
  uint64_t seed = kDefaultSeed;
  // Each pass runs again on the same inputs, and must give the same bits.
  bool twice = false;
  // Your own data for some or all inputs, in place of the harness's passes. Other inputs are
  // random.
  HostTensors inputs;
  bool times = false;  // Fills in Result::time, if the case passes.
  // Internal from here on.
  // These report each pass as it goes, so that a crash loses nothing. The tensors are the inputs by
  // their slots' names, then SLOT.expected (of the elements SLOT.indices, if it is sampled), and
  // after the run SLOT.got and SLOT.again.
  std::function<void()> on_pass;
  std::function<void(const std::string& name, const HostTensor& tensor)> on_tensor;
  RunObserver* observer = nullptr;
};

// Checks Tessera's kernels, or the registered ones: the case's variant, or the heuristic's choice
// if it has none.
Result Check(const Context& context, const Case& c, const CheckOptions& options = {});

// Checks kernels of your own for one of Tessera's operators, or for a registered one.
Result Check(const Context& context, const Case& c, const Implementation& implementation,
             const CheckOptions& options = {});

// Internal: a Result that only names its case. It counts as failed until the case is checked.
Result Describe(const Case& c);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_CHECK_H_

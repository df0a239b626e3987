// Checks one case on a device against its reference. docs/reference/conformance.md gives the
// method.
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

inline constexpr uint64_t kDefaultSeed = 1;

struct CheckOptions {
  uint64_t seed = kDefaultSeed;
  // Each pass runs again on the same inputs, and must give the same bits.
  bool twice = false;
  // Internal from here on.
  // These show each pass as it goes, so that a crash loses nothing. The tensors are the inputs by
  // their slots' names, then SLOT.expected (of the elements SLOT.indices, if it is sampled), and
  // after the run SLOT.got and SLOT.again.
  std::function<void()> on_pass;
  std::function<void(const std::string& name, const HostTensor& tensor)> on_tensor;
};

// Checks Tessera's kernels: the case's variant, or the heuristic's choice if it has none.
Result Check(const Context& context, const Case& c, const CheckOptions& options = {});

// Checks kernels of your own for one of Tessera's operators.
Result Check(const Context& context, const Case& c, const Implementation& implementation,
             const CheckOptions& options = {});

// Internal: a failed Result that says only which case it is of.
Result Describe(const Case& c);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_CHECK_H_

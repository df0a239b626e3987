// What the host can tell about a case without a device: which programs it would compile, and
// whether its result could show a bug.

#ifndef TESSERA_CONFORMANCE_GENERATE_DRY_RUN_H_
#define TESSERA_CONFORMANCE_GENERATE_DRY_RUN_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "cl/abi/device_info.h"
#include "cl/abi/recipe.h"
#include "core/ops/case_line.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

// The distinct kernel sources that a case compiles.
struct ProgramSet {
  int64_t bytes() const;
  bool Include(const ProgramSet& other) const;

  std::map<uint64_t, size_t> sources;  // The length of each, by its digest.
  size_t launches = 0;
};

// Generates one operator's kernel sources for a device, and compiles nothing.
class DryRun {
 public:
  // The operator is a registered one.
  DryRun(const Operator& op, const DeviceInfo& device);

  // The heuristic's choice.
  Variant ChoiceFor(const Problem& problem) const;
  // The case's own variant, or else that choice.
  Variant VariantOf(const Case& c) const { return c.variant ? *c.variant : ChoiceFor(c.problem); }
  // None if the variant is refused, or there is nothing to compute.
  std::optional<ProgramSet> ProgramsOf(const Problem& problem, const Variant& variant) const;

 private:
  Implementation implementation_;
  const DeviceInfo& device_;
};

// Whether a wrong kernel would fail the case. That is so if, on one draw of each pass's inputs, the
// expected output varies and no rounding could tip a comparison. A real check draws many times, so
// it will find such inputs too. This runs the reference, so keep the problem small.
bool IsNonVacuous(const Problem& problem);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_DRY_RUN_H_

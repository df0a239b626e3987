// What the host can tell about a case without running it.

#ifndef TESSERA_CONFORMANCE_GENERATE_DRY_RUN_H_
#define TESSERA_CONFORMANCE_GENERATE_DRY_RUN_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "cl/abi/device_info.h"
#include "cl/abi/recipe.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

struct ProgramSet {
  int64_t bytes() const;
  bool Include(const ProgramSet& other) const;

  std::map<uint64_t, size_t> sources;  // The length of each, by its digest.
  size_t launches = 0;
};

// Writes one operator's kernels for a device.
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

// Whether one draw of each pass is neither vacuous nor undecided. A check draws many times, so it
// will find such inputs too. Only for small problems.
bool IsNonVacuous(const Problem& problem);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_DRY_RUN_H_

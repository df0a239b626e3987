// What the host can tell about a case without running it.

#ifndef TESSERA_CONFORMANCE_GENERATE_REHEARSAL_H_
#define TESSERA_CONFORMANCE_GENERATE_REHEARSAL_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "cl/abi/device_info.h"
#include "cl/abi/recipe.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

struct Programs {
  int64_t bytes() const;
  bool Include(const Programs& other) const;

  std::map<uint64_t, size_t> sources;  // The length of each, by its digest.
  size_t launches = 0;
};

// Writes one operator's kernels for a device.
class Rehearsal {
 public:
  // The operator is a registered one.
  Rehearsal(const Operator& op, const DeviceInfo& device);

  Variant ChoiceFor(const Problem& problem) const;
  // None if the variant is refused, or there is nothing to compute.
  std::optional<Programs> ProgramsOf(const Problem& problem, const Variant& variant) const;

 private:
  Implementation implementation_;
  const DeviceInfo& device_;
};

// Whether one draw of each pass is neither vacuous nor undecided. A check draws many times, so it
// will find such inputs too. Only for small problems.
bool IsTelling(const Problem& problem);

bool IsProduct(const Problem& problem);  // Whether it is a sum of products.
bool IsEmpty(const Problem& problem);    // Whether any tensor is.
int CountOnes(const Problem& problem);   // Among its tensors' extents.

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_REHEARSAL_H_

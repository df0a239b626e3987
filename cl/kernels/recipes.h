// Small pieces from which operators put their recipes and Implementations together.

#ifndef TESSERA_CL_KERNELS_RECIPES_H_
#define TESSERA_CL_KERNELS_RECIPES_H_

#include <string>

#include "cl/abi/recipe.h"

namespace tessera {

inline TensorView SlotOf(const Problem& problem, const std::string& slot) {
  return {slot, problem.tensor(slot)};
}

absl::Status Append(Recipe& recipe, absl::StatusOr<Launch> launch);

// Adds the temporary `derived` and the launch that computes it from `source`. If that is constant,
// so is the result, and the launch runs at bind time.
absl::Status AddDerived(Recipe& recipe, const TensorInfo& source, TensorView& derived,
                        absl::StatusOr<Launch> launch);

// Adds all of `part`, and renames its temporaries. Parts run in turn, so they share the buffers
// that hold nothing between runs.
void AppendPart(Recipe& recipe, Recipe part);

// Unimplemented if a work-group needs more work-items than the device has, or more local memory
// than `most_local_bytes`.
absl::Status CheckGroupFits(const DeviceInfo& device, int threads, int64_t local_bytes,
                            int64_t most_local_bytes);

// The recipe, or its error with the operator and the variant named.
absl::StatusOr<Recipe> WithVariantInError(const Problem& problem, const Variant& variant,
                                          absl::StatusOr<Recipe> recipe);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_RECIPES_H_

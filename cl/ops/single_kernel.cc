#include "cl/ops/single_kernel.h"

#include <utility>
#include <vector>

#include "cl/targets/lowerings.h"
#include "core/status.h"

namespace tessera {

Implementation ImplementAsSingleKernel(const WriteLaunch& write) {
  const Variant only{"plain"};
  return {.choose =
              [only](const Problem&, const DeviceInfo&) {
                return Choice{only, "The operator has no other variant."};
              },
          .variants = [only](const Problem&, const DeviceInfo&) { return std::vector{only}; },
          .write = [=](const Problem& problem, const DeviceInfo& device,
                       const Variant& variant) -> absl::StatusOr<Recipe> {
            if (variant != only) {
              return InvalidArgument(problem.op().name(), ": variant ", FormatVariant(variant),
                                     ": the only variant is ", only.family);
            }
            Recipe recipe;
            if (problem.tensor("dst").elements() == 0) return recipe;
            absl::StatusOr<Launch> launch = write(problem, *LoweringFor(device), recipe);
            if (!launch.ok()) return WithContext(problem.op().name(), launch.status());
            recipe.launches.push_back(*std::move(launch));
            return recipe;
          }};
}

}  // namespace tessera

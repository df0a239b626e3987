#include "cl/targets/single_kernel.h"

#include <memory>
#include <utility>
#include <vector>

#include "cl/targets/lowerings.h"
#include "core/status.h"

namespace tessera::writer {

Implementation SingleKernel(const std::string& name, WriteLaunch write) {
  const Variant only = {name};
  Implementation implementation;
  implementation.choose = [only](const Problem&, const DeviceInfo&) {
    return Choice{only, "It is the only one."};
  };
  implementation.variants = [only](const Problem&, const DeviceInfo&) { return std::vector{only}; };
  implementation.write = [only, write = std::move(write)](
                             const Problem& problem, const DeviceInfo& device,
                             const Variant& variant) -> absl::StatusOr<Recipe> {
    if (variant != only) {
      return InvalidArgument("the only variant is ", only.family, ", not ", FormatVariant(variant));
    }
    const std::unique_ptr<Lowering> lowering = LoweringFor(device);
    LaunchWriter w(only.family, *lowering);
    TESSERA_ASSIGN_OR_RETURN(Launch launch, write(w, problem));
    return Recipe{.launches = {std::move(launch)}};
  };
  return implementation;
}

}  // namespace tessera::writer

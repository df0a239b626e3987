// The inputs of a model that is timed or checked: those that are given, and random ones for the
// rest.

#ifndef TESSERA_TOOLS_MODEL_INPUTS_H_
#define TESSERA_TOOLS_MODEL_INPUTS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "core/host_tensor.h"
#include "tools/commands.h"

namespace tessera {

// That a model stands alone where cases could, and without their flags.
absl::Status CheckOneModel(const CommonFlags& common);

// Refuses to go on if `json`, which the caller will write, is the model or an input.
absl::StatusOr<HostTensors> MakeInputs(const std::string& path, const ModelFlags& flags,
                                       const DeviceInfo& device, uint64_t seed,
                                       const std::string& json = "");

}  // namespace tessera

#endif  // TESSERA_TOOLS_MODEL_INPUTS_H_

// A model's inputs: from the files of --input, and random ones where a model is timed or checked.

#ifndef TESSERA_TOOLS_IO_MODEL_INPUTS_H_
#define TESSERA_TOOLS_IO_MODEL_INPUTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "core/host_tensor.h"
#include "graph/model/model.h"

namespace tessera {

struct ModelSources {
  std::string path;
  std::vector<std::string> inputs;  // NAME=FILE.
  std::vector<std::string> dims;    // SYMBOL=N.
};

struct InputFile {
  graph::Port port;
  std::string path;
};

// From the values of --input. A model with one input that is not optional needs no NAME=.
absl::StatusOr<std::vector<InputFile>> MatchInputs(const std::vector<std::string>& arguments,
                                                   const std::vector<graph::Port>& required,
                                                   const std::vector<graph::Port>& optional);
absl::StatusOr<HostTensors> ReadInputs(const std::vector<InputFile>& files);

// Those that are given, and random ones for the rest. Refuses to go on if `json`, which the caller
// will write, is an input.
absl::StatusOr<HostTensors> MakeInputs(const ModelSources& sources, const DeviceInfo& device,
                                       uint64_t seed, const std::string& json = "");

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_MODEL_INPUTS_H_

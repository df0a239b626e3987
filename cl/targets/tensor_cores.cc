#include "cl/targets/tensor_cores.h"

#include <algorithm>
#include <array>

#include "cl/targets/nvidia/tensor_cores.h"

namespace tessera {
namespace {

TensorCores EmulatedTensorCores() {
  return {.family = "matrix_portable",
          .atom = writer::kM16N8,
          .emulated = true,
          .check_device = [](const DeviceInfo&) { return absl::OkStatus(); },
          .lowering =
              [](const DeviceInfo& device) {
                return std::make_unique<writer::Lowering>(device.native_half, writer::kM16N8);
              }};
}

}  // namespace

std::span<const TensorCores> AllTensorCores() {
  static const std::array kAll = {EmulatedTensorCores(), MmaSyncTensorCores(), WgmmaTensorCores()};
  return kAll;
}

const TensorCores& TensorCoresNamed(absl::string_view family) {
  return *std::ranges::find(AllTensorCores(), family, &TensorCores::family);
}

}  // namespace tessera

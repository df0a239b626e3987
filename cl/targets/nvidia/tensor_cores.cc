#include "cl/targets/nvidia/tensor_cores.h"

#include <cstdint>
#include <memory>
#include <vector>

#include "cl/targets/nvidia/ampere.h"
#include "cl/targets/nvidia/hopper.h"
#include "cl/targets/nvidia/hopper_self_test.h"
#include "core/status.h"

namespace tessera {
namespace {

absl::Status CheckMmaSync(const DeviceInfo& device) {
  if (HasMmaSync(device)) return absl::OkStatus();
  return Unimplemented("mma needs an NVIDIA GPU of compute capability 8.0 or later");
}

std::unique_ptr<writer::Lowering> MmaSyncLowering(const DeviceInfo& device) {
  std::unique_ptr<writer::Lowering> lowering = std::make_unique<AmpereLowering>();
  lowering->set_max_parameter_bytes(device.max_parameter_bytes);
  return lowering;
}

// Here and below, a tiling is: warps, keys, stages, resident, producers.
std::vector<AttentionTiling> MmaSyncAttention(int64_t /*queries*/, int64_t /*keys*/,
                                              int64_t /*depth*/) {
  return {{4, 64, 2, 3}, {4, 32, 2, 3}, {8, 32, 2, 1}, {2, 16, 2, 1}};
}

absl::Status CheckWgmma(const DeviceInfo& device) {
  if (device.hopper_instructions) return absl::OkStatus();
  return Unimplemented(
      "wgmma needs an NVIDIA GPU of compute capability 9.0 that passes the self-test");
}

std::unique_ptr<writer::Lowering> WgmmaLowering(const DeviceInfo& /*device*/) {
  return std::make_unique<HopperLowering>();
}

std::vector<AttentionTiling> WgmmaAttention(int64_t queries, int64_t keys, int64_t depth) {
  // Shallow heads leave registers for more keys, and deep ones need more queries to pay for a load.
  const AttentionTiling first = depth <= 64 ? AttentionTiling{4, keys > 64 ? 128 : 64, 2, 2}
                                            : AttentionTiling{queries > 64 ? 8 : 4, 64, 2, 2};
  return {first, {8, 64, 3, 1, 1}, {4, 64, 2, 2}, {4, 64, 2, 4}, {8, 128, 2, 1}, {4, 32, 2, 1}};
}

}  // namespace

bool HasMmaSync(const DeviceInfo& device) { return device.nvidia_compute_capability >= 80; }

TensorCores MmaSyncTensorCores() {
  return {.family = "mma",
          .atom = writer::kM16N8,
          .check_device = CheckMmaSync,
          .lowering = MmaSyncLowering,
          .attention_tilings = MmaSyncAttention};
}

TensorCores WgmmaTensorCores() {
  return {.family = "wgmma",
          .atom = kWgmmaAtom,
          .producer_subgroups = kWgmmaAtom.subgroups,
          // What a kernel that is retargeted to sm_90a may declare. The driver reports 48 KiB.
          .local_memory_bytes = int64_t{227} * 1024,
          .lane_registers = 2048,
          .reserved_registers = 32,
          .check_device = CheckWgmma,
          .lowering = WgmmaLowering,
          .self_test = HopperSelfTest,
          .attention_tilings = WgmmaAttention};
}

}  // namespace tessera

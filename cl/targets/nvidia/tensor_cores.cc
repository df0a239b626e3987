#include "cl/targets/nvidia/tensor_cores.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "cl/targets/nvidia/ampere.h"
#include "cl/targets/nvidia/hopper.h"
#include "cl/targets/nvidia/hopper_self_test.h"
#include "core/math.h"
#include "core/status.h"
#include "core/tensor_info.h"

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
std::vector<AttentionTiling> MmaSyncAttention(const AttentionShape& /*shape*/) {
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

// A tiling's time on an H100, in microseconds, fitted to 89 shapes. A panel is 64 columns of a
// head.
struct TimedTiling {
  double Estimate(const AttentionShape& shape) const {
    const int queries = tiling.warps * kWgmmaAtom.m;
    const auto tiles = static_cast<double>(shape.heads * CeilDiv(shape.queries, queries));
    const auto panels = static_cast<double>(CeilDiv(shape.depth, 64));
    const auto most_steps =
        static_cast<double>(std::max<int64_t>(CeilDiv(shape.keys, tiling.keys), 1));
    const auto least_steps = static_cast<double>(CeilDiv(queries, tiling.keys));
    const double steps =
        shape.causal ? std::min((most_steps + least_steps) / 2, most_steps) : most_steps;
    // Short causal tiles fill the gaps that long ones leave.
    const double share = tiles / shape.compute_units;
    const double rounds = shape.causal ? std::max(share, most_steps / steps) : std::ceil(share);
    return launch + rounds * (tile + tile_panel * panels + steps * (step + step_panel * panels)) +
           most_steps * panels * latency;
  }

  AttentionTiling tiling;
  double launch, tile, tile_panel, step, step_panel, latency;
};

constexpr AttentionTiling PingPong(int warps, int keys, int stages) {
  return {warps,           keys,          stages,           1,
          /*producers=*/1, /*overlap=*/1, /*persistent=*/1, /*staged_store=*/1};
}

std::vector<AttentionTiling> WgmmaAttention(const AttentionShape& shape) {
  std::vector<TimedTiling> timed = {
      {{.resident = 2, .staged_store = 1}, 2.61, 0, 0.41, 0.03, 0.26, 0.14},
      {{.keys = 128, .resident = 2, .producers = 1, .staged_store = 1},
       1.81,
       0.88,
       0.55,
       0.10,
       0.54,
       0.18},
      {PingPong(8, 128, 2), 2.72, 0.39, 0.87, 1.06, 0.28, 0},
      {PingPong(8, 64, 2), 2.33, 0.05, 1.05, 0.64, 0.19, 0},
      {PingPong(12, 128, 3), 3.56, 0.60, 0.60, 0.76, 0.76, 0.11},
      {PingPong(12, 64, 3), 3.52, 0, 0.81, 0.68, 0.28, 0}};
  std::ranges::stable_sort(timed, {}, [&](const TimedTiling& t) { return t.Estimate(shape); });
  std::vector<AttentionTiling> tilings;
  // A few queries wait for memory, and so want a deep pipeline.
  if (shape.queries <= 32 && shape.keys > 128) tilings.push_back({.stages = 3, .resident = 2});
  // Persistent groups drift apart under a causal mask, and then miss a cache that cannot hold all
  // the keys and values.
  const bool drifts =
      shape.causal && SaturatingProduct(Dims{shape.heads, shape.keys, shape.depth}) > 5 << 20;
  for (const TimedTiling& t : timed) {
    tilings.push_back(t.tiling);
    if (drifts) tilings.back().persistent = 0;
  }
  // These fit the deepest heads.
  tilings.push_back({.warps = 8, .keys = 32, .producers = 1, .overlap = 1});
  tilings.push_back({.keys = 32});
  return tilings;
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

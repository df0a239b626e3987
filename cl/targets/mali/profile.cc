#include "cl/targets/mali/profile.h"

namespace tessera {
namespace {

bool IsMali(const DeviceNames& names) { return names.name.HasAny({"mali", "immortalis"}); }

bool IsMidgard(const DeviceNames& names) { return IsMali(names) && names.name.HasModel("t"); }

bool IsBifrost(const DeviceNames& names) {
  return IsMali(names) && names.name.HasAny({"g31", "g51", "g52", "g71", "g72", "g76"});
}

// Midgard and Bifrost are closed lists, so every other Mali is newer.
bool IsValhallOrLater(const DeviceNames& names) {
  return IsMali(names) && !IsMidgard(names) && !IsBifrost(names);
}

}  // namespace

TargetProfile MidgardProfile() {
  return {.target = Target::kMaliMidgard,
          .recognises = IsMidgard,
          .contraction = gemm_tiling::Registers{.packs_lhs = true},
          .convolution = {.pixels = 2}};
}

TargetProfile BifrostProfile() {
  return {.target = Target::kMaliBifrost,
          .recognises = IsBifrost,
          .subgroup_width = 8,
          .contraction = gemm_tiling::Registers{.blocks_per_row = 8, .packs_lhs = true}};
}

TargetProfile ValhallProfile() {
  return {.target = Target::kMaliValhall,
          .recognises = IsValhallOrLater,
          .subgroup_width = 16,
          .contraction = gemm_tiling::Registers{.blocks_per_row = 16, .prefers_images = true},
          .convolution = {.indirect_from_channels = 16}};
}

}  // namespace tessera

#include "cl/targets/adreno/profile.h"

namespace tessera {
namespace {

bool IsAdreno(const DeviceNames& names) { return names.all.HasAny({"adreno", "qualcomm"}); }

}  // namespace

TargetProfile AdrenoProfile() {
  return {
      .target = Target::kAdreno,
      .recognises = IsAdreno,
      .subgroup_width = 64,
      .contraction = gemm_tiling::Registers{.m0 = 8, .blocks_per_row = 16, .prefers_images = true},
      .convolution = {.pixels = 8, .local_m = 4, .local_n = 16}};
}

}  // namespace tessera

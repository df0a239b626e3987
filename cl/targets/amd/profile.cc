#include "cl/targets/amd/profile.h"

namespace tessera {
namespace {

bool IsAmd(const DeviceNames& names) {
  return names.all.HasAny({"amd", "radeon"}) || names.name.HasModel("gfx") ||
         names.vendor.starts_with("Advanced Micro Devices");
}

}  // namespace

TargetProfile AmdProfile() {
  return {.target = Target::kAmd,
          .recognises = IsAmd,
          .subgroup_width = 64,
          .default_group_size = 256,
          .contraction = gemm_tiling::LocalMemory{.largest_tile = 128},
          .convolution = {.method = ConvolutionProfile::Method::kImplicitGemm,
                          .pixels = 7,
                          .narrow_channels = 8,
                          .local_m = 4,
                          .local_n = 32,
                          .latency_bound_depthwise = true}};
}

}  // namespace tessera

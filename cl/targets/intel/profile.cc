#include "cl/targets/intel/profile.h"

namespace tessera {
namespace {

bool IsIntel(const DeviceNames& names) { return names.all.HasAny({"intel"}); }

}  // namespace

TargetProfile IntelProfile() {
  return {.target = Target::kIntel,
          .recognises = IsIntel,
          .subgroup_width = 16,
          .contraction = gemm_tiling::LocalMemory{.largest_tile = 64},
          .convolution = {.method = ConvolutionProfile::Method::kImplicitGemm}};
}

}  // namespace tessera

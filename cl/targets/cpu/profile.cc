#include "cl/targets/cpu/profile.h"

namespace tessera {

TargetProfile CpuProfile() {
  return {.target = Target::kCpu,
          .serial_work_items = true,
          .least_vector_width = 8,
          // The sums take 12 of AVX2's 16 vector registers, or 16 of the 32 that others have.
          .contraction =
              gemm_tiling::Panels{
                  .rows = 6, .rows_with_wide_vectors = 8, .columns = 16, .group_size = 32},
          .convolution =
              {.pixels = 6, .f32_channels = 16, .narrow_channels = 16, .local_m = 1, .local_n = 1},
          .rows = {.group_size = 8},
          .copy = {.width = 16, .transpose_tile = 16},
          .attention = {.vector_width = 16, .group_size = 8, .products_from = 1 << 17},
          .sort = {.group_size = 16, .merged = 256}};
}

}  // namespace tessera

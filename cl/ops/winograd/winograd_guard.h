// Holds Winograd convolution to the error bound of the direct sum.
//
// Winograd's transforms mix every pixel of a tile with every tap, so the rounding error grows with
// the largest of either, however little they add to the true result. The guard adds two points to
// the transformed tensors. For each tile and filter, the matrix product then gives the size of the
// terms that were mixed, and a lower bound on the sum of the true terms' magnitudes. A tile whose
// error could pass the bound, or that holds an infinity or a NaN, is summed directly.
// docs/reference/transforms.md derives the test.

#ifndef TESSERA_CL_OPS_WINOGRAD_WINOGRAD_GUARD_H_
#define TESSERA_CL_OPS_WINOGRAD_WINOGRAD_GUARD_H_

#include <vector>

#include "cl/ops/convolution/description.h"
#include "cl/ops/winograd/winograd_kernels.h"
#include "cl/writer/launch_writer.h"

namespace tessera::winograd {

inline constexpr int kGuardPoints = 2;

// One pixel of a tile of the output.
struct Pixel {
  writer::Tile y;
  writer::Tile x;
  writer::Tile inside;  // The last tiles may overhang the image.
  writer::Tile number;  // Counted through all images.
};

// Patches, filters and points are listed row by row, and each value is a row of channels.
void AppendInputGuard(const Tiling& tiling, const std::vector<writer::Tile>& patch,
                      const std::vector<Pixel>& pixels, std::vector<writer::Tile>& points);
void AppendFilterGuard(const std::vector<writer::Tile>& taps, std::vector<writer::Tile>& points);

// Whether the product's `points`, which end with the guard's, will do in every channel.
writer::Tile IsAccurate(writer::KernelWriter& w, const convolution::Convolution& c,
                        const Tiling& tiling, const std::vector<writer::Tile>& points);

// Assigns to `sums`, which has a row for each pixel. Its channels, from `channel` on, are of one
// group.
void SumDirectly(writer::LaunchWriter& w, const convolution::Convolution& c,
                 const writer::Tile& image, const std::vector<Pixel>& pixels,
                 const writer::Tile& channel, const writer::Tile& sums);

}  // namespace tessera::winograd

#endif  // TESSERA_CL_OPS_WINOGRAD_WINOGRAD_GUARD_H_

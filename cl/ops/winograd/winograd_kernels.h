// The kernels behind the Winograd operators and Winograd convolution.
//
// A work-item transforms one tile of a few neighbouring channels in registers, an axis at a time.
// The matrices are part of the kernel's text, so their zeros and ones cost no multiplications.

#ifndef TESSERA_CL_OPS_WINOGRAD_WINOGRAD_KERNELS_H_
#define TESSERA_CL_OPS_WINOGRAD_WINOGRAD_KERNELS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/kernels/contraction/epilogue.h"
#include "cl/ops/convolution/description.h"

namespace tessera::winograd {

using Matrix = std::vector<std::vector<double>>;
using Pair = std::array<int64_t, 2>;  // Height, width.

// F(tile, kernel) along one axis: y = output ((filter g) * (input d)).
struct TransformMatrices {
  // By Cook and Toom's construction, for at most 8 points.
  TransformMatrices(int64_t tile, int64_t kernel);

  Matrix input;
  Matrix filter;
  Matrix output;
};

// A convolution's output, cut into tiles. With dilation, a tile's pixels are that far apart, and
// the tiles between them interleave.
struct Tiling {
  TransformMatrices form(int axis) const { return {tile[axis], kernel[axis]}; }
  int64_t count(int axis) const;  // Of tiles in an image.
  int64_t points(int axis) const { return tile[axis] + kernel[axis] - 1; }

  Pair tile = {1, 1};
  Pair kernel = {1, 1};
  Pair size = {1, 1};  // Of an image of the output.
  Pair dilation = {1, 1};
  bool guarded = false;  // The transformed tensors have the points of winograd_guard.h too.
};

// `to` is [points, tiles, channels]. `pad` is what comes before the input, which is not empty.
absl::StatusOr<Launch> WriteInput(const writer::Lowering& lowering, const Tiling& tiling,
                                  const Pair& pad, const convolution::Operand& src,
                                  const TensorView& to);
// `to` is [points, filters, channels].
absl::StatusOr<Launch> WriteFilter(const writer::Lowering& lowering, const Tiling& tiling,
                                   const convolution::Operand& weights, const TensorView& to);
// `from` is [points, tiles, channels]. The epilogue's rows are pixels, and its columns channels.
// A guarded tiling needs the `convolution`.
absl::StatusOr<Launch> WriteOutput(const writer::Lowering& lowering, const Tiling& tiling,
                                   const TensorView& from, contraction::Epilogue epilogue,
                                   const convolution::Convolution* convolution = nullptr);

}  // namespace tessera::winograd

#endif  // TESSERA_CL_OPS_WINOGRAD_WINOGRAD_KERNELS_H_

// The three transforms of Winograd's convolution F(tile, kernel), for f32 and f16.
//
// Along each axis a tile of m outputs of a kernel of r taps comes from n = m + r - 1 products:
//   y = At ((G g) * (Bt d)).
// An axis is F(2, 3), F(4, 3), F(4, 5), F(2, 7), or F(1, 1), which makes the transform 1D.
// docs/reference/transforms.md defines the matrices.
//
// Transformed tensors have the same shape in both layouts. Their first axis counts a tile's points,
// row by row. Tiles are counted row by row through all images. So
//   matmul(winograd_input(src), winograd_filter(weights), transpose_b)
// is what winograd_output takes. Pairs of attributes are height, width.

#ifndef TESSERA_CORE_OPS_WINOGRAD_H_
#define TESSERA_CORE_OPS_WINOGRAD_H_

#include <array>
#include <cstdint>

#include "absl/status/statusor.h"
#include "core/ops/activation.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "winograd_input": from a conv2d's src to [points, tiles, c]. The last tiles read zeros past the
// padding.
struct WinogradInput {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> tile = {2, 2};
  std::array<int64_t, 2> kernel = {3, 3};
  std::array<int64_t, 4> pad = {0, 0, 0, 0};  // Top, left, bottom, right.
};

// "winograd_filter": from a conv2d's weights, as src, to [points, o, c].
struct WinogradFilter {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> tile = {2, 2};
};

// "winograd_output": from [points, tiles, o] to a conv2d's dst, with optional bias and activation.
struct WinogradOutput {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> tile = {2, 2};
  std::array<int64_t, 2> kernel = {3, 3};
  std::array<int64_t, 2> size = {1, 1};  // Of an image of dst.
  Activation activation;
};

// InvalidArgument, with the list of forms, unless each axis is one of them.
absl::Status CheckWinogradForm(const std::array<int64_t, 2>& tile,
                               const std::array<int64_t, 2>& kernel);

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_WINOGRAD_H_

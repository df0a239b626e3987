#include "core/ops/winograd.h"

#include <algorithm>
#include <string>
#include <utility>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/ops/problem.h"
#include "core/status.h"

namespace tessera {
namespace {

using Pair = std::array<int64_t, 2>;

constexpr Pair kTilesAndKernels[] = {{1, 1}, {2, 3}, {4, 3}, {4, 5}, {2, 7}};
constexpr const char* kAxisNames[] = {"height", "width"};

Signature WinogradSignature(std::string name, std::string summary, bool bias = false) {
  Signature signature = {.name = std::move(name),
                         .summary = std::move(summary),
                         .slots = {{"src"}},
                         .dtypes = {DataType::kF32, DataType::kF16},
                         .layouts = {Layout::kChannelsLast, Layout::kChannelsFirst},
                         .images = Images::kInputs,
                         .accuracy = "[A transform](transforms.md)",
                         .compute_library = "Part of CLWinogradConvolutionLayer"};
  if (bias) signature.slots.push_back({"bias", Slot::Role::kOptionalInput});
  signature.slots.push_back({"dst", Slot::Role::kOutput});
  return signature;
}

absl::Status CheckSrc(const TensorInfos& tensors, int rank) {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, rank, rank));
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, WinogradInput::signature().dtypes));
  return CheckSameTypes(tensors, "src");
}

Pair SizeOfImages(const TensorInfo& info, Layout layout) {
  const int height = layout == Layout::kChannelsLast ? 1 : 2;
  return {info.dim(height), info.dim(height + 1)};
}

int64_t Points(const Pair& tile, const Pair& kernel) {
  return (tile[0] + kernel[0] - 1) * (tile[1] + kernel[1] - 1);
}

absl::StatusOr<TensorInfos> Transformed(const TensorInfo& src, Layout layout, int64_t points,
                                        int64_t tiles_per_image) {
  const int64_t tiles = SaturatingMultiply(src.dim(0), tiles_per_image);
  const int64_t channels = src.dim(layout == Layout::kChannelsLast ? 3 : 1);
  TESSERA_RETURN_IF_ERROR(CheckCount("the number of tiles", tiles));
  TESSERA_RETURN_IF_ERROR(CheckCount("tiles times channels", tiles * channels));
  return TensorInfos{{"dst", TensorInfo(src.dtype, {points, tiles, channels})}};
}

}  // namespace

absl::Status CheckWinogradForm(const Pair& tile, const Pair& kernel) {
  for (int axis = 0; axis < 2; ++axis) {
    if (std::ranges::count(kTilesAndKernels, Pair{tile[axis], kernel[axis]}) > 0) continue;
    return InvalidArgument("the ", kAxisNames[axis], " has a tile of ", tile[axis],
                           " and a kernel of ", kernel[axis],
                           ", but Winograd's F(tile, kernel) must be F(2, 3), F(4, 3), F(4, 5), "
                           "F(2, 7) or F(1, 1)");
  }
  return absl::OkStatus();
}

const Signature& WinogradInput::signature() {
  static const Signature kSignature =
      WinogradSignature("winograd_input", "Winograd's transform of a convolution's input tiles");
  return kSignature;
}

void WinogradInput::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integers("tile", tile.data(), 2);
  visitor.Integers("kernel", kernel.data(), 2);
  visitor.Integers("pad", pad.data(), 4);
}

absl::StatusOr<TensorInfos> WinogradInput::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckSrc(tensors, 4));
  TESSERA_RETURN_IF_ERROR(CheckWinogradForm(tile, kernel));
  for (const int64_t side : pad) {
    TESSERA_RETURN_IF_ERROR(CheckRange("pad", side, 0, kDimensionLimit - 1));
  }
  const TensorInfo& src = tensors.at("src");
  const Pair size = SizeOfImages(src, layout);
  int64_t tiles = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const char* name = kAxisNames[axis];
    const int64_t padded = pad[axis] + size[axis] + pad[axis + 2];
    if (size[axis] == 0) return InvalidArgument("src's ", name, " is 0, but must be positive");
    TESSERA_RETURN_IF_ERROR(CheckCount(absl::StrCat("the padded ", name), padded));
    if (kernel[axis] > padded) {
      return InvalidArgument("the kernel's ", name, " is ", kernel[axis],
                             ", which is larger than the padded input's, ", padded);
    }
    tiles *= CeilDiv(padded - kernel[axis] + 1, tile[axis]);
  }
  return Transformed(src, layout, Points(tile, kernel), tiles);
}

const Signature& WinogradFilter::signature() {
  static const Signature kSignature =
      WinogradSignature("winograd_filter", "Winograd's transform of a convolution's weights");
  return kSignature;
}

void WinogradFilter::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integers("tile", tile.data(), 2);
}

absl::StatusOr<TensorInfos> WinogradFilter::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckSrc(tensors, 4));
  const TensorInfo& src = tensors.at("src");
  const Pair kernel = SizeOfImages(src, layout);
  TESSERA_RETURN_IF_ERROR(CheckWinogradForm(tile, kernel));
  return Transformed(src, layout, Points(tile, kernel), 1);
}

const Signature& WinogradOutput::signature() {
  static const Signature kSignature = WinogradSignature(
      "winograd_output", "Winograd's transform of products to a convolution's output",
      /*bias=*/true);
  return kSignature;
}

void WinogradOutput::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integers("tile", tile.data(), 2);
  visitor.Integers("kernel", kernel.data(), 2);
  visitor.Integers("size", size.data(), 2);
  activation.Visit(visitor);
}

absl::StatusOr<TensorInfos> WinogradOutput::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckSrc(tensors, 3));
  TESSERA_RETURN_IF_ERROR(CheckWinogradForm(tile, kernel));
  TESSERA_RETURN_IF_ERROR(activation.Validate());
  for (const int64_t side : size) {
    TESSERA_RETURN_IF_ERROR(CheckRange("size", side, 1, kDimensionLimit - 1));
  }
  const TensorInfo& src = tensors.at("src");
  const int64_t channels = src.dim(2);
  TESSERA_RETURN_IF_ERROR(CheckBiasShape(tensors, channels));
  if (src.dim(0) != Points(tile, kernel)) {
    return InvalidArgument("src has ", src.dim(0), " points, but the tile and the kernel give ",
                           Points(tile, kernel));
  }
  const int64_t tiles = CeilDiv(size[0], tile[0]) * CeilDiv(size[1], tile[1]);
  if (src.dim(1) % tiles != 0) {
    return InvalidArgument("src has ", src.dim(1), " tiles, which is no multiple of the ", tiles,
                           " in an image of size=", size[0], ",", size[1]);
  }
  const int64_t images = src.dim(1) / tiles;
  TESSERA_RETURN_IF_ERROR(CheckCount("tiles times channels", src.dim(1) * channels));
  TESSERA_RETURN_IF_ERROR(CheckCount("the number of output pixels", images * size[0] * size[1]));
  return TensorInfos{
      {"dst", TensorInfo(src.dtype, layout == Layout::kChannelsLast
                                        ? Dims{images, size[0], size[1], channels}
                                        : Dims{images, channels, size[0], size[1]})}};
}

}  // namespace tessera

#include "cl/ops/convolution/transform_domain.h"

#include <algorithm>

#include "core/math.h"
#include "core/status.h"

namespace tessera::convolution {
namespace {

// The kernels count elements and coordinates in 32 bits.
constexpr int64_t kMostIndex = INT32_MAX;

}  // namespace

absl::Status CheckTransformable(const Convolution& c) {
  if (!IsFloat(c.dtype())) {
    return InvalidArgument("src is ", NameOf(c.dtype()), ", but the method is only for floats");
  }
  if (c.dst.is_image()) {
    return InvalidArgument("dst is an image, but the method writes only buffers");
  }
  if (!c.has_terms()) return InvalidArgument("src is empty, so there is nothing to transform");
  for (int i = 0; i < 2; ++i) {
    const Axis& axis = c.axes[i];
    if (axis.stride != 1) {
      return InvalidArgument("a stride is ", axis.stride, ", but the method needs a stride of 1");
    }
    // No tile overhangs the output by more than 16 dilated kernels.
    if (c.weights.size(i) * axis.dilation > (kMostIndex - c.dst.size(i)) / 16) {
      return Unimplemented("the tiles would reach past coordinate ", kMostIndex);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TransformDomain> TransformDomain::Of(const Convolution& c, const DeviceInfo& device,
                                                    int64_t points, int64_t tiles, int parts) {
  const int64_t outputs = c.dst.channels() * parts;
  const Dims src = {points, tiles, c.src.channels() * parts};
  const Dims weights = {points, outputs, c.weights.channels() * parts};
  const Dims dst = {points, tiles, outputs};
  const int64_t largest =
      std::max({SaturatingProduct(src), SaturatingProduct(weights), SaturatingProduct(dst)});
  const auto allocatable = static_cast<int64_t>(device.max_allocation_bytes / sizeof(float));
  const int64_t limit = allocatable > 0 ? std::min(allocatable, kMostIndex) : kMostIndex;
  if (largest > limit) {
    return Unimplemented("a transformed tensor would have ", largest,
                         " elements, above this device's limit of ", limit);
  }
  TransformDomain domain = {.src = {"transformed_src", {DataType::kF32, src}},
                            .weights = {"transformed_weights", {DataType::kF32, weights}},
                            .dst = {"transformed_dst", {DataType::kF32, dst}},
                            .groups = c.groups};
  domain.weights.info.constant = c.weights.info().constant;
  return domain;
}

contraction::Contraction TransformDomain::Product() const {
  contraction::Contraction product{.name = "transformed_product"};
  const auto matrices = [&](const TensorView& view, int grouped_axis) {
    product.start.temporaries.push_back(
        {view.source, {view.info.dtype, view.info.shape}, view.info.constant});
    contraction::MatrixView m = contraction::DenseMatrices(view);
    const int64_t extent = m.digits[grouped_axis].front().extent /= groups;
    if (groups > 1) m.digits[contraction::kBatch].push_back({grouped_axis, groups, extent});
    return m;
  };
  product.a = matrices(src, 2);
  product.b = matrices(weights, 1);
  product.epilogue.output = matrices(dst, 2);
  return product;
}

}  // namespace tessera::convolution

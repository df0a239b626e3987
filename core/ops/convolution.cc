#include "core/ops/convolution.h"

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/ops/problem.h"
#include "core/status.h"

namespace tessera {
namespace {

// The output's size along spatial axis 0 (height) or 1 (width).
absl::StatusOr<int64_t> OutputSize(const Conv2d& op, int axis, int64_t input, int64_t kernel) {
  const absl::string_view name = axis == 0 ? "height" : "width";
  const int64_t before = op.pad[axis];
  const int64_t after = op.pad[axis + 2];
  TESSERA_RETURN_IF_ERROR(CheckRange("stride", op.stride[axis], 1, kDimensionLimit - 1));
  TESSERA_RETURN_IF_ERROR(CheckRange("dilation", op.dilation[axis], 1, kDimensionLimit - 1));
  TESSERA_RETURN_IF_ERROR(CheckRange("pad", before, 0, kDimensionLimit - 1));
  TESSERA_RETURN_IF_ERROR(CheckRange("pad", after, 0, kDimensionLimit - 1));
  if (kernel == 0) return InvalidArgument("the kernel's ", name, " is 0, but must be positive");
  const int64_t padded = before + input + after;
  TESSERA_RETURN_IF_ERROR(CheckCount(absl::StrCat("the padded ", name), padded));
  const int64_t reach = (kernel - 1) * op.dilation[axis] + 1;
  if (reach > padded) {
    return InvalidArgument("the kernel's ", name, " is ", reach, " with dilation, which is larger ",
                           "than the padded input's, ", padded);
  }
  return (padded - reach) / op.stride[axis] + 1;
}

}  // namespace

const Signature& Conv2d::signature() {
  static const Signature kSignature = {
      .name = "conv2d",
      .summary = "2D convolution with stride, padding, dilation, bias and activation",
      .slots = {{"src"},
                {"weights"},
                {"bias", Slot::Role::kOptionalInput},
                {"dst", Slot::Role::kOutput}},
      .dtypes = {DataType::kF32, DataType::kF16},
      .layouts = {Layout::kChannelsLast, Layout::kChannelsFirst}};
  return kSignature;
}

void Conv2d::Visit(AttributeVisitor& visitor) {
  visitor.Enum("layout", layout, {"nhwc", "nchw"});
  visitor.Integers("stride", stride.data(), 2);
  visitor.Integers("pad", pad.data(), 4);
  visitor.Integers("dilation", dilation.data(), 2);
  activation.Visit(visitor);
  VisitPrecision(visitor, precision);
}

absl::StatusOr<TensorInfos> Conv2d::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  const TensorInfo& weights = tensors.at("weights");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 4, 4));
  TESSERA_RETURN_IF_ERROR(CheckRank("weights", weights, 4, 4));
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckSameTypes(tensors, "src"));
  TESSERA_RETURN_IF_ERROR(CheckBiasShape(tensors, weights.dim(0)));
  TESSERA_RETURN_IF_ERROR(activation.Validate());
  TESSERA_RETURN_IF_ERROR(ValidatePrecision(precision, src.dtype));

  const int channels = layout == Layout::kChannelsLast ? 3 : 1;
  const int height = layout == Layout::kChannelsLast ? 1 : 2;
  if (src.dim(channels) != weights.dim(channels)) {
    return InvalidArgument("src is ", FormatDims(src.shape), " and weights is ",
                           FormatDims(weights.shape), ", but their channels in layout ",
                           NameOf(layout), ", ", src.dim(channels), " and ", weights.dim(channels),
                           ", must be equal");
  }
  Dims shape = src.shape;
  shape[channels] = weights.dim(0);
  for (int axis = 0; axis < 2; ++axis) {
    TESSERA_ASSIGN_OR_RETURN(shape[height + axis], OutputSize(*this, axis, src.dim(height + axis),
                                                              weights.dim(height + axis)));
  }
  const Dims pixels = {shape[0], shape[height], shape[height + 1]};
  TESSERA_RETURN_IF_ERROR(CheckCount("m, the number of output pixels,", SaturatingProduct(pixels)));
  TESSERA_RETURN_IF_ERROR(CheckCount("k, the number of weights in a filter,",
                                     weights.dim(1) * weights.dim(2) * weights.dim(3)));
  return TensorInfos{{"dst", TensorInfo(src.dtype, shape)}};
}

}  // namespace tessera

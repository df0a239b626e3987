#include "core/ops/checks.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <utility>

#include "core/math.h"
#include "core/ops/problem.h"
#include "core/quantization.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

using enum DataType;

absl::Status CheckFactor(Requantization::Rule rule, float common, float channel, float dst) {
  const auto factor = [&] {
    return absl::StrCat("the requantization factor ", FormatFloat(common), " * ",
                        FormatFloat(channel), " / ", FormatFloat(dst));
  };
  if (rule == Requantization::Rule::kFloat && !std::isfinite(common * channel / dst)) {
    return InvalidArgument(factor(), " is not finite in f32");
  }
  if (rule == Requantization::Rule::kFixedPoint) {
    const int shift = ToFixedPoint(double{common} * channel / dst).shift;
    if (shift > 30) {
      return InvalidArgument(factor(), " needs a left shift of ", shift, "; the limit is 30");
    }
  }
  return absl::OkStatus();
}

float ScaleOfChannel(const std::vector<float>& scales, size_t channel) {
  return scales[scales.size() == 1 ? 0 : channel];
}

}  // namespace

const TensorInfo* FindSlot(const TensorInfos& tensors, absl::string_view slot) {
  const auto found = tensors.find(slot);
  return found == tensors.end() ? nullptr : &found->second;
}

TensorInfo DenseDst(const TensorInfos& tensors, DataType default_dtype, Dims shape) {
  return OutputLike(tensors, "dst", TensorInfo(default_dtype, {}), std::move(shape));
}

absl::Status CheckRange(absl::string_view key, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return InvalidArgument(key, "=", value, " must be from ", least, " to ", most);
}

absl::Status CheckList(absl::string_view key, const Dims& list, size_t length, int64_t least,
                       size_t short_length) {
  if (list.size() != length && list.size() != short_length) {
    return InvalidArgument(
        key, " has ", list.size(), " numbers, but must have ",
        short_length == 0 || short_length == length ? "" : absl::StrCat(short_length, " or "),
        length);
  }
  for (const int64_t value : list)
    TESSERA_RETURN_IF_ERROR(CheckRange(key, value, least, kDimensionLimit - 1));
  return absl::OkStatus();
}

absl::Status CheckCount(absl::string_view what, int64_t count) {
  if (count < kDimensionLimit) return absl::OkStatus();
  return InvalidArgument(what, " is ", count, ", but must be below ", kDimensionLimit,
                         " (2^31 - 2^16)");
}

absl::Status CheckRank(absl::string_view slot, const TensorInfo& info, int least, int most) {
  if (info.rank() >= least && info.rank() <= most) return absl::OkStatus();
  return InvalidArgument(slot, " is ", FormatDims(info.shape), ", but must have rank ", least,
                         least == most ? "" : absl::StrCat(" to ", most));
}

absl::Status CheckType(absl::string_view slot, const TensorInfo& info,
                       const std::vector<DataType>& allowed) {
  if (std::count(allowed.begin(), allowed.end(), info.dtype) > 0) return absl::OkStatus();
  std::string names;
  for (const DataType dtype : allowed) {
    const absl::string_view separator = dtype == allowed.back() ? " or " : ", ";
    absl::StrAppend(&names, names.empty() ? "" : separator, NameOf(dtype));
  }
  return InvalidArgument(slot, " is ", NameOf(info.dtype), ", but must be ", names);
}

absl::Status CheckSameTypes(const TensorInfos& tensors, absl::string_view slot) {
  const DataType dtype = FindSlot(tensors, slot)->dtype;
  for (const auto& [name, info] : tensors) {
    if (info.dtype != dtype) {
      return InvalidArgument(name, " is ", NameOf(info.dtype), ", but must be ", NameOf(dtype),
                             " like ", slot);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckBiasShape(const TensorInfos& tensors, int64_t channels) {
  const TensorInfo* bias = FindSlot(tensors, "bias");
  if (bias == nullptr || bias->shape == Dims{channels}) return absl::OkStatus();
  return InvalidArgument("bias is ", FormatDims(bias->shape), ", but must be a vector of ",
                         channels, ", one for each output channel");
}

absl::Status CheckScaleCount(absl::string_view slot, const TensorInfo& info, int64_t channels) {
  const int64_t count = std::ssize(info.quantization.scales);
  if (count == 1 || count == channels) return absl::OkStatus();
  return InvalidArgument(
      slot, " has ", count, " scales, but must have 1",
      channels > 1 ? absl::StrCat(" or ", channels, ", one for each output channel") : "");
}

std::vector<DataType> ElementwiseTypes() {
  return {kF32, kF16, kBF16, kS8, kU8, kS16, kU16, kS32, kU32, kS64, kBool};
}

absl::StatusOr<TensorInfo> BroadcastDst(const TensorInfos& tensors, DataType default_dtype) {
  Dims shape;
  for (const auto& [slot, info] : tensors) {
    if (slot == "dst") continue;
    const absl::StatusOr<Dims> both = BroadcastShapes(shape, info.shape);
    if (!both.ok()) return WithContext(slot, both.status());
    shape = *both;
  }
  return DenseDst(tensors, default_dtype, shape);
}

absl::Status CheckNotQuantized(const TensorInfos& tensors, absl::string_view advice) {
  for (const auto& [slot, info] : tensors) {
    if (info.quantization != Quantization()) {
      return InvalidArgument(slot, " has a scale or a zero point; ", advice);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckDivisorScales(const TensorInfo& dst, absl::string_view slot) {
  for (const float scale : dst.quantization.scales) {
    if (scale < 0x1p-64f || scale > 0x1p64f) {
      return InvalidArgument(slot, "'s scale is ", FormatFloat(scale),
                             ", but must be from 2^-64 to 2^64");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAxes(absl::string_view key, const Dims& axes, int rank) {
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] < -rank || axes[i] >= rank) {
      return InvalidArgument(key, " names axis ", axes[i], ", but the rank is ", rank);
    }
    if (HasAxis(std::span(axes).first(i), AxisIndex(axes[i], rank), rank)) {
      return InvalidArgument(key, " names axis ", axes[i], " twice");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckShape(absl::string_view slot, const TensorInfo& info, const Dims& shape) {
  if (info.shape == shape) return absl::OkStatus();
  return InvalidArgument(slot, " is ", FormatDims(info.shape), ", but must be ", FormatDims(shape));
}

absl::Status CheckShape(const TensorInfos& tensors, absl::string_view slot, const Dims& shape) {
  const TensorInfo* info = FindSlot(tensors, slot);
  return info == nullptr ? absl::OkStatus() : CheckShape(slot, *info, shape);
}

absl::Status CheckBroadcasts(const TensorInfos& tensors, absl::string_view slot,
                             const Dims& shape) {
  const TensorInfo* info = FindSlot(tensors, slot);
  return info == nullptr ? absl::OkStatus() : WithContext(slot, info->BroadcastTo(shape).status());
}

absl::Status CheckFinite(absl::string_view key, float value, float least) {
  if (std::isfinite(value) && value >= least) return absl::OkStatus();
  return InvalidArgument(key, "=", FormatFloat(value), " must be ",
                         std::isfinite(value) ? "at least " + FormatFloat(least) : "finite");
}

std::vector<DataType> AllTypes() {
  return {kF32, kF16, kBF16, kS8, kU8, kS16, kU16, kS32, kU32, kS64, kU64, kBool, kF64};
}
std::vector<DataType> FloatTypes() { return {kF32, kF16, kBF16}; }
std::vector<DataType> RealTypes() { return {kF32, kF16, kBF16, kS8, kU8}; }

absl::Status CheckReals(const TensorInfos& tensors, const std::vector<std::string>& slots) {
  for (const std::string& slot : slots) {
    const TensorInfo* info = FindSlot(tensors, slot);
    if (info == nullptr) continue;
    TESSERA_RETURN_IF_ERROR(CheckType(slot, *info, {kF32, kF16, kBF16, kS8, kU8, kS16, kU16}));
    TESSERA_RETURN_IF_ERROR(CheckScaleCount(slot, *info, 1));
    TESSERA_RETURN_IF_ERROR(CheckDivisorScales(*info, slot));
  }
  return absl::OkStatus();
}

TensorInfo OutputLike(const TensorInfos& tensors, absl::string_view slot, const TensorInfo& like,
                      Dims shape) {
  const TensorInfo* given = FindSlot(tensors, slot);
  const TensorInfo& model = given == nullptr ? like : *given;
  TensorInfo output(model.dtype, std::move(shape));
  output.quantization = model.quantization;
  return output;
}

absl::StatusOr<TensorInfos> RealOutputs(const Signature& signature, const TensorInfos& tensors,
                                        Dims shape) {
  const TensorInfo& src = tensors.at("src");
  const TensorInfo dst = OutputLike(tensors, "dst", src, std::move(shape));
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, signature.dtypes));
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, {src.dtype}));
  TESSERA_RETURN_IF_ERROR(CheckReals(tensors, {"src", "dst"}));
  return TensorInfos{{"dst", dst}};
}

absl::StatusOr<TensorInfos> RealOutputs(const Signature& signature, const TensorInfos& tensors,
                                        Dims shape, const TensorInfo& default_dst) {
  const TensorInfo& src = tensors.at("src");
  const TensorInfo dst = OutputLike(tensors, "dst", default_dst, std::move(shape));
  std::vector<DataType> allowed = FloatTypes();
  if (!IsFloat(src.dtype)) allowed.push_back(src.dtype);
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, signature.dtypes));
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, allowed));
  TESSERA_RETURN_IF_ERROR(CheckReals(tensors, {"src", "dst"}));
  return TensorInfos{{"dst", dst}};
}

TensorInfo QuantizedToRange(DataType dtype, float low, float high) {
  TensorInfo info(dtype, {});
  if (IsFloat(dtype)) return info;
  const float scale = std::ldexp(high - low, -8 * SizeOf(dtype));
  const int64_t zero_point = MinOf(dtype) - std::llround(low / scale);
  info.quantization = {{scale}, static_cast<int32_t>(std::min(zero_point, MaxOf(dtype)))};
  return info;
}

Slot WideningSlot(std::string name) {
  return {.name = std::move(name), .role = Slot::Role::kOutput, .may_widen = true};
}

absl::Status CheckLikeSrc(const TensorInfos& tensors, absl::string_view slot) {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckScaleCount("src", src, 1));
  const TensorInfo* info = FindSlot(tensors, slot);
  if (info == nullptr) return absl::OkStatus();
  TESSERA_RETURN_IF_ERROR(CheckType(slot, *info, {src.dtype}));
  if (info->quantization == src.quantization) return absl::OkStatus();
  return InvalidArgument(slot, " must have src's scale and zero point");
}

absl::StatusOr<TensorInfos> MovementOutputs(const TensorInfos& tensors, Dims shape) {
  TESSERA_RETURN_IF_ERROR(CheckLikeSrc(tensors, "dst"));
  return TensorInfos{{"dst", OutputLike(tensors, "dst", tensors.at("src"), std::move(shape))}};
}

absl::StatusOr<TensorInfo> IndexOutput(const TensorInfos& tensors, absl::string_view slot,
                                       Dims shape) {
  TensorInfo output = OutputLike(tensors, slot, TensorInfo(kS64, {}), std::move(shape));
  TESSERA_RETURN_IF_ERROR(CheckType(slot, output, {kS64, kS32}));
  return output;
}

void VisitOutOfRange(AttributeVisitor& visitor, OutOfRange& out_of_range) {
  visitor.Enum("out_of_range", out_of_range, {"error", "skip", "strict"});
}

void VisitLayout(AttributeVisitor& visitor, Layout& layout) {
  visitor.Enum("layout", layout, {"nhwc", "nchw"});
}

std::vector<Layout> BothLayouts() { return {Layout::kChannelsLast, Layout::kChannelsFirst}; }

absl::Status CheckAccumulator(absl::string_view slot, const TensorInfo& info,
                              const AccumulatorScale& scale, int64_t channels) {
  TESSERA_RETURN_IF_ERROR(CheckType(slot, info, {kS32}));
  TESSERA_RETURN_IF_ERROR(CheckScaleCount(slot, info, channels));
  const Quantization& given = info.quantization;
  if (given.zero_point != 0) {
    return InvalidArgument(slot, " has zero point ", given.zero_point, ", but s32 sums have none");
  }
  if (given == Quantization()) return absl::OkStatus();
  // Model converters round the product of the scales in different ways.
  constexpr float kTolerance = 1e-3F;
  for (size_t i = 0; i < std::max(given.scales.size(), scale.channels.size()); ++i) {
    const float own = ScaleOfChannel(given.scales, i);
    const float sum = scale.common * ScaleOfChannel(scale.channels, i);
    if (std::abs(own - sum) > kTolerance * own) {
      return InvalidArgument(slot, " has scale ", FormatFloat(own),
                             ", but must have none or that of the sum, ", FormatFloat(sum));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckRequantization(const Requantization& requantization,
                                 const AccumulatorScale& scale, const TensorInfo& dst) {
  TESSERA_RETURN_IF_ERROR(requantization.Validate());
  TESSERA_RETURN_IF_ERROR(CheckScaleCount("dst", dst, 1));
  if (requantization.min > MaxOf(dst.dtype) || requantization.max < MinOf(dst.dtype)) {
    return InvalidArgument("min=", requantization.min, " and max=", requantization.max,
                           " leave no value of dst's type, ", NameOf(dst.dtype));
  }
  for (const float channel : scale.channels) {
    TESSERA_RETURN_IF_ERROR(
        CheckFactor(requantization.rule, scale.common, channel, dst.quantization.scales[0]));
  }
  return absl::OkStatus();
}

Slot AccumulatorSlot(std::string name, Slot::Role role) {
  return {.name = std::move(name), .role = role, .implied_quantized_dtype = kS32};
}

absl::StatusOr<TensorInfos> FloatOutputs(const ContractionInfo& contraction,
                                         const TensorInfos& tensors, const Activation& activation,
                                         Precision precision) {
  const TensorInfo& lhs = *FindSlot(tensors, contraction.lhs);
  TESSERA_RETURN_IF_ERROR(CheckType(contraction.lhs, lhs, {kF32, kF16, kBF16}));
  const TensorInfo* dst = FindSlot(tensors, "dst");
  const bool unrounded = contraction.may_give_f32 && dst != nullptr && dst->dtype == kF32;
  TensorInfos alike = tensors;
  if (unrounded) alike.erase("dst");
  TESSERA_RETURN_IF_ERROR(CheckSameTypes(alike, contraction.lhs));
  TESSERA_RETURN_IF_ERROR(CheckBiasShape(tensors, contraction.channels));
  TESSERA_RETURN_IF_ERROR(activation.Validate());
  TESSERA_RETURN_IF_ERROR(ValidatePrecision(precision, lhs.dtype));
  return TensorInfos{{"dst", TensorInfo(unrounded ? kF32 : lhs.dtype, contraction.dst_shape)}};
}

absl::StatusOr<TensorInfos> QuantizedOutputs(const ContractionInfo& contraction,
                                             const TensorInfos& tensors,
                                             const Requantization& requantization) {
  const TensorInfo& lhs = *FindSlot(tensors, contraction.lhs);
  const TensorInfo& rhs = *FindSlot(tensors, contraction.rhs);
  const int64_t channels = contraction.channels;
  TESSERA_RETURN_IF_ERROR(CheckType(contraction.lhs, lhs, {kU8, kS8}));
  TESSERA_RETURN_IF_ERROR(CheckType(contraction.rhs, rhs, {kU8, kS8}));
  TESSERA_RETURN_IF_ERROR(CheckScaleCount(contraction.lhs, lhs, 1));
  TESSERA_RETURN_IF_ERROR(CheckScaleCount(contraction.rhs, rhs, channels));
  TESSERA_RETURN_IF_ERROR(CheckBiasShape(tensors, channels));
  const AccumulatorScale scale = {lhs.quantization.scales[0], rhs.quantization.scales};
  if (const TensorInfo* bias = FindSlot(tensors, "bias")) {
    TESSERA_RETURN_IF_ERROR(CheckAccumulator("bias", *bias, scale, channels));
  }
  const TensorInfo dst = DenseDst(tensors, kS32, contraction.dst_shape);
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, {kS32, kU8, kS8, kS16}));
  if (dst.dtype == kS32 && requantization != Requantization()) {
    return InvalidArgument("dst is s32, but rule, multiplier, shift, offset, min and max apply ",
                           "only to a dst of u8, s8 or s16");
  }
  TESSERA_RETURN_IF_ERROR(dst.dtype == kS32 ? CheckAccumulator("dst", dst, scale, channels)
                                            : CheckRequantization(requantization, scale, dst));
  return TensorInfos{{"dst", dst}};
}

}  // namespace tessera

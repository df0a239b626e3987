#include "core/ops/conversion.h"

#include "core/ops/checks.h"
#include "core/status.h"

namespace tessera {
namespace {

using enum DataType;
using enum Slot::Role;

absl::Status CheckQuantized(absl::string_view slot, const TensorInfo& info, int64_t axis) {
  if (info.dtype == kS32 && info.quantization.zero_point != 0) {
    return InvalidArgument(slot, " is s32, so its zero point must be 0, not ",
                           info.quantization.zero_point);
  }
  if (!info.quantization.per_channel()) return absl::OkStatus();
  TESSERA_RETURN_IF_ERROR(CheckRank(slot, info, 1));
  TESSERA_RETURN_IF_ERROR(CheckRange("axis", axis, -info.rank(), info.rank() - 1));
  return CheckScaleCount(slot, info, info.dim(static_cast<int>(axis)));
}

}  // namespace

const Signature& TypeCast::signature() {
  static const Signature kSignature = {.name = "cast",
                                       .summary = "converts numbers to another type",
                                       .slots = {{"src"}, {"dst", kOutput}},
                                       .dtypes =
                                           [] {
                                             std::vector<DataType> types = ElementwiseTypes();
                                             types.push_back(kF64);
                                             return types;
                                           }(),
                                       .compute_library = "CLCast, CLDepthConvertLayer",
                                       .onnx = "Cast"};
  return kSignature;
}

void TypeCast::Visit(AttributeVisitor& visitor) { visitor.Flag("saturate", saturate); }

absl::StatusOr<TensorInfos> TypeCast::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo dst, BroadcastDst(tensors, src.dtype));
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckNotQuantized(tensors, "use quantize or dequantize"));
  if (saturate && !IsInteger(dst.dtype)) {
    return InvalidArgument("dst is ", NameOf(dst.dtype), ", but saturate applies only to integers");
  }
  return TensorInfos{{"dst", dst}};
}

const Signature& Quantize::signature() {
  static const Signature kSignature = {.name = "quantize",
                                       .summary = "quantizes floats, or requantizes",
                                       .slots = {{"src", kInput, kF32}, {"dst", kOutput}},
                                       .dtypes = {kS8, kU8, kS16, kU16},
                                       .compute_library = "CLQuantizationLayer",
                                       .onnx = "QuantizeLinear"};
  return kSignature;
}

void Quantize::Visit(AttributeVisitor& visitor) { visitor.Integer("axis", axis); }

absl::StatusOr<TensorInfos> Quantize::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo dst, BroadcastDst(tensors, kS8));
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, {kF32, kF16, kBF16, kS8, kU8, kS16, kU16, kS32}));
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckQuantized("src", src, axis));
  TESSERA_RETURN_IF_ERROR(CheckQuantized("dst", dst, axis));
  TESSERA_RETURN_IF_ERROR(CheckDivisorScales(dst));
  return TensorInfos{{"dst", dst}};
}

const Signature& Dequantize::signature() {
  static const Signature kSignature = {.name = "dequantize",
                                       .summary = "turns quantized numbers into floats",
                                       .slots = {{"src"}, {"dst", kOutput, kF32}},
                                       .dtypes = {kS8, kU8, kS16, kU16, kS32},
                                       .compute_library = "CLDequantizationLayer",
                                       .onnx = "DequantizeLinear"};
  return kSignature;
}

void Dequantize::Visit(AttributeVisitor& visitor) { visitor.Integer("axis", axis); }

absl::StatusOr<TensorInfos> Dequantize::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo dst, BroadcastDst(tensors, kF32));
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, {kF32, kF16, kBF16}));
  TESSERA_RETURN_IF_ERROR(CheckQuantized("src", src, axis));
  return TensorInfos{{"dst", dst}};
}

}  // namespace tessera

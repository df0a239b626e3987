#include "core/ops/matrix.h"

#include <cmath>
#include <span>
#include <string>
#include <utility>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

using enum DataType;
using enum Slot::Role;

// One side of a product: `lines` (m or n) vectors of length k, for each batch.
struct Operand {
  absl::string_view slot;
  const TensorInfo* info = nullptr;
  Dims batch;
  int64_t lines = 1;
  int64_t k = 0;
};

// The last axis is k, or with `k_first` the one before it. `line_axes` axes count the lines.
absl::StatusOr<Operand> ReadOperand(const TensorInfos& tensors, absl::string_view slot,
                                    int line_axes, bool k_first) {
  const TensorInfo& info = *FindSlot(tensors, slot);
  TESSERA_RETURN_IF_ERROR(CheckRank(slot, info, line_axes + 1));
  const std::span<const int64_t> matrix = std::span(info.shape).last(line_axes + 1);
  return Operand{.slot = slot,
                 .info = &info,
                 .batch = Dims(info.shape.begin(), info.shape.end() - line_axes - 1),
                 .lines = SaturatingProduct(matrix.subspan(k_first ? 1 : 0, line_axes)),
                 .k = k_first ? matrix.front() : matrix.back()};
}

// The batch dimensions of the product.
absl::StatusOr<Dims> MatchOperands(const Operand& a, const Operand& b) {
  const auto shapes = [&] {
    return absl::StrCat(a.slot, " is ", FormatDims(a.info->shape), " and ", b.slot, " is ",
                        FormatDims(b.info->shape));
  };
  if (a.k != b.k) {
    return InvalidArgument(shapes(), ", but their inner dimensions, ", a.k, " and ", b.k,
                           ", must be equal");
  }
  absl::StatusOr<Dims> batch = BroadcastShapes(a.batch, b.batch);
  if (!batch.ok()) return InvalidArgument(shapes(), ", but their batch ", batch.status().message());
  TESSERA_RETURN_IF_ERROR(CheckCount("m", a.lines));
  TESSERA_RETURN_IF_ERROR(CheckCount("the batch count", SaturatingProduct(*batch)));
  return batch;
}

struct Product {
  Operand a;
  Operand b;
  Dims dst_shape;
};

template <typename AnyGemm>
absl::StatusOr<Product> ReadGemm(const AnyGemm& op, const TensorInfos& tensors) {
  if (op.a_as_3d && op.transpose_a) return InvalidArgument("a_as_3d excludes transpose_a");
  TESSERA_ASSIGN_OR_RETURN(Operand a,
                           ReadOperand(tensors, "a", op.a_as_3d ? 2 : 1, op.transpose_a));
  TESSERA_ASSIGN_OR_RETURN(Operand b, ReadOperand(tensors, "b", 1, !op.transpose_b));
  TESSERA_ASSIGN_OR_RETURN(Dims shape, MatchOperands(a, b));
  if (op.dst_depth < 0 || (op.dst_depth > 0 && a.lines % op.dst_depth != 0)) {
    return InvalidArgument("dst_depth=", op.dst_depth, " must be 0 or a positive divisor of m, ",
                           a.lines);
  }
  if (op.dst_depth > 0) shape.push_back(op.dst_depth);
  shape.push_back(op.dst_depth > 0 ? a.lines / op.dst_depth : a.lines);
  shape.push_back(b.lines);
  return Product{std::move(a), std::move(b), std::move(shape)};
}

template <typename AnyGemm>
void VisitGemmShape(AnyGemm& op, AttributeVisitor& visitor) {
  visitor.Flag("transpose_a", op.transpose_a);
  visitor.Flag("transpose_b", op.transpose_b);
  visitor.Flag("a_as_3d", op.a_as_3d);
  visitor.Integer("dst_depth", op.dst_depth);
}

absl::StatusOr<TensorInfos> FloatOutputs(const Product& product, const TensorInfos& tensors,
                                         const Activation& activation, Precision precision) {
  const DataType dtype = product.a.info->dtype;
  TESSERA_RETURN_IF_ERROR(CheckType(product.a.slot, *product.a.info, {kF32, kF16, kBF16}));
  TESSERA_RETURN_IF_ERROR(CheckSameTypes(tensors, product.a.slot));
  TESSERA_RETURN_IF_ERROR(CheckBiasShape(tensors, product.b.lines));
  TESSERA_RETURN_IF_ERROR(activation.Validate());
  TESSERA_RETURN_IF_ERROR(ValidatePrecision(precision, dtype));
  return TensorInfos{{"dst", TensorInfo(dtype, product.dst_shape)}};
}

absl::StatusOr<TensorInfos> QuantizedOutputs(const Product& product, const TensorInfos& tensors,
                                             const Requantization& requantization) {
  const auto& [a, b, dst_shape] = product;
  TESSERA_RETURN_IF_ERROR(CheckType(a.slot, *a.info, {kU8, kS8}));
  TESSERA_RETURN_IF_ERROR(CheckType(b.slot, *b.info, {kU8, kS8}));
  TESSERA_RETURN_IF_ERROR(CheckScaleCount(a.slot, *a.info, 1));
  TESSERA_RETURN_IF_ERROR(CheckScaleCount(b.slot, *b.info, b.lines));
  TESSERA_RETURN_IF_ERROR(CheckBiasShape(tensors, b.lines));
  const SumScale scale = {a.info->quantization.scales[0], b.info->quantization.scales};
  if (const TensorInfo* bias = FindSlot(tensors, "bias")) {
    TESSERA_RETURN_IF_ERROR(CheckSum("bias", *bias, scale, b.lines));
  }
  const TensorInfo dst = DenseDst(tensors, kS32, dst_shape);
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, {kS32, kU8, kS8, kS16}));
  if (dst.dtype == kS32 && requantization != Requantization()) {
    return InvalidArgument("dst is s32, but rule, multiplier, shift, offset, min and max apply ",
                           "only to a dst of u8, s8 or s16");
  }
  TESSERA_RETURN_IF_ERROR(dst.dtype == kS32 ? CheckSum("dst", dst, scale, b.lines)
                                            : CheckRequantization(requantization, scale, dst));
  return TensorInfos{{"dst", dst}};
}

template <typename Op>
absl::StatusOr<TensorInfos> FloatOrQuantizedOutputs(const Op& op, const Product& product,
                                                    const TensorInfos& tensors) {
  const Operand& a = product.a;
  TESSERA_RETURN_IF_ERROR(CheckType(a.slot, *a.info, Op::signature().dtypes));
  const DataType dtype = a.info->dtype;
  if (IsFloat(dtype)) {
    if (op.requantization != Requantization()) {
      return InvalidArgument(a.slot, " is ", NameOf(dtype), ", but rule, multiplier, shift, ",
                             "offset, min and max apply only to u8 and s8");
    }
    return FloatOutputs(product, tensors, op.activation, op.precision);
  }
  if (op.activation != Activation()) {
    return InvalidArgument(a.slot, " is ", NameOf(dtype), ", but activation applies only to ",
                           "floats; clamp a requantized result with min and max");
  }
  TESSERA_RETURN_IF_ERROR(ValidatePrecision(op.precision, dtype));
  return QuantizedOutputs(product, tensors, op.requantization);
}

absl::StatusOr<Operand> ReadMatrixOrVector(const TensorInfos& tensors, absl::string_view slot,
                                           bool transpose, bool k_first) {
  const TensorInfo& info = *FindSlot(tensors, slot);
  if (info.rank() == 1 && transpose) {
    return InvalidArgument(slot, " is a vector of ", info.dim(0), ", so transpose_", slot,
                           " does not apply");
  }
  return ReadOperand(tensors, slot, info.rank() > 1 ? 1 : 0, k_first);
}

// A slot that holds s32 sums when the operands are quantized.
Slot SumSlot(std::string name, Slot::Role role) {
  return {.name = std::move(name), .role = role, .implied_quantized_dtype = kS32};
}

}  // namespace

const Signature& Gemm::signature() {
  static const Signature kSignature = {
      .name = "gemm",
      .summary = "activation(alpha * a * b + beta * c + bias), batched",
      .slots = {{"a"}, {"b"}, {"c", kOptionalInput}, {"bias", kOptionalInput}, {"dst", kOutput}},
      .dtypes = {kF32, kF16, kBF16}};
  return kSignature;
}

void Gemm::Visit(AttributeVisitor& visitor) {
  visitor.Real("alpha", alpha);
  visitor.Real("beta", beta);
  VisitGemmShape(*this, visitor);
  activation.Visit(visitor);
  VisitPrecision(visitor, precision);
}

absl::StatusOr<TensorInfos> Gemm::Outputs(const TensorInfos& tensors) const {
  if (!std::isfinite(alpha) || !std::isfinite(beta)) {
    return InvalidArgument("alpha=", FormatFloat(alpha), " and beta=", FormatFloat(beta),
                           " must be finite");
  }
  TESSERA_ASSIGN_OR_RETURN(const Product product, ReadGemm(*this, tensors));
  if (const TensorInfo* c = FindSlot(tensors, "c")) {
    TESSERA_RETURN_IF_ERROR(WithContext("c", c->BroadcastTo(product.dst_shape).status()));
  } else if (beta != 0) {
    return InvalidArgument("beta=", FormatFloat(beta), " needs the input c");
  }
  return FloatOutputs(product, tensors, activation, precision);
}

const Signature& QuantizedGemm::signature() {
  static const Signature kSignature = {
      .name = "quantized_gemm",
      .summary = "8-bit a * b + bias, batched, as s32 or requantized",
      .slots = {{"a"}, {"b"}, SumSlot("bias", kOptionalInput), SumSlot("dst", kOutput)},
      .dtypes = {kS8, kU8}};
  return kSignature;
}

void QuantizedGemm::Visit(AttributeVisitor& visitor) {
  VisitGemmShape(*this, visitor);
  requantization.Visit(visitor);
}

absl::StatusOr<TensorInfos> QuantizedGemm::Outputs(const TensorInfos& tensors) const {
  TESSERA_ASSIGN_OR_RETURN(const Product product, ReadGemm(*this, tensors));
  return QuantizedOutputs(product, tensors, requantization);
}

const Signature& MatMul::signature() {
  static const Signature kSignature = {.name = "matmul",
                                       .summary = "NumPy's matrix product, float or quantized",
                                       .slots = {{"a"}, {"b"}, SumSlot("dst", kOutput)},
                                       .dtypes = {kF32, kF16, kBF16, kS8, kU8}};
  return kSignature;
}

void MatMul::Visit(AttributeVisitor& visitor) {
  visitor.Flag("transpose_a", transpose_a);
  visitor.Flag("transpose_b", transpose_b);
  activation.Visit(visitor);
  VisitPrecision(visitor, precision);
  requantization.Visit(visitor);
}

absl::StatusOr<TensorInfos> MatMul::Outputs(const TensorInfos& tensors) const {
  TESSERA_ASSIGN_OR_RETURN(const Operand a,
                           ReadMatrixOrVector(tensors, "a", transpose_a, transpose_a));
  TESSERA_ASSIGN_OR_RETURN(const Operand b,
                           ReadMatrixOrVector(tensors, "b", transpose_b, !transpose_b));
  TESSERA_ASSIGN_OR_RETURN(Dims shape, MatchOperands(a, b));
  if (a.info->rank() > 1) shape.push_back(a.lines);
  if (b.info->rank() > 1) shape.push_back(b.lines);
  return FloatOrQuantizedOutputs(*this, {a, b, std::move(shape)}, tensors);
}

const Signature& FullyConnected::signature() {
  static const Signature kSignature = {
      .name = "fully_connected",
      .summary = "a dense layer over flattened features, float or quantized",
      .slots = {{"src"}, {"weights"}, SumSlot("bias", kOptionalInput), SumSlot("dst", kOutput)},
      .dtypes = {kF32, kF16, kBF16, kS8, kU8},
      .layouts = {Layout::kChannelsLast, Layout::kChannelsFirst}};
  return kSignature;
}

void FullyConnected::Visit(AttributeVisitor& visitor) {
  visitor.Enum("layout", layout, {"nhwc", "nchw"});
  visitor.Enum("trained_layout", trained_layout, {"same", "nhwc", "nchw"});
  visitor.Flag("transpose_weights", transpose_weights);
  activation.Visit(visitor);
  VisitPrecision(visitor, precision);
  requantization.Visit(visitor);
}

absl::StatusOr<TensorInfos> FullyConnected::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 2));
  TESSERA_RETURN_IF_ERROR(CheckRank("weights", tensors.at("weights"), 2, 2));
  const Operand a = {.slot = "src",
                     .info = &src,
                     .lines = src.dim(0),
                     .k = SaturatingProduct(std::span(src.shape).subspan(1))};
  TESSERA_ASSIGN_OR_RETURN(const Operand b, ReadOperand(tensors, "weights", 1, transpose_weights));
  TESSERA_RETURN_IF_ERROR(MatchOperands(a, b).status());
  return FloatOrQuantizedOutputs(*this, {a, b, {a.lines, b.lines}}, tensors);
}

}  // namespace tessera

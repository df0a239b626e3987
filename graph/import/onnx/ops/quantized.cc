// Quantization, and products of 8-bit tensors.
//
// ONNX gives scales and zero points as inputs of each node. So values between nodes are plain
// integers, and carry a Quantization only within a translation.

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "core/math.h"
#include "core/ops/conversion.h"
#include "core/ops/indexing.h"
#include "core/ops/matrix.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/ops/convolution.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;
using enum Binary::Function;

// The zero point that all channels share, or nothing if they differ.
std::optional<int32_t> OneZeroPoint(Translation& t, size_t index) {
  if (!t.HasInput(index)) return 0;
  const Dims points = t.InputIntegers(index);
  if (points.empty() || points != Dims(points.size(), points[0])) return std::nullopt;
  return static_cast<int32_t>(points[0]);
}

// Equal scales become one.
std::vector<float> Scales(Translation& t, size_t index) {
  const std::vector<double> scales = t.InputNumbers(index);
  if (!Require(t, !scales.empty(), "input ", index, " must hold a scale")) return {1};
  return {scales.begin(),
          scales == std::vector(scales.size(), scales[0]) ? scales.begin() + 1 : scales.end()};
}

// Whether the quantized operators can divide by them. A dead channel's scale may be 0, or next to
// it.
bool AreSafeDivisors(const std::vector<float>& scales) {
  return std::ranges::all_of(scales, [](float x) { return x >= 0x1p-64f && x <= 0x1p64f; });
}

ValueId InputAsF32(Translation& t, size_t index) { return t.Cast(t.Input(index), kF32); }

// Whether QuantizeLinear or DequantizeLinear has scales and zero points per tensor, per axis or per
// block.
struct Granularity {
  int axis = 0;
  int64_t block = 0;
  Dims shape;  // The shape in which the parameters broadcast to src, or to its blocks.
};

Granularity ReadGranularity(Translation& t) {
  const TensorInfo src = t.Info(t.Input(0));
  const TensorInfo scales = t.Info(t.Input(1));
  const int64_t axis = t.Integer("axis", 1);
  const int64_t block = t.Integer("block_size", 0);
  Require(t, block >= 0 && block < kDimensionLimit, "block_size=", block, " is out of range");
  if (t.HasInput(2))
    Require(t, t.Info(t.Input(2)).elements() == scales.elements(),
            "there must be as many zero points as scales");
  if (scales.elements() == 1) return {};
  Granularity granularity = {.axis = t.Axis(axis, src.rank()),
                             .block = block,
                             .shape = block > 0 ? src.shape : Dims(src.rank(), 1)};
  if (!t.ok()) return {};
  granularity.shape[granularity.axis] =
      CeilDiv(src.dim(granularity.axis), std::max<int64_t>(block, 1));
  RequireShape(t, 1, block > 0 ? granularity.shape : Dims{src.dim(granularity.axis)});
  return granularity;
}

// A parameter in f32, which broadcasts to src.
ValueId BroadcastParameter(Translation& t, size_t index, const Granularity& granularity) {
  const ValueId values = t.Reshaped(InputAsF32(t, index), granularity.shape);
  if (granularity.block == 0 || !t.ok()) return values;
  const ValueId positions = Iota(t, kS32, {t.Info(t.Input(0)).dim(granularity.axis)}, 0, 1);
  const ValueId blocks =
      t.Combine(kDivide, positions, t.Scalar(kS32, static_cast<double>(granularity.block)));
  return t.Apply(Gather{.axis = granularity.axis}, {{"src", values}, {"indices", blocks}});
}

ValueId Quantized(Translation& t, ValueId src, DataType type, const Quantization& quantization,
                  int axis = 0) {
  TensorInfo dst = OfType(type);
  dst.quantization = quantization;
  return t.WithQuantization(t.Apply(Quantize{.axis = axis}, {{"src", src}}, dst), {});
}

// round(real / scale), for a scale that "quantize" refuses. The quotient is rounded to `precision`
// first.
ValueId RoundedQuotient(Translation& t, ValueId real, ValueId scale, DataType precision = kF32) {
  const auto rounded = [&](ValueId x) { return t.Cast(t.Cast(x, precision), kF32); };
  return ApplyUnary(t, Unary::Function::kRound,
                    rounded(t.Combine(kDivide, rounded(real), rounded(scale))));
}

// From opset 23, the division is in the scale's type unless an attribute names another.
DataType DivisionType(Translation& t) {
  const int64_t named = t.Integer("precision", 0);
  if (named != 0) {
    const DataType type = t.Type(named);
    SupportsSetting(t, IsFloat(type) || !t.ok(), "precision=", named);
    return type;
  }
  const DataType type = t.Info(t.Input(1)).dtype;
  return t.opset() >= 23 && IsFloat(type) ? type : kF32;
}

void TranslateQuantize(Translation& t) {
  const ValueId src = TypedInput(t, 0, {kF32, kF16, kBF16, kS32});
  const int64_t named = t.Integer("output_dtype", 0);
  const DataType type = t.HasInput(2) ? t.Info(t.Input(2)).dtype : named != 0 ? t.Type(named) : kU8;
  t.Integer("saturate", 1);  // Only for 8-bit floats.
  const DataType precision = DivisionType(t);
  Supports(t, IsInteger(type) && SizeOf(type) <= 2, "quantizing to ", NameOf(type));
  const Granularity granularity = ReadGranularity(t);
  Supports(t, granularity.block == 0, "block_size");
  if (t.Info(src).elements() == 0) return t.SetOutput(0, t.Cast(src, type));
  const bool is_static = t.IsStatic(1) && t.IsStatic(2);
  const std::optional<int32_t> zero_point = is_static ? OneZeroPoint(t, 2) : std::nullopt;
  if (!zero_point || precision != kF32 || !AreSafeDivisors(Scales(t, 1))) {
    ValueId steps = RoundedQuotient(t, src, BroadcastParameter(t, 1, granularity), precision);
    if (t.HasInput(2)) steps = t.Combine(kAdd, steps, BroadcastParameter(t, 2, granularity));
    return t.SetOutput(0, t.Cast(steps, type));
  }
  t.SetOutput(0, Quantized(t, src, type, {Scales(t, 1), *zero_point}, granularity.axis));
}

void TranslateDequantize(Translation& t) {
  const ValueId src = TypedInput(t, 0, Dequantize::signature().dtypes);
  const int64_t named = t.Integer("output_dtype", 0);
  const DataType type = named != 0 ? t.Type(named) : t.Info(FloatInput(t, 1)).dtype;
  const Granularity granularity = ReadGranularity(t);
  if (t.Info(src).elements() == 0) return t.SetOutput(0, t.Cast(src, type));
  const bool is_static = t.IsStatic(1) && t.IsStatic(2);
  const std::vector<float> scales = is_static ? Scales(t, 1) : std::vector<float>();
  const std::optional<int32_t> zero_point = is_static ? OneZeroPoint(t, 2) : std::nullopt;
  if (zero_point && granularity.block == 0 &&
      std::ranges::all_of(scales, [](float scale) { return scale > 0 && std::isfinite(scale); })) {
    return t.SetOutput(
        0, t.Apply(Dequantize{.axis = granularity.axis},
                   {{"src", t.WithQuantization(src, {scales, *zero_point})}}, OfType(type)));
  }
  ValueId steps = t.Cast(src, kF32);
  if (t.HasInput(2)) steps = t.Combine(kSubtract, steps, BroadcastParameter(t, 2, granularity));
  t.SetOutput(0, t.Cast(t.Combine(kMultiply, steps, BroadcastParameter(t, 1, granularity)), type));
}

void TranslateDynamicQuantize(Translation& t) {
  const ValueId src = t.Cast(FloatInput(t, 0), kF32);
  const ValueId zero = t.Scalar(kF32, 0);
  const ValueId least = t.Combine(kMin, Reduced(t, Reduce::Function::kMin, src), zero);
  const ValueId most = t.Combine(kMax, Reduced(t, Reduce::Function::kMax, src), zero);
  const ValueId step = t.Combine(kDivide, t.Combine(kSubtract, most, least), t.Scalar(kF32, 255));
  const ValueId scale = Selected(t, Equals(t, step, zero), t.Scalar(kF32, 1), step);
  const ValueId zero_point =
      ApplyUnary(t, Unary::Function::kNegate, RoundedQuotient(t, least, scale));
  t.SetOutput(0, t.Cast(t.Combine(kAdd, RoundedQuotient(t, src, scale), zero_point), kU8));
  t.SetOutput(1, scale);
  t.SetOutput(2, t.Cast(zero_point, kU8));
}

enum class Product { kMatrix, kConvolution };

struct Factor {
  size_t values = 0;  // These two are the positions of inputs.
  size_t zero_points = 0;
  // How many axes follow the one along which a vector of parameters runs, in the factor and in the
  // product.
  int inner_axes = 0;
  int inner_product_axes = 0;
};

// A factor's scales or zero points, shaped to broadcast.
ValueId Aligned(Translation& t, ValueId parameter, int inner_axes) {
  const TensorInfo info = t.Info(parameter);
  if (info.elements() == 1) return t.Reshaped(parameter, {});
  Dims shape = info.shape;
  if (info.rank() == 1) shape.resize(1 + inner_axes, 1);
  return t.Reshaped(parameter, shape);
}

// Inputs `a` and `b`, whose zero points are inputs `a_zero` and `b_zero`.
std::array<Factor, 2> Factors(Translation& t, Product product, size_t a, size_t a_zero, size_t b,
                              size_t b_zero) {
  const int a_rank = t.Info(TypedInput(t, a, {kS8, kU8})).rank();
  const int b_rank = t.Info(TypedInput(t, b, {kS8, kU8})).rank();
  for (const auto& [values, zero] : {std::pair{a, a_zero}, {b, b_zero}}) {
    if (t.HasInput(zero))
      Require(t, t.Info(t.Input(zero)).dtype == t.Info(t.Input(values)).dtype, "input ", zero,
              " must have the type of input ", values);
  }
  if (product == Product::kMatrix) return {{{a, a_zero, 1, 1}, {b, b_zero, 0, 0}}};
  RequireRank(t, b, 3);
  if (t.HasInput(a_zero))
    Require(t, t.Info(t.Input(a_zero)).elements() == 1, "the input must have one zero point");
  return {
      {{a, a_zero, a_rank, a_rank}, {b, b_zero, std::max(b_rank - 1, 0), std::max(b_rank - 2, 0)}}};
}

ValueId Multiplied(Translation& t, Product product, ValueId a, ValueId b, bool with_bias,
                   const TensorInfo& dst) {
  if (product == Product::kMatrix) return t.Apply(MatMul{}, {{"a", a}, {"b", b}}, dst);
  ValueIds inputs = {{"src", a}, {"weights", b}};
  if (with_bias && t.HasInput(8)) inputs["bias"] = t.Input(8);
  return Convolved(t, inputs, dst);
}

// The values, and then a tensor of their zero points if those differ or come at run time.
std::vector<ValueId> Terms(Translation& t, const Factor& factor) {
  const ValueId values = t.Input(factor.values);
  const bool known = !t.HasInput(factor.zero_points) || t.ConstantData(t.Input(factor.zero_points));
  if (const auto zero_point = known ? OneZeroPoint(t, factor.zero_points) : std::nullopt)
    return {t.WithQuantization(values, {.zero_point = *zero_point})};
  return {values, t.Expanded(Aligned(t, t.Input(factor.zero_points), factor.inner_axes),
                             t.Info(values).shape)};
}

// (a - a_zero) * (b - b_zero) in s32, multiplied out so that each product is of 8-bit tensors.
ValueId Sums(Translation& t, Product product, const std::array<Factor, 2>& factors) {
  const std::vector<ValueId> a = Terms(t, factors[0]);
  const std::vector<ValueId> b = Terms(t, factors[1]);
  ValueId sums = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      const ValueId term = Multiplied(t, product, a[i], b[j], i + j == 0, OfType(kS32));
      sums = i + j == 0 ? term : t.Combine(i == j ? kAdd : kSubtract, sums, term);
    }
  }
  return sums;
}

void TranslateIntegerProduct(Product product, Translation& t) {
  t.SetOutput(0, Sums(t, product, Factors(t, product, 0, 2, 1, 3)));
}

// Each factor is followed by its scales and its zero points, and then come those of the result.
void TranslateLinearProduct(Product product, Translation& t) {
  const std::array<Factor, 2> factors = Factors(t, product, 0, 2, 3, 5);
  TensorInfo dst = OfType(t.Info(TypedInput(t, 7, {kS8, kU8})).dtype);
  const std::optional<int32_t> zero_point = OneZeroPoint(t, 7);
  dst.quantization = {Scales(t, 6), zero_point.value_or(0)};
  Supports(t, zero_point && !dst.quantization.per_channel(),
           "a result with several scales or zero points");

  const std::vector<float> a_scales = Scales(t, 1);
  const std::vector<float> b_scales = Scales(t, 4);
  const std::optional<int32_t> a_zero = OneZeroPoint(t, 2);
  const std::optional<int32_t> b_zero = OneZeroPoint(t, 5);
  const bool safe = AreSafeDivisors(a_scales) && AreSafeDivisors(b_scales) &&
                    AreSafeDivisors(dst.quantization.scales);
  if (safe && a_zero && b_zero && a_scales.size() == 1 &&
      (b_scales.size() == 1 || t.Info(t.Input(4)).rank() == 1)) {
    const ValueId a = t.WithQuantization(t.Input(0), {a_scales, *a_zero});
    const ValueId b = t.WithQuantization(t.Input(3), {b_scales, *b_zero});
    return t.SetOutput(0, t.WithQuantization(Multiplied(t, product, a, b, true, dst), {}));
  }
  Require(t, product == Product::kMatrix || a_scales.size() == 1, "the input must have one scale");
  Supports(t, t.Info(t.Input(0)).rank() > 1 && t.Info(t.Input(3)).rank() > 1,
           "a vector, with several scales or zero points or an extreme scale,");
  const ValueId sums = t.Cast(Sums(t, product, factors), kF32);
  const ValueId scales =
      t.Combine(kMultiply, Aligned(t, InputAsF32(t, 1), factors[0].inner_product_axes),
                Aligned(t, InputAsF32(t, 4), factors[1].inner_product_axes));
  const ValueId reals = t.Combine(kMultiply, sums, t.Expanded(scales, t.Info(sums).shape));
  if (AreSafeDivisors(dst.quantization.scales))
    return t.SetOutput(0, Quantized(t, reals, dst.dtype, dst.quantization));
  const ValueId steps = RoundedQuotient(t, reals, t.Scalar(kF32, dst.quantization.scales[0]));
  t.SetOutput(
      0, t.Cast(t.Combine(kAdd, steps, t.Scalar(kF32, dst.quantization.zero_point)), dst.dtype));
}

}  // namespace

void AddQuantizedTranslators(Translators& all) {
  all["QuantizeLinear"] = {
      .translate = TranslateQuantize, .static_inputs = {1, 2}, .allows_dynamic = true};
  all["DequantizeLinear"] = {
      .translate = TranslateDequantize, .static_inputs = {1, 2}, .allows_dynamic = true};
  all["DynamicQuantizeLinear"] = {TranslateDynamicQuantize};
  all["MatMulInteger"] = {std::bind_front(TranslateIntegerProduct, Product::kMatrix)};
  all["ConvInteger"] = {std::bind_front(TranslateIntegerProduct, Product::kConvolution)};
  const std::vector<size_t> parameters = {1, 2, 4, 5, 6, 7};
  all["QLinearMatMul"] = {std::bind_front(TranslateLinearProduct, Product::kMatrix), parameters};
  all["QLinearConv"] = {std::bind_front(TranslateLinearProduct, Product::kConvolution), parameters};
}

}  // namespace tessera::graph::onnx

// ONNX's operators that work element by element.

#include "core/ops/elementwise.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/ops/conversion.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using UnaryFn = Unary::Function;
using BinaryFn = Binary::Function;
using enum DataType;

void TranslateUnary(Translation& t, const Unary& op) {
  const ValueId src = t.Input(0);
  if (const DataType type = t.Info(src).dtype; IsInteger(type) && op.function >= UnaryFn::kFloor) {
    t.Fail(Unimplemented("an input of ", NameOf(type), " is not supported"));
  }
  t.SetOutput(0, t.Apply(op, {{"src", src}}));
}

struct Parameter {
  const char* attribute = nullptr;
  float fallback = 0;
};

Translator UnaryOf(UnaryFn function, Parameter alpha = {}, Parameter beta = {}) {
  return {[=](Translation& t) {
    const auto read = [&](Parameter p) {
      return p.attribute ? t.Real(p.attribute, p.fallback) : 0;
    };
    TranslateUnary(t, {function, read(alpha), read(beta)});
  }};
}

// These are 0 wherever their comparisons fail, as for a NaN. Shrink takes integers too.
void TranslateThreshold(Translation& t, const Unary& op) {
  const ValueId src = t.Input(0);
  const DataType type = t.Info(src).dtype;
  const ValueId real = IsFloat(type) ? src : t.Cast(src, kF32);
  const ValueId result = Selected(t, t.Apply(Classify{.nan = true}, {{"src", real}}),
                                  ScalarLike(t, real, 0), t.Apply(op, {{"src", real}}));
  t.SetOutput(0, t.Cast(result, type));
}

void TranslateShrink(Translation& t) {
  TranslateThreshold(t, {UnaryFn::kShrink, t.Real("lambd", 0.5f), t.Real("bias", 0)});
}

void TranslateThresholdedRelu(Translation& t) {
  TranslateThreshold(t, {UnaryFn::kThresholdedRelu, t.Real("alpha", 1)});
}

ValueId Gelu(Translation& t, ValueId src) {
  return ApplyUnary(
      t, ChoiceOf(t, "approximate", {"none", "tanh"}) == 0 ? UnaryFn::kGelu : UnaryFn::kGeluTanh,
      src);
}

ValueId Swish(Translation& t, ValueId src) {
  const float alpha = t.Real("alpha", 1);
  if (alpha == 1) return ApplyUnary(t, UnaryFn::kSwish, src);
  return t.Combine(BinaryFn::kMultiply, src,
                   ApplyUnary(t, UnaryFn::kLogistic, Scaled(t, src, alpha)));
}

using Gate = ValueId (*)(Translation&, ValueId);

Translator ActivationOf(Gate gate) {
  return {[gate](Translation& t) { t.SetOutput(0, gate(t, FloatInput(t, 0))); }};
}

// gate(a) * b, rounded once.
Translator GatedUnitOf(Gate gate) {
  return {[gate](Translation& t) {
    const ValueId a = FloatInput(t, 0);
    RequireShape(t, 1, t.Info(a).shape);
    const ValueId product =
        t.Combine(BinaryFn::kMultiply, gate(t, t.Cast(a, kF32)), t.Cast(FloatInput(t, 1), kF32));
    t.SetOutput(0, t.RelaxedCast(product, t.Info(a).dtype));
  }};
}

// Gives `b` trailing axes, so that its first meets `axis` of a tensor of `rank`.
ValueId AlignedAt(Translation& t, ValueId b, int64_t axis, int rank) {
  Dims shape = t.Info(b).shape;
  if (shape.empty()) return b;
  const int64_t wanted = rank - t.Axis(axis, rank);
  if (std::ssize(shape) > wanted)
    t.Fail(InvalidArgument("shape ", FormatDims(shape), " does not fit from axis ", axis,
                           " at rank ", rank));
  shape.resize(wanted, 1);
  return t.Reshaped(b, shape);
}

// Before opset 7, attributes say how the second input broadcasts.
ValueId SecondOperand(Translation& t, ValueId b) {
  if (t.opset() >= 7) return b;
  const bool has_axis = t.HasAttribute("axis");
  if (t.Integer("broadcast", 0) == 0 || !has_axis) return b;
  return AlignedAt(t, b, t.Integer("axis"), t.Info(t.Input(0)).rank());
}

void TranslatePair(Translation& t, const Operator& op) {
  t.SetOutput(0, t.Apply(op, {{"a", t.Input(0)}, {"b", SecondOperand(t, t.Input(1))}}));
}

Translator PairOf(const Operator& op) {
  return {[op](Translation& t) { TranslatePair(t, op); }};
}

ValueId FoldInputs(Translation& t, BinaryFn function) {
  ValueId result = t.Input(0);
  for (size_t i = 1; i < t.node().inputs.size(); ++i)
    result = t.Combine(function, result, t.Input(i));
  return result;
}

Translator FoldOf(BinaryFn function) {
  return {[function](Translation& t) { t.SetOutput(0, FoldInputs(t, function)); }};
}

// Sums in f32, since the sum may overflow f16.
void TranslateMean(Translation& t) {
  const DataType type = t.Info(FloatInput(t, 0)).dtype;
  const size_t count = t.node().inputs.size();
  ValueId sum = t.Cast(t.Input(0), kF32);
  for (size_t i = 1; i < count; ++i)
    sum = t.Combine(BinaryFn::kAdd, sum, t.Cast(TypedInput(t, i, {type}), kF32));
  const ValueId mean =
      t.Combine(BinaryFn::kDivide, sum, t.Scalar(kF32, static_cast<double>(count)));
  t.SetOutput(0, t.Cast(mean, type));
}

// The remainder with b's sign, which a zero has too.
ValueId FloatModulo(Translation& t, ValueId a, ValueId b) {
  const ValueId zero = ScalarLike(t, a, 0);
  const auto is_negative = [&](ValueId x) {
    return t.Apply(Relation{Relation::Function::kLess}, {{"a", x}, {"b", zero}});
  };
  const ValueId rest = t.Combine(BinaryFn::kFmod, a, b);
  const ValueId downwards = is_negative(b);
  const ValueId opposed = t.Combine(BinaryFn::kXor, is_negative(rest), downwards);
  return Selected(t, Equals(t, rest, zero), Selected(t, downwards, ScalarLike(t, a, -0.0), zero),
                  Selected(t, opposed, t.Combine(BinaryFn::kAdd, rest, b), rest));
}

void TranslateMod(Translation& t) {
  if (t.Integer("fmod", 0) != 0) return TranslatePair(t, Binary{BinaryFn::kFmod});
  if (!IsFloat(t.Info(t.Input(0)).dtype)) return TranslatePair(t, Binary{BinaryFn::kModulo});
  t.SetOutput(0, FloatModulo(t, t.Input(0), t.Input(1)));
}

void TranslateBitShift(Translation& t) {
  const std::string direction = t.Text("direction", "");
  t.Fail(FindName("direction", direction, {"LEFT", "RIGHT"}).status());
  TranslatePair(t, Binary{direction == "LEFT" ? BinaryFn::kShiftLeft : BinaryFn::kShiftRight});
}

std::optional<double> KnownScalar(Translation& t, ValueId value) {
  const std::shared_ptr<const HostTensor> data = t.ConstantData(value);
  if (!data || data->elements() != 1) return std::nullopt;
  return data->Get(0);
}

// Unlike GraphBuilder::Cast, it may round f64, as the model asks for that.
ValueId Converted(Translation& t, ValueId value, DataType type) {
  if (t.Info(value).dtype == type) return value;
  return t.Apply(TypeCast(), {{"src", value}}, OfType(type));
}

ValueId Power(Translation& t, ValueId base, ValueId exponent) {
  const DataType type = t.Info(base).dtype;
  if (KnownScalar(t, exponent) == 2 && t.Info(exponent).rank() <= t.Info(base).rank())
    return ApplyUnary(t, UnaryFn::kSquare, base);
  const auto computed_in = [&](DataType common) {
    return t.RelaxedCast(
        t.Combine(BinaryFn::kPower, t.Cast(base, common), t.Cast(exponent, common)), type);
  };
  if (t.Info(exponent).dtype == type) return computed_in(type);
  if (type == kF64 || t.Info(exponent).dtype == kF64)
    return Converted(t, t.Combine(BinaryFn::kPower, t.Cast(base, kF64), t.Cast(exponent, kF64)),
                     type);
  // A cast would lose the parity of a large exponent, and so the sign of the power.
  if (IsFloat(type) && IsInteger(t.Info(exponent).dtype))
    return t.Combine(BinaryFn::kPower, base, exponent);
  if (IsFloat(type)) return computed_in(kF32);
  if (!IsFloat(t.Info(exponent).dtype)) return computed_in(kS64);
  // A float's power may fall just short of a whole number, and would then truncate to the one
  // below.
  const ValueId whole = Equals(t, exponent, ApplyUnary(t, UnaryFn::kFloor, exponent));
  return Selected(t, whole, computed_in(kS64), computed_in(kF32));
}

void TranslatePow(Translation& t) {
  const ValueId base = t.Input(0);
  t.SetOutput(0, Power(t, base, SecondOperand(t, t.Input(1))));
}

void TranslatePRelu(Translation& t) {
  const ValueId src = t.Input(0);
  const TensorInfo info = t.Info(src);
  ValueId slope = t.Input(1);
  // Before opset 7, a list of slopes runs along the channels.
  if (t.opset() < 7 && t.Info(slope).rank() == 1 && info.rank() > 1)
    slope = AlignedAt(t, slope, 1, info.rank());
  t.Fail(WithContext("slope", t.Info(slope).BroadcastTo(info.shape).status()));
  t.SetOutput(0, t.Combine(BinaryFn::kPrelu, src, slope));
}

double GreatestFinite(DataType type) {
  if (type == kF64) return std::numeric_limits<double>::max();
  if (type == kF16) return 65504;
  return type == kBF16 ? 0x1.fep127f : std::numeric_limits<float>::max();
}

// A bound that is left out is the greatest finite number, so no infinity comes out.
void TranslateClip(Translation& t) {
  ValueId value = t.Input(0);
  const DataType type = t.Info(value).dtype;
  const double most = GreatestFinite(type);
  if (t.opset() < 11) {
    const auto widest = static_cast<float>(GreatestFinite(type == kF64 ? kF32 : type));
    const float high = t.Real("max", widest);
    if (t.HasInput(1) || t.HasInput(2))
      t.Fail(InvalidArgument("before opset 11, min and max are attributes and not inputs"));
    return TranslateUnary(t, {UnaryFn::kClamp, std::min(t.Real("min", -widest), high), high});
  }
  const auto known = [&](size_t index, double otherwise) {
    return t.HasInput(index) ? KnownScalar(t, t.Input(index)) : otherwise;
  };
  const std::optional<double> low = known(1, -most);
  const std::optional<double> high = known(2, most);
  if (IsFloat(type) && type != kF64 && low && high && *low <= *high) {
    return TranslateUnary(t,
                          {UnaryFn::kClamp, static_cast<float>(*low), static_cast<float>(*high)});
  }
  const auto limit = [&](BinaryFn function, size_t index, double otherwise) {
    if (!t.HasInput(index) && !IsFloat(type)) return;
    value =
        t.Combine(function, value,
                  t.HasInput(index) ? t.Reshaped(t.Input(index), {}) : t.Scalar(type, otherwise));
  };
  limit(BinaryFn::kMax, 1, -most);
  limit(BinaryFn::kMin, 2, most);
  t.SetOutput(0, value);
}

void TranslateWhere(Translation& t) {
  t.SetOutput(0, Selected(t, t.Input(0), t.Input(1), t.Input(2)));
}

void TranslateIsNan(Translation& t) {
  t.SetOutput(0, t.Apply(Classify{.nan = true}, {{"src", t.Input(0)}}));
}

void TranslateIsInf(Translation& t) {
  const Classify op = {.positive_infinity = t.Integer("detect_positive", 1) != 0,
                       .negative_infinity = t.Integer("detect_negative", 1) != 0};
  const ValueId src = FloatInput(t, 0);
  t.SetOutput(0, op.positive_infinity || op.negative_infinity
                     ? t.Apply(op, {{"src", src}})
                     : Iota(t, kBool, t.Info(src).shape, 0, 0));
}

void CastTo(Translation& t, DataType type) {
  // These matter only for 8-bit floats, so they are just marked as read.
  t.HasAttribute("saturate");
  t.HasAttribute("round_mode");
  t.SetOutput(0, Converted(t, t.Input(0), type));
}

void TranslateCast(Translation& t) {
  CastTo(t, t.opset() < 6 ? t.Type(DataTypeNamed(t.Text("to", ""))) : t.Type(t.Integer("to")));
}

void TranslateCastLike(Translation& t) { CastTo(t, t.Info(t.Input(1)).dtype); }

void TranslateDropout(Translation& t) {
  t.HasAttribute("seed");
  const bool trains = t.opset() < 7 ? t.Integer("is_test", 0) == 0 : t.InputIntegers(2) == Dims{1};
  const bool drops =
      t.opset() < 12 ? t.Real("ratio", 0.5f) != 0 : t.InputNumbers(1) != std::vector<double>{0};
  if (trains && drops) t.Fail(Unimplemented("training mode is not supported"));
  const ValueId src = t.Input(0);
  t.SetOutput(0, src);
  if (!t.WantsOutput(1)) return;
  const DataType type = t.opset() < 10 ? t.Info(src).dtype : kBool;
  t.SetOutput(1, Iota(t, type, t.Info(src).shape, 1, 0));
}

}  // namespace

void AddElementwiseTranslators(Translators& all) {
  for (const auto& [name, function] :
       std::initializer_list<std::pair<const char*, UnaryFn>>{{"Abs", UnaryFn::kAbs},
                                                              {"Acos", UnaryFn::kAcos},
                                                              {"Acosh", UnaryFn::kAcosh},
                                                              {"Asin", UnaryFn::kAsin},
                                                              {"Asinh", UnaryFn::kAsinh},
                                                              {"Atan", UnaryFn::kAtan},
                                                              {"Atanh", UnaryFn::kAtanh},
                                                              {"BitwiseNot", UnaryFn::kNot},
                                                              {"Ceil", UnaryFn::kCeil},
                                                              {"Cos", UnaryFn::kCos},
                                                              {"Cosh", UnaryFn::kCosh},
                                                              {"Erf", UnaryFn::kErf},
                                                              {"Exp", UnaryFn::kExp},
                                                              {"Floor", UnaryFn::kFloor},
                                                              {"HardSwish", UnaryFn::kHardSwish},
                                                              {"Log", UnaryFn::kLog},
                                                              {"Mish", UnaryFn::kMish},
                                                              {"Neg", UnaryFn::kNegate},
                                                              {"Not", UnaryFn::kNot},
                                                              {"Reciprocal", UnaryFn::kReciprocal},
                                                              {"Relu", UnaryFn::kRelu},
                                                              {"Round", UnaryFn::kRound},
                                                              {"Sigmoid", UnaryFn::kLogistic},
                                                              {"Sign", UnaryFn::kSign},
                                                              {"Sin", UnaryFn::kSin},
                                                              {"Sinh", UnaryFn::kSinh},
                                                              {"Softplus", UnaryFn::kSoftRelu},
                                                              {"Softsign", UnaryFn::kSoftsign},
                                                              {"Sqrt", UnaryFn::kSqrt},
                                                              {"Tan", UnaryFn::kTan},
                                                              {"Tanh", UnaryFn::kTanh}}) {
    all[name] = UnaryOf(function);
  }
  all["Celu"] = UnaryOf(UnaryFn::kCelu, {"alpha", 1});
  all["Elu"] = UnaryOf(UnaryFn::kElu, {"alpha", 1});
  all["HardSigmoid"] = UnaryOf(UnaryFn::kHardSigmoid, {"alpha", 0.2f}, {"beta", 0.5f});
  all["LeakyRelu"] = UnaryOf(UnaryFn::kLeakyRelu, {"alpha", 0.01f});
  all["Selu"] = UnaryOf(UnaryFn::kSelu, {"alpha", 1.67326319f}, {"gamma", 1.05070102f});
  all["Shrink"] = {TranslateShrink};
  all["ThresholdedRelu"] = {TranslateThresholdedRelu};
  all["Gelu"] = ActivationOf(Gelu);
  all["Swish"] = ActivationOf(Swish);
  all["GeGLU"] = GatedUnitOf(Gelu);
  all["SwiGLU"] = GatedUnitOf(Swish);
  all["Clip"] = {TranslateClip};
  all["PRelu"] = {TranslatePRelu};

  all["Add"] = PairOf(Binary{BinaryFn::kAdd});
  all["Sub"] = PairOf(Binary{BinaryFn::kSubtract});
  all["Mul"] = PairOf(Binary{BinaryFn::kMultiply});
  all["Div"] = PairOf(Binary{BinaryFn::kDivide});
  all["And"] = all["BitwiseAnd"] = PairOf(Binary{BinaryFn::kAnd});
  all["Or"] = all["BitwiseOr"] = PairOf(Binary{BinaryFn::kOr});
  all["Xor"] = all["BitwiseXor"] = PairOf(Binary{BinaryFn::kXor});
  all["BitShift"] = {TranslateBitShift};
  all["Mod"] = {TranslateMod};
  all["Pow"] = {TranslatePow};
  all["Sum"] = FoldOf(BinaryFn::kAdd);
  all["Min"] = FoldOf(BinaryFn::kMin);
  all["Max"] = FoldOf(BinaryFn::kMax);
  all["Mean"] = {TranslateMean};

  using enum Relation::Function;
  all["Equal"] = PairOf(Relation{kEqual});
  all["Less"] = PairOf(Relation{kLess});
  all["LessOrEqual"] = PairOf(Relation{kLessEqual});
  all["Greater"] = PairOf(Relation{kGreater});
  all["GreaterOrEqual"] = PairOf(Relation{kGreaterEqual});
  all["IsNaN"] = {TranslateIsNan};
  all["IsInf"] = {TranslateIsInf};
  all["Where"] = {TranslateWhere};

  all["Cast"] = {TranslateCast};
  all["CastLike"] = {.translate = TranslateCastLike, .type_inputs = {1}};
  all["Dropout"] = {TranslateDropout, {1, 2}};
  all["Identity"] = {[](Translation& t) { t.SetOutput(0, t.Input(0)); }};
}

}  // namespace tessera::graph::onnx

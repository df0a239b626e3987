#include "core/ops/elementwise.h"

#include <array>
#include <cmath>
#include <span>

#include "core/ops/checks.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

using enum DataType;
using enum Slot::Role;
using Fused = Activation::Kind;

// The kinds of operand that a function takes, as bits. Quantized numbers count as reals.
constexpr int kReals = 1;
constexpr int kIntegers = 2;
constexpr int kBools = 4;
constexpr int kNumbers = kReals | kIntegers;

struct FunctionTraits {
  absl::string_view name;
  int operands = kReals;
  int parameters = 0;  // 1 for alpha, and 2 for beta too.
  std::optional<Fused> activation;
  float alpha = 0;  // The defaults, unless it is an activation.
  float beta = 0;
};

constexpr auto kUnaryTraits = std::to_array<FunctionTraits>({
    {"identity", kNumbers | kBools, 0, Fused::kIdentity},
    {"abs", kNumbers},
    {"negate", kNumbers},
    {"sign", kNumbers},
    {"square", kNumbers},
    {"relu", kNumbers, 0, Fused::kRelu},
    {"not", kIntegers | kBools},
    {"floor"},
    {"ceil"},
    {"round"},
    {"reciprocal"},
    {"sqrt"},
    {"rsqrt"},
    {"exp"},
    {"log"},
    {"sin"},
    {"cos"},
    {"tan"},
    {"asin"},
    {"acos"},
    {"atan"},
    {"sinh"},
    {"cosh"},
    {"asinh"},
    {"acosh"},
    {"atanh"},
    {"erf"},
    {"linear", kReals, 2, {}, 1, 0},
    {"hard_sigmoid", kReals, 2, {}, 0.2f, 0.5f},
    {"elu", kReals, 1, {}, 1},
    {"soft_relu"},
    {"softsign"},
    {"selu", kReals, 2, {}, 1.67326324f, 1.05070099f},
    {"celu", kReals, 1, {}, 1},
    {"mish"},
    {"gelu_tanh"},
    {"thresholded_relu", kReals, 1, {}, 1},
    {"shrink", kReals, 2, {}, 0.5f, 0},
    {"clamp", kReals, 2, Fused::kClamp},
    {"leaky_relu", kReals, 1, Fused::kLeakyRelu},
    {"logistic", kReals, 0, Fused::kLogistic},
    {"tanh", kReals, 0, Fused::kTanh},
    {"hard_swish", kReals, 0, Fused::kHardSwish},
    {"swish", kReals, 0, Fused::kSwish},
    {"gelu", kReals, 0, Fused::kGelu},
});
static_assert(kUnaryTraits.size() == static_cast<size_t>(Unary::Function::kGelu) + 1);

constexpr auto kBinaryTraits = std::to_array<FunctionTraits>({
    {"add", kNumbers},
    {"subtract", kNumbers},
    {"multiply", kNumbers},
    {"divide", kNumbers},
    {"min", kNumbers},
    {"max", kNumbers},
    {"squared_difference", kNumbers},
    {"prelu", kNumbers},
    {"fmod", kNumbers},
    {"power", kNumbers},
    {"and", kIntegers | kBools},
    {"or", kIntegers | kBools},
    {"xor", kIntegers | kBools},
    {"modulo", kIntegers},
    {"shift_left", kIntegers},
    {"shift_right", kIntegers},
});
static_assert(kBinaryTraits.size() == static_cast<size_t>(Binary::Function::kShiftRight) + 1);

constexpr auto kRelationTraits = std::to_array<FunctionTraits>({
    {"equal", kNumbers | kBools},
    {"not_equal", kNumbers | kBools},
    {"less", kNumbers},
    {"less_equal", kNumbers},
    {"greater", kNumbers},
    {"greater_equal", kNumbers},
});

std::vector<std::string> NamesOf(std::span<const FunctionTraits> all) {
  std::vector<std::string> names;
  for (const FunctionTraits& traits : all) names.emplace_back(traits.name);
  return names;
}

// `tensors` are those that hold the function's numbers, among them `slot`.
absl::Status CheckOperands(const FunctionTraits& traits, const TensorInfos& tensors,
                           const std::string& slot, bool quantized, bool saturate) {
  const DataType type = tensors.at(slot).dtype;
  const int kind = quantized || IsFloat(type) ? kReals : (type == kBool ? kBools : kIntegers);
  if ((traits.operands & kind) == 0) {
    const bool may_be_quantized = kind == kIntegers && SizeOf(type) <= 2;
    return InvalidArgument(traits.name, " does not apply to ", quantized ? "quantized " : "",
                           NameOf(type), may_be_quantized ? " without quantized=1" : "");
  }
  if (saturate && (kind != kIntegers || SizeOf(type) > 4 || (traits.operands & kReals) == 0)) {
    return InvalidArgument(
        "saturate applies only to arithmetic on plain integers of up to 32 bits");
  }
  if (!quantized) {
    TESSERA_RETURN_IF_ERROR(CheckType(slot, tensors.at(slot), ElementwiseTypes()));
    TESSERA_RETURN_IF_ERROR(CheckSameTypes(tensors, slot));
    return CheckNotQuantized(tensors, "set quantized=1");
  }
  for (const auto& [name, info] : tensors) {
    if (name == "dst" && IsFloat(info.dtype)) continue;
    TESSERA_RETURN_IF_ERROR(WithContext("quantized=1", CheckType(name, info, {kU8, kS8, kS16})));
    TESSERA_RETURN_IF_ERROR(CheckScaleCount(name, info, 1));
  }
  return absl::OkStatus();
}

absl::Status CheckParameters(const FunctionTraits& traits, float alpha, float beta) {
  if (traits.activation == Fused::kClamp) {
    if (alpha <= beta) return absl::OkStatus();
    return InvalidArgument("clamp needs alpha <= beta, not ", FormatFloat(alpha), " and ",
                           FormatFloat(beta));
  }
  const auto check = [&](absl::string_view key, float value, bool applies) {
    if (value == 0 || (applies && std::isfinite(value))) return absl::OkStatus();
    return InvalidArgument(key, "=", FormatFloat(value),
                           applies ? " must be finite for " : " does not apply to ", traits.name);
  };
  TESSERA_RETURN_IF_ERROR(check("alpha", alpha, traits.parameters >= 1));
  return check("beta", beta, traits.parameters == 2);
}

// The default dst of a quantized function. Bounded functions have the scales that Compute Library
// and LiteRT use.
TensorInfo DefaultDst(Unary::Function function, const TensorInfo& src) {
  using enum Unary::Function;
  switch (function) {
    case kLogistic:
    case kHardSigmoid:
      return QuantizedToRange(src.dtype, src.dtype == kS16 ? -1 : 0, 1);
    case kTanh:
      return QuantizedToRange(src.dtype, -1, 1);
    // With typical parameters, these stay within src's range.
    case kIdentity:
    case kRelu:
    case kClamp:
    case kLeakyRelu:
    case kThresholdedRelu:
    case kElu:
    case kCelu:
    case kMish:
    case kGeluTanh:
    case kHardSwish:
    case kSwish:
    case kGelu:
      return src;
    default:
      return {kF32, {}};
  }
}

// Unless the caller describes dst, it has the type and quantization of `default_dst`.
absl::StatusOr<TensorInfos> OutputsLike(const TensorInfos& tensors, const TensorInfo& default_dst) {
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo dst, BroadcastDst(tensors, default_dst.dtype));
  return TensorInfos{{"dst", OutputLike(tensors, "dst", default_dst, dst.shape)}};
}

}  // namespace

const Signature& Unary::signature() {
  static const Signature kSignature = {
      .name = "unary",
      .summary = "a function or activation of each element",
      .slots = {{"src"}, WideningSlot("dst")},
      .dtypes = ElementwiseTypes(),
      .accuracy = "[ULPs](elementwise.md#accuracy)",
      .compute_library =
          "CLActivationLayer, CLAbsLayer, CLNegLayer, CLExpLayer, CLLogLayer, CLSinLayer, "
          "CLRsqrtLayer, CLRoundLayer, CLFloor, CLBitwiseNot, CLLogicalNot",
      .onnx = "Abs, Relu, Sigmoid, Erf, Not and the other functions of one tensor"};
  return kSignature;
}

std::vector<std::string> Unary::FunctionNames() { return NamesOf(kUnaryTraits); }

std::optional<Activation> Unary::AsActivation() const {
  const std::optional<Fused> kind = kUnaryTraits.at(static_cast<size_t>(function)).activation;
  if (!kind) return std::nullopt;
  return Activation{*kind, alpha, beta};
}

void Unary::Visit(AttributeVisitor& visitor) {
  static const std::vector<std::string> kNames = FunctionNames();
  visitor.Enum("function", function, kNames);
  visitor.Optional("alpha", alpha);
  visitor.Optional("beta", beta);
  visitor.Flag("saturate", saturate);
  visitor.Flag("quantized", quantized);
}

void Unary::Complete(const TensorInfos& /*tensors*/) {
  const FunctionTraits& traits = kUnaryTraits.at(static_cast<size_t>(function));
  Activation defaults = {traits.activation.value_or(Fused::kIdentity)};
  defaults.Complete();
  alpha.Complete(traits.activation ? float{defaults.alpha} : traits.alpha);
  beta.Complete(traits.activation ? float{defaults.beta} : traits.beta);
}

absl::StatusOr<TensorInfos> Unary::Outputs(const TensorInfos& tensors) const {
  const FunctionTraits& traits = kUnaryTraits.at(static_cast<size_t>(function));
  TensorInfos alike = tensors;
  if (function == Function::kIdentity && IsFloat(tensors.at("src").dtype))
    std::erase_if(
        alike, [](const auto& slot) { return slot.first == "dst" && IsFloat(slot.second.dtype); });
  TESSERA_RETURN_IF_ERROR(CheckOperands(traits, alike, "src", quantized, saturate));
  TESSERA_RETURN_IF_ERROR(CheckParameters(traits, alpha, beta));
  if (function == Function::kCelu) TESSERA_RETURN_IF_ERROR(CheckFinite("alpha", alpha, 0x1p-64f));
  const TensorInfo& src = tensors.at("src");
  TESSERA_ASSIGN_OR_RETURN(TensorInfos outputs,
                           OutputsLike(tensors, quantized ? DefaultDst(function, src) : src));
  TESSERA_RETURN_IF_ERROR(CheckDivisorScales(outputs.at("dst")));
  return outputs;
}

const Signature& Binary::signature() {
  static const Signature kSignature = {
      .name = "binary",
      .summary = "arithmetic or logic on two tensors",
      .slots = {{"a"}, {"b"}, WideningSlot("dst")},
      .dtypes = ElementwiseTypes(),
      .accuracy = "[ULPs](elementwise.md#accuracy)",
      .compute_library =
          "CLArithmeticAddition, CLArithmeticSubtraction, CLArithmeticDivision, "
          "CLPixelWiseMultiplication, CLElementwiseMin, CLElementwiseMax, CLElementwisePower, "
          "CLElementwiseSquaredDiff, CLPReluLayer, CLBitwiseAnd, CLBitwiseOr, CLBitwiseXor, "
          "CLLogicalAnd, CLLogicalOr",
      .onnx = "Add, Sub, Mul, Div, Min, Max, Pow, Mod, PRelu, And, Or, Xor, BitShift"};
  return kSignature;
}

std::vector<std::string> Binary::FunctionNames() { return NamesOf(kBinaryTraits); }

bool Binary::DividesIntegers(DataType operands) const {
  using enum Function;
  return IsInteger(operands) && !quantized &&
         (function == kDivide || function == kFmod || function == kModulo);
}

void Binary::Visit(AttributeVisitor& visitor) {
  static const std::vector<std::string> kNames = FunctionNames();
  visitor.Enum("function", function, kNames);
  visitor.Flag("saturate", saturate);
  visitor.Flag("quantized", quantized);
}

absl::StatusOr<TensorInfos> Binary::Outputs(const TensorInfos& tensors) const {
  const FunctionTraits& traits = kBinaryTraits.at(static_cast<size_t>(function));
  const TensorInfo& a = tensors.at("a");
  const TensorInfo& b = tensors.at("b");
  TensorInfos operands = tensors;
  if (function == Function::kPower && IsFloat(a.dtype) && IsInteger(b.dtype)) {
    TESSERA_RETURN_IF_ERROR(CheckType("b", b, ElementwiseTypes()));
    operands.at("b").dtype = a.dtype;
  }
  TESSERA_RETURN_IF_ERROR(CheckOperands(traits, operands, "a", quantized, saturate));
  if (saturate && function == Function::kPower)
    return InvalidArgument("saturate does not apply to power");
  const bool selects = (function == Function::kMin || function == Function::kMax) &&
                       a.dtype == b.dtype && a.quantization == b.quantization;
  TESSERA_ASSIGN_OR_RETURN(TensorInfos outputs,
                           OutputsLike(tensors, quantized && !selects ? TensorInfo(kF32, {}) : a));
  TESSERA_RETURN_IF_ERROR(CheckDivisorScales(outputs.at("dst")));
  return outputs;
}

const Signature& Relation::signature() {
  static const Signature kSignature = {.name = "compare",
                                       .summary = "compares two tensors, giving bools",
                                       .slots = {{"a"}, {"b"}, {"dst", kOutput, kBool}},
                                       .dtypes = ElementwiseTypes(),
                                       .compute_library = "CLComparison",
                                       .onnx = "Equal, Less, LessOrEqual, Greater, GreaterOrEqual"};
  return kSignature;
}

std::vector<std::string> Relation::FunctionNames() { return NamesOf(kRelationTraits); }

void Relation::Visit(AttributeVisitor& visitor) {
  static const std::vector<std::string> kNames = FunctionNames();
  visitor.Enum("function", function, kNames);
  visitor.Flag("quantized", quantized);
}

absl::StatusOr<TensorInfos> Relation::Outputs(const TensorInfos& tensors) const {
  const FunctionTraits& traits = kRelationTraits.at(static_cast<size_t>(function));
  const TensorInfos operands = {{"a", tensors.at("a")}, {"b", tensors.at("b")}};
  TESSERA_RETURN_IF_ERROR(CheckOperands(traits, operands, "a", quantized, /*saturate=*/false));
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo dst, BroadcastDst(tensors, kBool));
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, {kBool}));
  return TensorInfos{{"dst", dst}};
}

const Signature& Classify::signature() {
  static const Signature kSignature = {.name = "classify",
                                       .summary = "finds NaNs and infinities",
                                       .slots = {{"src"}, {"dst", kOutput, kBool}},
                                       .dtypes = FloatTypes(),
                                       .onnx = "IsNaN, IsInf"};
  return kSignature;
}

void Classify::Visit(AttributeVisitor& visitor) {
  visitor.Flag("nan", nan);
  visitor.Flag("positive_infinity", positive_infinity);
  visitor.Flag("negative_infinity", negative_infinity);
}

absl::StatusOr<TensorInfos> Classify::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckType("src", tensors.at("src"), signature().dtypes));
  if (!nan && !positive_infinity && !negative_infinity)
    return InvalidArgument("choose at least one of nan, positive_infinity and negative_infinity");
  return TensorInfos{{"dst", TensorInfo(kBool, tensors.at("src").shape)}};
}

const Signature& Where::signature() {
  static const Signature kSignature = {
      .name = "where",
      .summary = "takes each element from one of two tensors",
      .slots = {{"a"}, {"b"}, {"condition", kInput, kBool}, {"dst", kOutput}},
      .dtypes = AllTypes(),
      .compute_library = "CLSelect",
      .onnx = "Where"};
  return kSignature;
}

absl::StatusOr<TensorInfos> Where::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& a = tensors.at("a");
  TESSERA_RETURN_IF_ERROR(CheckType("a", a, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckScaleCount("a", a, 1));
  for (const auto& [slot, info] : tensors) {
    const bool is_condition = slot == "condition";
    TESSERA_RETURN_IF_ERROR(CheckType(slot, info, {is_condition ? kBool : a.dtype}));
    if (!is_condition && info.quantization != a.quantization) {
      return InvalidArgument(slot, " must have a's scale and zero point");
    }
  }
  return OutputsLike(tensors, a);
}

const Signature& ComplexMultiply::signature() {
  static const Signature kSignature = {.name = "complex_multiply",
                                       .summary = "multiplies complex numbers",
                                       .slots = {{"a"}, {"b"}, {"dst", kOutput}},
                                       .dtypes = {kF32, kF16},
                                       .accuracy = "[A sum](conformance.md#bounds)",
                                       .compute_library = "CLComplexPixelWiseMultiplication"};
  return kSignature;
}

absl::StatusOr<TensorInfos> ComplexMultiply::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckType("a", tensors.at("a"), signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckSameTypes(tensors, "a"));
  for (const char* slot : {"a", "b"}) {
    const TensorInfo& info = tensors.at(slot);
    if (info.rank() == 0 || info.dim(-1) != 2) {
      return InvalidArgument(slot, " is ", FormatDims(info.shape),
                             ", but its last axis must be 2: the real and imaginary parts");
    }
  }
  return OutputsLike(tensors, tensors.at("a"));
}

}  // namespace tessera

// The fused operators that ONNX Runtime's optimisers write into a model, but for attention. Each
// becomes its parts, which Tessera's own passes fuse again.

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "core/ops/indexing.h"
#include "core/ops/matrix.h"
#include "core/ops/normalization.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/ops/convolution.h"
#include "graph/import/onnx/ops/matrix.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum Binary::Function;
using enum DataType;

// Applies the node's `activation`. A parameter that is left out has the default of the ONNX
// operator of that name.
ValueId WithFusedActivation(Translation& t, ValueId src, OptionalReal alpha, OptionalReal beta) {
  using enum Unary::Function;
  const std::string name = t.Text("activation", "");
  if (name.empty()) return src;
  if (name == "ScaledTanh" || name == "ParametricSoftplus") {
    const ValueId inner = Scaled(t, src, beta.given() ? float{beta} : 1);
    return Scaled(t, ApplyUnary(t, name == "ScaledTanh" ? kTanh : kSoftRelu, inner),
                  alpha.given() ? float{alpha} : 1);
  }
  const std::map<std::string, Unary> functions = {{"Clip", {kClamp, alpha, beta}},
                                                  {"Elu", {kElu, alpha}},
                                                  {"HardSigmoid", {kHardSigmoid, alpha, beta}},
                                                  {"HardSwish", {kHardSwish}},
                                                  {"LeakyRelu", {kLeakyRelu, alpha}},
                                                  {"Relu", {kRelu}},
                                                  {"Selu", {kSelu, alpha, beta}},
                                                  {"Sigmoid", {kLogistic}},
                                                  {"Softplus", {kSoftRelu}},
                                                  {"Softsign", {kSoftsign}},
                                                  {"Tanh", {kTanh}},
                                                  {"ThresholdedRelu", {kThresholdedRelu, alpha}}};
  if (!SupportsSetting(t, functions.contains(name), "activation=", absl::CHexEscape(name)))
    return src;
  return t.Apply(functions.at(name), {{"src", src}});
}

ValueId PlusInput(Translation& t, ValueId value, size_t index) {
  return t.HasInput(index) ? t.Combine(kAdd, value, t.Input(index)) : value;
}

void TranslateFusedConv(Translation& t) {
  ValueIds inputs = {{"src", FloatInput(t, 0)}, {"weights", t.Input(1)}};
  if (t.HasInput(2)) inputs["bias"] = t.Input(2);
  const std::vector<float> given = t.Reals("activation_params");
  const auto parameter = [&](size_t i) {
    return i < given.size() ? OptionalReal(given[i]) : OptionalReal();
  };
  const ValueId sum = PlusInput(t, Convolved(t, inputs, t.Info(inputs["src"])), 3);
  t.SetOutput(0, WithFusedActivation(t, sum, parameter(0), parameter(1)));
}

void TranslateFusedGemm(Translation& t) {
  const auto parameter = [&](const char* name) {
    return t.HasAttribute(name) ? OptionalReal(t.Real(name)) : OptionalReal();
  };
  const char* second = t.HasAttribute("activation_gamma") ? "activation_gamma" : "activation_beta";
  t.SetOutput(
      0, WithFusedActivation(t, GemmResult(t), parameter("activation_alpha"), parameter(second)));
}

// transBatch moves the first axis behind the batch's, and trans then swaps the last two.
ValueId FusedFactor(Translation& t, size_t index, const std::string& letter) {
  const bool rows_first = t.Integer("transBatch" + letter, 0) != 0;
  const bool transposed = t.Integer("trans" + letter, 0) != 0;
  const ValueId value = FloatInput(t, index);
  Dims axes = AxesBetween(0, t.Info(value).rank());
  if (axes.size() < 2) return value;
  if (rows_first) std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
  if (transposed) std::swap(axes[axes.size() - 2], axes.back());
  return t.Permuted(value, axes);
}

void TranslateFusedMatMul(Translation& t) {
  const ValueIds inputs = {{"a", FusedFactor(t, 0, "A")}, {"b", FusedFactor(t, 1, "B")}};
  const DataType type = t.Info(inputs.at("a")).dtype;
  const float alpha = t.Real("alpha", 1);
  if (alpha == 1) return t.SetOutput(0, t.Apply(MatMul{}, inputs, OfType(type)));
  // The sums may overflow a narrower type until they are scaled.
  const ValueId sums = t.Apply(MatMul{}, inputs, OfType(kF32));
  t.SetOutput(0, t.RelaxedCast(t.Combine(kMultiply, sums, t.Scalar(kF32, alpha)), type));
}

void TranslateBiasedGelu(Unary::Function function, Translation& t) {
  t.SetOutput(0, ApplyUnary(t, function, PlusInput(t, FloatInput(t, 0), 1)));
}

void TranslateQuickGelu(Translation& t) {
  const float alpha = t.Real("alpha", 1.702f);
  const ValueId src = FloatInput(t, 0);
  if (alpha == 1) return t.SetOutput(0, ApplyUnary(t, Unary::Function::kSwish, src));
  t.SetOutput(0, t.Combine(kMultiply, src,
                           ApplyUnary(t, Unary::Function::kLogistic, Scaled(t, src, alpha))));
}

float FusedEpsilon(Translation& t) { return t.Real("epsilon", 1e-12f); }

void TranslateSkipLayerNorm(Translation& t) {
  const ValueId src = PlusInput(t, FloatInput(t, 0), 4);
  ValueIds inputs = {{"src", t.Combine(kAdd, src, t.Input(1))}, {"scale", t.Input(2)}};
  if (t.HasInput(3)) inputs["bias"] = t.Input(3);
  const LayerNorm op = {.epsilon = FusedEpsilon(t),
                        .with_statistics = t.WantsOutput(1) || t.WantsOutput(2)};
  ValueIds outputs = t.Add(op, inputs);
  t.SetOutput(0, outputs["dst"]);
  t.SetOutput(3, inputs["src"]);
  if (!op.with_statistics) return;
  t.SetOutput(1, outputs["mean"]);
  t.SetOutput(2, outputs["inverse_deviation"]);
}

void TranslateSkipRmsNorm(Translation& t) {
  const ValueId src = PlusInput(t, FloatInput(t, 0), 3);
  const ValueId sum = t.Combine(kAdd, src, t.Input(1));
  const float epsilon = FusedEpsilon(t);
  t.SetOutput(0, t.Apply(RmsNorm{.epsilon = epsilon}, {{"src", sum}, {"scale", t.Input(2)}}));
  t.SetOutput(3, sum);
  if (!t.WantsOutput(1) && !t.WantsOutput(2)) return;
  const ValueId squares = ApplyUnary(t, Unary::Function::kSquare, t.Cast(sum, kF32));
  const ValueId mean = Reduced(t, Reduce::Function::kMean, squares, {-1}, /*keep_axes=*/true);
  t.SetOutput(1, Iota(t, kF32, t.Info(mean).shape, 0, 0));  // No mean is subtracted.
  t.SetOutput(
      2, ApplyUnary(t, Unary::Function::kRsqrt, t.Combine(kAdd, mean, t.Scalar(kF32, epsilon))));
}

void TranslateEmbedLayerNorm(Translation& t) {
  const float epsilon = FusedEpsilon(t);
  t.Integer("mask_index_type", 1);  // It only says whether the second output is wanted.
  if (!RequireRank(t, 0, 2, 2)) return;
  const Dims tokens = t.Info(t.Input(0)).shape;
  const auto rows = [&](size_t table, ValueId ids) {
    RequireRank(t, table, 2, 2);
    return t.Apply(Gather{.out_of_range = OutOfRange::kStrict},
                   {{"src", FloatInput(t, table)}, {"indices", ids}});
  };
  const ValueId words = rows(2, t.Input(0));
  const ValueId positions = t.HasInput(8) ? t.Input(8) : Iota(t, kS32, {tokens[1]}, 0, 1);
  ValueId sum = t.Combine(kAdd, words, rows(3, positions));
  if ((t.HasInput(1) || t.HasInput(4)) && RequireShape(t, 1, tokens))
    sum = t.Combine(kAdd, sum, rows(4, t.Input(1)));
  t.SetOutput(0, t.Apply(LayerNorm{.epsilon = epsilon},
                         {{"src", sum}, {"scale", t.Input(5)}, {"bias", t.Input(6)}}));
  t.SetOutput(2, sum);
  if (!t.WantsOutput(1)) return;
  if (!t.HasInput(7)) return t.SetOutput(1, Iota(t, kS32, {tokens[0]}, 0, 0));
  RequireShape(t, 7, tokens);
  const ValueId kept = t.Cast(Equals(t, t.Input(7), ScalarLike(t, t.Input(7), 1)), kS32);
  t.SetOutput(1, Reduced(t, Reduce::Function::kSum, kept, {1}));
}

}  // namespace

void AddFusedTranslators(Translators& all) {
  using enum Unary::Function;
  all["com.microsoft.FusedConv"] = {TranslateFusedConv};
  all["com.microsoft.FusedGemm"] = {TranslateFusedGemm};
  all["com.microsoft.FusedMatMul"] = {TranslateFusedMatMul};
  all["com.microsoft.TransposeMatMul"] = {TranslateFusedMatMul};
  all["com.microsoft.Gelu"] = {std::bind_front(TranslateBiasedGelu, kGelu)};
  all["com.microsoft.BiasGelu"] = {std::bind_front(TranslateBiasedGelu, kGelu)};
  all["com.microsoft.FastGelu"] = {std::bind_front(TranslateBiasedGelu, kGeluTanh)};
  all["com.microsoft.QuickGelu"] = {TranslateQuickGelu};
  all["com.microsoft.SkipLayerNormalization"] = {TranslateSkipLayerNorm};
  all["com.microsoft.SkipSimplifiedLayerNormalization"] = {TranslateSkipRmsNorm};
  all["com.microsoft.EmbedLayerNormalization"] = {TranslateEmbedLayerNorm};
}

}  // namespace tessera::graph::onnx

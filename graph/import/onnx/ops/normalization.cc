// Operators that rescale elements by statistics.

#include "core/ops/normalization.h"

#include "core/ops/movement.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;

float Epsilon(Translation& t) { return t.Real("epsilon", 1e-5f); }

Dims TrailingAxes(Translation& t, ValueId src) {
  const int rank = t.Info(src).rank();
  return AxesBetween(t.Axis(t.Integer("axis", -1), rank), rank);
}

// Replaces the given statistics by the batch's own, and sets the further outputs.
void UseBatchStatistics(Translation& t, ValueIds& inputs, float momentum, const Dims& shape) {
  const ValueId src = t.Cast(inputs["src"], kF32);
  Dims axes = AxesBetween(2, t.Info(src).rank());
  axes.push_back(0);
  const ValueId mean = Reduced(t, Reduce::Function::kMean, src, axes, true);
  const ValueId squares = t.Combine(Binary::Function::kSquaredDifference, src, mean);
  const auto set = [&](size_t output, ValueId value, DataType type) {
    t.SetOutput(output, t.Reshaped(t.Cast(value, type), shape));
  };
  const auto replace = [&](const char* slot, ValueId statistic, size_t output) {
    const TensorInfo given = t.Info(inputs[slot]);
    const ValueId kept = Scaled(t, t.Cast(inputs[slot], kF32), momentum);
    inputs[slot] = t.Reshaped(statistic, given.shape);
    set(output, t.Combine(Binary::Function::kAdd, kept, Scaled(t, inputs[slot], 1 - momentum)),
        given.dtype);
  };
  replace("mean", mean, 1);
  replace("variance", Reduced(t, Reduce::Function::kMean, squares, axes), 2);
  if (t.opset() >= 14) return;
  const DataType type = t.Info(inputs["src"]).dtype;
  set(3, inputs["mean"], type);
  // As in ONNX Runtime and cuDNN, the saved "variance" is the inverse of the deviation.
  const ValueId variance =
      t.Combine(Binary::Function::kAdd, inputs["variance"], t.Scalar(kF32, Epsilon(t)));
  set(4, ApplyUnary(t, Unary::Function::kRsqrt, variance), type);
}

void TranslateBatchNorm(Translation& t) {
  ValueIds inputs = {{"src", FloatInput(t, 0)},
                     {"scale", t.Input(1)},
                     {"bias", t.Input(2)},
                     {"mean", t.Input(3)},
                     {"variance", t.Input(4)}};
  const TensorInfo src = t.Info(inputs["src"]);
  const float momentum = t.Real("momentum", 0.9f);
  t.Integer("is_test", 0);
  // Before opset 14, only its further outputs tell that a node trains.
  bool trains = t.Integer("training_mode", 0) != 0;
  for (size_t i = 1; i < 5 && t.opset() < 14; ++i) trains = trains || t.WantsOutput(i);
  const Dims statistics = t.Info(inputs["mean"]).shape;
  if (!RequireRank(t, 0, 1)) return;
  // Without spatial statistics, every element of a sample is a channel of its own.
  if (t.Integer("spatial", 1) == 0 || src.rank() == 1) {
    const int64_t features = ElementsBetween(src.shape, 1, src.rank());
    for (auto& [slot, value] : inputs)
      value = t.Reshaped(value, slot == "src" ? Dims{src.dim(0), features} : Dims{features});
  }
  if (trains) UseBatchStatistics(t, inputs, momentum, statistics);
  t.SetOutput(
      0, t.Reshaped(
             t.Apply(BatchNorm{.layout = Layout::kChannelsFirst, .epsilon = Epsilon(t)}, inputs),
             src.shape));
}

void TranslateInstanceNorm(Translation& t) {
  t.SetOutput(0, t.Apply(InstanceNorm{.layout = Layout::kChannelsFirst, .epsilon = Epsilon(t)},
                         {{"src", FloatInput(t, 0)}, {"scale", t.Input(1)}, {"bias", t.Input(2)}}));
}

void TranslateGroupNorm(Translation& t) {
  const ValueId src = FloatInput(t, 0);
  const int64_t groups = t.Integer("num_groups");
  t.Integer("stash_type", 1);  // Statistics are always f32.
  if (!RequireRank(t, 0, 2)) return;
  const int64_t channels = t.Info(src).dim(1);
  if (!Require(t, groups > 0 && channels % groups == 0, "num_groups=", groups, " must divide the ",
               channels, " channels"))
    return;
  // Before opset 21, a parameter has an element for each group.
  const auto parameter = [&](size_t index) {
    if (t.opset() >= 21 || !RequireShape(t, index, {groups})) return t.Input(index);
    return t.Reshaped(t.Apply(Repeat{.repeats = {1, channels / groups}},
                              {{"src", t.Reshaped(t.Input(index), {groups, 1})}}),
                      {channels});
  };
  t.SetOutput(0, t.Apply(
                     InstanceNorm{
                         .layout = Layout::kChannelsFirst, .groups = groups, .epsilon = Epsilon(t)},
                     {{"src", src}, {"scale", parameter(1)}, {"bias", parameter(2)}}));
}

void TranslateLayerNorm(Translation& t) {
  ValueIds inputs = {{"src", FloatInput(t, 0)}, {"scale", t.Input(1)}};
  if (t.HasInput(2)) inputs["bias"] = t.Input(2);
  const LayerNorm op = {.axes = TrailingAxes(t, inputs["src"]),
                        .epsilon = Epsilon(t),
                        .with_statistics = t.WantsOutput(1) || t.WantsOutput(2)};
  const int64_t stash_type = t.Integer("stash_type", 1);
  SupportsSetting(t, stash_type == 1 || !op.with_statistics,
                  "statistics of stash_type=", stash_type);
  ValueIds outputs = t.Add(op, inputs);
  t.SetOutput(0, outputs["dst"]);
  if (!op.with_statistics) return;
  t.SetOutput(1, outputs["mean"]);
  t.SetOutput(2, outputs["inverse_deviation"]);
}

void TranslateRmsNorm(Translation& t) {
  const ValueId src = FloatInput(t, 0);
  const ValueId scale = FloatInput(t, 1);
  t.Integer("stash_type", 1);
  const ValueId result = t.Apply(RmsNorm{.axes = TrailingAxes(t, src), .epsilon = Epsilon(t)},
                                 {{"src", src}, {"scale", scale}});
  t.SetOutput(0, t.Cast(result, t.Info(scale).dtype));
}

void TranslateMeanVarianceNorm(Translation& t) {
  const ValueId src = FloatInput(t, 0);
  Dims axes = t.HasAttribute("axes") ? t.Integers("axes") : Dims{0, 2, 3};
  if (axes.empty()) axes = AxesBetween(0, t.Info(src).rank());
  using enum Binary::Function;
  const auto mean = [&](ValueId x) { return Reduced(t, Reduce::Function::kMean, x, axes, true); };
  if (t.opset() < 9) {  // It was experimental, with other attributes.
    if (t.Integer("across_channels", 0) != 0) axes = AxesBetween(0, t.Info(src).rank());
    if (t.Integer("normalize_variance", 1) == 0)
      return t.SetOutput(0, t.Combine(kSubtract, src, mean(src)));
  }
  // ONNX adds epsilon to the deviation. The default is so small that its square may be added to the
  // variance.
  constexpr float kDefault = 1e-9f;
  const float epsilon = t.Real("epsilon", kDefault);
  if (epsilon == kDefault)
    return t.SetOutput(
        0, t.Apply(LayerNorm{.axes = axes, .epsilon = kDefault * kDefault}, {{"src", src}}));
  const ValueId wide = t.Cast(src, kF32);
  const ValueId centred = t.Combine(kSubtract, wide, mean(wide));
  const ValueId deviation =
      ApplyUnary(t, Unary::Function::kSqrt, mean(ApplyUnary(t, Unary::Function::kSquare, centred)));
  const ValueId divisor = t.Combine(kAdd, deviation, t.Scalar(kF32, epsilon));
  t.SetOutput(0, t.Cast(t.Combine(kDivide, centred, divisor), t.Info(src).dtype));
}

// A vector of zeros stays as it is.
void TranslateLpNorm(Translation& t) {
  const ValueId src = FloatInput(t, 0);
  const Dims axes = {t.Integer("axis", -1)};
  const int64_t power = t.Integer("p", 2);
  if (!Require(t, power == 1 || power == 2, "p=", power, " must be 1 or 2")) return;
  if (power == 2)
    return t.SetOutput(0, t.Apply(L2Norm{.axes = axes, .epsilon = 0}, {{"src", src}}));
  const ValueId wide = t.Cast(src, kF32);
  const ValueId norm = Reduced(t, Reduce::Function::kL1, wide, axes, true);
  const ValueId divisor = Selected(t, Equals(t, norm, t.Scalar(kF32, 0)), t.Scalar(kF32, 1), norm);
  t.SetOutput(0, t.Cast(t.Combine(Binary::Function::kDivide, wide, divisor), t.Info(src).dtype));
}

void TranslateLocalResponseNorm(Translation& t) {
  const LocalResponseNorm op = {.layout = Layout::kChannelsFirst,
                                .size = t.Integer("size"),
                                .alpha = t.Real("alpha", 1e-4f),
                                .beta = t.Real("beta", 0.75f),
                                .offset = t.Real("bias", 1)};
  t.SetOutput(0, t.Apply(op, {{"src", FloatInput(t, 0)}}));
}

}  // namespace

void AddNormalizationTranslators(Translators& all) {
  all["BatchNormalization"] = {TranslateBatchNorm};
  all["InstanceNormalization"] = {TranslateInstanceNorm};
  all["GroupNormalization"] = {TranslateGroupNorm};
  all["LayerNormalization"] = {TranslateLayerNorm};
  all["RMSNormalization"] = {TranslateRmsNorm};
  all["MeanVarianceNormalization"] = {TranslateMeanVarianceNorm};
  all["LpNormalization"] = {TranslateLpNorm};
  all["LRN"] = {TranslateLocalResponseNorm};
}

}  // namespace tessera::graph::onnx

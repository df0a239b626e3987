// The experimental operators that ONNX dropped in version 1.5. Files converted from Caffe, Core ML
// and Keras before then still have them.

#include "core/ops/movement.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/ops/window.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum Unary::Function;

void TranslateAffine(Translation& t) {
  const Unary op = {.function = kLinear, .alpha = t.Real("alpha", 1), .beta = t.Real("beta", 0)};
  t.SetOutput(0, t.Apply(op, {{"src", FloatInput(t, 0)}}));
}

void TranslateScale(Translation& t) {
  t.SetOutput(0, Scaled(t, FloatInput(t, 0), t.Real("scale", 1)));
}

// alpha * function(beta * x).
Translator ScaledOf(Unary::Function function) {
  return {[function](Translation& t) {
    const ValueId inner = Scaled(t, FloatInput(t, 0), t.Real("beta", 1));
    t.SetOutput(0, Scaled(t, ApplyUnary(t, function, inner), t.Real("alpha", 1)));
  }};
}

void TranslateImageScaler(Translation& t) {
  const ValueId scaled = Scaled(t, FloatInput(t, 0), t.Real("scale", 1));
  const std::vector<float> bias = t.Reals("bias");
  if (!RequireRank(t, 0, 4, 4) || bias.empty()) return t.SetOutput(0, scaled);
  const TensorInfo info = t.Info(scaled);
  if (!Require(t, std::ssize(bias) == info.dim(1), "bias has ", bias.size(),
               " numbers, but the image has ", info.dim(1), " channels"))
    return;
  const ValueId addend = t.Constant(
      HostTensor(info.dtype, {info.dim(1), 1, 1}, std::vector<double>(bias.begin(), bias.end())));
  t.SetOutput(0, t.Combine(Binary::Function::kAdd, scaled, addend));
}

// The border is left, top, right, bottom. A height and a width in `scale` replace the last two.
void TranslateCrop(Translation& t) {
  const Dims border = ReadSizes(t, "border", 4, 0);
  const Dims size = ReadSizes(t, "scale", 2, 0);
  if (!RequireRank(t, 0, 4, 4)) return;
  const Dims shape = t.Info(t.Input(0)).shape;
  Slice op = {.starts = {border[1], border[0]}, .axes = {2, 3}};
  for (const int i : {0, 1}) {
    op.ends.push_back(t.Integers("scale").empty() ? shape[2 + i] - border[3 - i]
                                                  : op.starts[i] + size[i]);
    Require(t, op.starts[i] <= op.ends[i] && op.ends[i] <= shape[2 + i],
            "the crop lies outside the image, which is ", FormatDims(shape));
  }
  t.SetOutput(0, t.Apply(op, {{"src", t.Input(0)}}));
}

void TranslateDynamicSlice(Translation& t) {
  const Slice op = {
      .starts = t.InputIntegers(1), .ends = t.InputIntegers(2), .axes = t.InputIntegers(3)};
  Require(t, t.HasInput(1) && t.HasInput(2), "it needs starts and ends");
  t.SetOutput(0, t.Apply(op, {{"src", t.Input(0)}}));
}

}  // namespace

void AddExperimentalTranslators(Translators& all) {
  all["Affine"] = {TranslateAffine};
  all["Crop"] = {TranslateCrop};
  all["DynamicSlice"] = {TranslateDynamicSlice, {1, 2, 3}};
  all["ImageScaler"] = {TranslateImageScaler};
  all["ParametricSoftplus"] = ScaledOf(kSoftRelu);
  all["Scale"] = {TranslateScale};
  all["ScaledTanh"] = ScaledOf(kTanh);
}

}  // namespace tessera::graph::onnx

// Operators that combine or rank the elements along some axes, and the losses made of them.

#include "core/ops/reduction.h"

#include <functional>
#include <optional>
#include <utility>

#include "core/ops/indexing.h"
#include "core/ops/normalization.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;
using Function = Reduce::Function;

std::vector<DataType> ReducibleTypes(Function function) {
  if (function <= Function::kMax) return Reduce::signature().dtypes;
  if (function <= Function::kL1) return {kF32, kF16, kBF16, kS32, kS64};
  return {kF32, kF16, kBF16};
}

// The host takes these in f64 too, if the input is known.
ValueId OperandOf(Translation& t, std::vector<DataType> types) {
  types.push_back(kF64);
  return TypedInput(t, 0, types);
}

int64_t OneInteger(Translation& t, size_t index) {
  const Dims values = t.InputIntegers(index);
  return Require(t, values.size() == 1, "input ", index, " must have one element, not ",
                 values.size())
             ? values[0]
             : 0;
}

void TranslateReduce(Function function, Translation& t) {
  const ValueId src = OperandOf(t, ReducibleTypes(function));
  const Dims axes = t.HasInput(1) ? t.InputIntegers(1) : t.Integers("axes");
  const bool keep_axes = t.Integer("keepdims", 1) != 0;
  if (t.Integer("noop_with_empty_axes", 0) == 0 || !axes.empty())
    return t.SetOutput(0, Reduced(t, function, src, axes, keep_axes));
  // Reducing over no axes is not always an identity: it may still square an element or drop its
  // sign.
  const TensorInfo info = t.Info(src);
  t.SetOutput(
      0, t.Reshaped(Reduced(t, function, t.Reshaped(src, {info.elements(), 1}), {1}), info.shape));
}

void TranslateArgReduce(bool least, Translation& t) {
  const ArgReduce op = {.least = least,
                        .last = t.Integer("select_last_index", 0) != 0,
                        .axis = t.Integer("axis", 0),
                        .keep_axes = t.Integer("keepdims", 1) != 0};
  t.SetOutput(0, t.Apply(op, {{"src", OperandOf(t, ArgReduce::signature().dtypes)}}, OfType(kS64)));
}

void TranslateCumSum(Translation& t) {
  const CumulativeSum op = {.axis = OneInteger(t, 1),
                            .exclusive = t.Integer("exclusive", 0) != 0,
                            .reverse = t.Integer("reverse", 0) != 0};
  t.SetOutput(0, t.Apply(op, {{"src", OperandOf(t, CumulativeSum::signature().dtypes)}}));
}

void TranslateTopK(Translation& t) {
  const TopK op = {.k = t.opset() < 10 ? t.Integer("k") : OneInteger(t, 1),
                   .axis = t.Integer("axis", -1),
                   .least = t.Integer("largest", 1) == 0};
  t.Integer("sorted", 1);  // Without it, any order will do.
  ValueIds outputs = t.Add(op, {{"src", OperandOf(t, TopK::signature().dtypes)}});
  t.SetOutput(0, outputs["dst"]);
  t.SetOutput(1, outputs["indices"]);
}

// Before opset 13, `axis` and all that follow it count as one.
void TranslateRows(const std::function<ValueId(Translation&, ValueId, int)>& along,
                   Translation& t) {
  ValueId src = FloatInput(t, 0);
  const TensorInfo info = t.Info(src);
  const bool flattens = t.opset() < 13;
  const int axis = t.Axis(t.Integer("axis", flattens ? 1 : -1), info.rank());
  if (!t.ok()) return;
  if (flattens) {
    Dims rows(info.shape.begin(), info.shape.begin() + axis);
    rows.push_back(ElementsBetween(info.shape, axis, info.rank()));
    src = t.Reshaped(src, rows);
  }
  if (t.ok()) t.SetOutput(0, t.Reshaped(along(t, src, axis), info.shape));
}

ValueId SoftmaxAlong(bool log, Translation& t, ValueId src, int axis) {
  return t.Apply(Softmax{.axis = axis, .log = log}, {{"src", src}});
}

ValueId HardmaxAlong(Translation& t, ValueId src, int axis) {
  if (t.Info(src).elements() == 0) return src;
  const TensorInfo info = t.Info(src);
  Dims line(info.rank(), 1);
  line[axis] = info.dim(axis);
  const ValueId greatest =
      t.Apply(ArgReduce{.axis = axis, .keep_axes = true}, {{"src", src}}, OfType(kS32));
  return t.Cast(Equals(t, greatest, Iota(t, kS32, line, 0, 1)), info.dtype);
}

// `scores` holds log-probabilities, as [batch, classes, positions].
ValueId NegativeLogLikelihood(Translation& t, ValueId scores) {
  const TensorInfo info = t.Info(scores);
  if (!t.ok()) return scores;
  const ValueId labels = TypedInput(t, 1, {kS32, kS64});
  ValueId targets = t.Reshaped(labels, {info.dim(0), 1, info.dim(2)});
  std::optional<ValueId> ignored;
  if (t.HasAttribute("ignore_index")) {
    ignored = Equals(t, t.Cast(targets, kS64),
                     t.Scalar(kS64, static_cast<double>(t.Integer("ignore_index"))));
    // That label may be any number, and every other must name a class.
    targets = Selected(t, *ignored, ScalarLike(t, targets, 0), targets);
  }
  ValueId losses =
      ApplyUnary(t, Unary::Function::kNegate,
                 t.Apply(GatherElements{.axis = 1, .out_of_range = OutOfRange::kStrict},
                         {{"src", scores}, {"indices", targets}}));
  ValueId weights = ScalarLike(t, scores, 1);
  if (t.HasInput(2) && RequireShape(t, 2, {info.dim(1)})) {
    weights = t.Apply(Gather{}, {{"src", t.Input(2)}, {"indices", targets}});
    losses = t.Combine(Binary::Function::kMultiply, losses, weights);
  }
  if (ignored) {
    const ValueId zero = ScalarLike(t, scores, 0);
    losses = Selected(t, *ignored, zero, losses);
    weights = Selected(t, *ignored, zero, weights);
  }
  const std::string reduction = t.Text("reduction", "mean");
  if (reduction == "none") return t.Reshaped(losses, t.Info(labels).shape);
  if (reduction == "sum") return Reduced(t, Function::kSum, losses);
  Require(t, reduction == "mean", "reduction=", reduction, " must be none, sum or mean");
  // Means, unlike sums, do not overflow f16.
  const ValueId mean = Reduced(t, Function::kMean, losses);
  return t.Info(weights).rank() == 0
             ? mean
             : t.Combine(Binary::Function::kDivide, mean, Reduced(t, Function::kMean, weights));
}

void TranslateLoss(bool with_softmax, Translation& t) {
  ValueId scores = FloatInput(t, 0);
  const TensorInfo info = t.Info(scores);
  if (!Require(t, info.rank() >= 2, "the scores are ", FormatDims(info.shape),
               ", but need a batch and classes"))
    return;
  Dims labels = info.shape;
  labels.erase(labels.begin() + 1);
  RequireShape(t, 1, labels);
  scores =
      t.Reshaped(scores, {info.dim(0), info.dim(1), ElementsBetween(info.shape, 2, info.rank())});
  if (with_softmax) {
    scores = SoftmaxAlong(true, t, scores, 1);
    if (t.WantsOutput(1)) t.SetOutput(1, t.Reshaped(scores, info.shape));
  }
  t.SetOutput(0, NegativeLogLikelihood(t, scores));
}

}  // namespace

void AddReductionTranslators(Translators& all) {
  using enum Reduce::Function;
  for (const auto& [name, function] : {std::pair{"ReduceMin", kMin},
                                       {"ReduceMax", kMax},
                                       {"ReduceSum", kSum},
                                       {"ReduceMean", kMean},
                                       {"ReduceProd", kProduct},
                                       {"ReduceSumSquare", kSumOfSquares},
                                       {"ReduceL1", kL1},
                                       {"ReduceL2", kL2},
                                       {"ReduceLogSum", kLogSum},
                                       {"ReduceLogSumExp", kLogSumExp}}) {
    all[name] = {std::bind_front(TranslateReduce, function), {1}};
  }
  all["ArgMax"] = {std::bind_front(TranslateArgReduce, false)};
  all["ArgMin"] = {std::bind_front(TranslateArgReduce, true)};
  all["CumSum"] = {TranslateCumSum, {1}};
  all["TopK"] = {TranslateTopK, {1}};
  all["Softmax"] = {std::bind_front(TranslateRows, std::bind_front(SoftmaxAlong, false))};
  all["LogSoftmax"] = {std::bind_front(TranslateRows, std::bind_front(SoftmaxAlong, true))};
  all["Hardmax"] = {std::bind_front(TranslateRows, HardmaxAlong)};
  all["NegativeLogLikelihoodLoss"] = {std::bind_front(TranslateLoss, false)};
  all["SoftmaxCrossEntropyLoss"] = {std::bind_front(TranslateLoss, true)};
}

}  // namespace tessera::graph::onnx

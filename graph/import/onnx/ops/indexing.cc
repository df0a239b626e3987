// ONNX's operators whose indices are data.

#include "core/ops/indexing.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/math.h"
#include "core/status.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum Binary::Function;
using enum DataType;

ValueId Indices(Translation& t, int64_t first_axis, int64_t axes = 1) {
  const ValueId src = t.Input(0);
  return CheckedIndices(t, src, t.Input(1), first_axis, axes);
}

ValueId IndexTuples(Translation& t, int64_t first_axis) {
  const TensorInfo info = t.Info(t.Input(1));
  return Indices(t, first_axis, info.rank() > 0 ? info.dim(-1) : 1);
}

void TranslateGather(Translation& t) {
  const Gather op = {t.Integer("axis", 0)};
  const ValueId src = t.Input(0);
  const ValueId indices = Indices(t, op.axis);
  t.CheckRank(t.Info(src).rank() + t.Info(indices).rank() - 1);
  t.SetOutput(0, t.Apply(op, {{"src", src}, {"indices", indices}}));
}

void TranslateGatherElements(Translation& t) {
  const GatherElements op = {t.Integer("axis", 0)};
  t.SetOutput(0, t.Apply(op, {{"src", t.Input(0)}, {"indices", Indices(t, op.axis)}}));
}

// An index tuple of length 0 selects the whole tensor, or the whole of one sample.
bool HasEmptyTuples(Translation& t) {
  const TensorInfo info = t.Info(t.Input(1));
  return info.rank() > 0 && info.dim(-1) == 0;
}

ValueId GatheredWhole(Translation& t, int64_t batch_axes) {
  Dims shape = t.Info(t.Input(0)).shape;
  const Dims tuples = t.Info(t.Input(1)).shape;
  if (!Require(t,
               batch_axes >= 0 && batch_axes < std::min(std::ssize(shape), std::ssize(tuples)) &&
                   std::equal(shape.begin(), shape.begin() + batch_axes, tuples.begin()),
               "the data and the indices must share batch_dims=", batch_axes, " axes"))
    return {};
  shape.insert(shape.begin() + batch_axes, tuples.size() - 1 - batch_axes, 1);
  const ValueId src = t.Reshaped(t.Input(0), shape);
  std::copy(tuples.begin(), tuples.end() - 1, shape.begin());
  return t.Expanded(src, shape);
}

void TranslateGatherNd(Translation& t) {
  const GatherNd op = {t.Integer("batch_dims", 0)};
  if (HasEmptyTuples(t)) return t.SetOutput(0, GatheredWhole(t, op.batch_axes));
  t.SetOutput(0, t.Apply(op, {{"src", t.Input(0)}, {"indices", IndexTuples(t, op.batch_axes)}}));
}

// Of each element and its updates. An integer mean is rounded down.
template <typename Op>
ValueId ScatteredMean(Translation& t, Op op, ValueId src, ValueId indices, ValueId updates) {
  const DataType type = t.Info(src).dtype;
  Require(t, type != kBool, "bools have no mean");
  op.update = Update::kAdd;
  const auto summed = [&](ValueId first, ValueId terms) {
    return t.Apply(op, {{"src", first}, {"indices", indices}, {"updates", terms}});
  };
  const auto ones = [&](ValueId like) { return Iota(t, kS32, t.Info(like).shape, 1, 0); };
  const DataType wide = IsFloat(type) ? kF32 : kS64;
  const ValueId sums = summed(t.Cast(src, wide), t.Cast(updates, wide));
  const ValueId counts = t.Cast(summed(ones(src), ones(updates)), wide);
  // A device's division need not be exact, even by 1.
  const ValueId means =
      IsFloat(type)
          ? Selected(t, Equals(t, counts, t.Scalar(wide, 1)), sums,
                     t.Combine(kDivide, sums, counts))
          : t.Combine(kDivide, t.Combine(kSubtract, sums, t.Combine(kModulo, sums, counts)),
                      counts);
  return t.Cast(means, type);
}

template <typename Op>
ValueId Scattered(Translation& t, Op op, ValueId src, ValueId indices, ValueId updates) {
  const size_t reduction = ChoiceOf(t, "reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (reduction == 5) return ScatteredMean(t, op, src, indices, updates);
  const DataType type = t.Info(src).dtype;
  op.update = std::array{Update::kReplace, Update::kAdd, Update::kMultiply, Update::kMin,
                         Update::kMax}[reduction];
  op.unique = op.update == Update::kReplace;  // ONNX allows repeated indices only with a reduction.
  if (type == kBool && op.update != Update::kReplace) {  // A sum is an or, and a product an and.
    op.update =
        op.update == Update::kAdd || op.update == Update::kMax ? Update::kMax : Update::kMin;
    src = t.Cast(src, kU8);
    updates = t.Cast(updates, kU8);
  }
  return t.Cast(t.Apply(op, {{"src", src}, {"indices", indices}, {"updates", updates}}), type);
}

void TranslateScatterElements(Translation& t) {
  const int64_t axis = t.Integer("axis", 0);
  t.SetOutput(0, Scattered(t, ScatterElements{axis}, t.Input(0), Indices(t, axis), t.Input(2)));
}

void TranslateScatterNd(Translation& t) {
  const ValueId src = t.Input(0);
  if (!HasEmptyTuples(t))
    return t.SetOutput(0, Scattered(t, ScatterNd(), src, IndexTuples(t, 0), t.Input(2)));
  // The tensor becomes the one row that every update names.
  const TensorInfo info = t.Info(src);
  Dims shape = t.Info(t.Input(1)).shape;
  shape.pop_back();
  const int64_t count = SaturatingProduct(shape);
  shape.insert(shape.end(), info.shape.begin(), info.shape.end());
  RequireShape(t, 2, shape);
  const ValueId row =
      Scattered(t, ScatterNd(), t.Reshaped(src, {1, info.elements()}),
                Iota(t, kS64, {count, 1}, 0, 0), t.Reshaped(t.Input(2), {count, info.elements()}));
  t.SetOutput(0, t.Reshaped(row, info.shape));
}

Dims Along(int axis, int rank, int64_t length) {
  Dims shape(rank, 1);
  shape[axis] = length;
  return shape;
}

void TranslateOneHot(Translation& t) {
  const ValueId given = t.Cast(t.Input(0), kS64);
  Dims shape = t.Info(given).shape;
  const int rank = t.Info(given).rank() + 1;
  const int axis = t.Axis(t.Integer("axis", -1), rank);
  const std::vector<double> depths = t.InputNumbers(1);
  if (depths.size() != 1 || !(depths[0] >= 1 && depths[0] < kDimensionLimit)) {
    return t.Fail(InvalidArgument("depth must be one number from 1 to ", kDimensionLimit - 1));
  }
  const double depth = std::trunc(depths[0]);
  shape.insert(shape.begin() + axis, 1);
  const ValueId indices = t.Reshaped(given, shape);
  const auto matches = [&](double first) {
    return Equals(t, indices,
                  Iota(t, kS64, Along(axis, rank, static_cast<int64_t>(depth)), first, 1));
  };
  // From opset 11 on, a negative index counts from the end.
  const ValueId hot = t.opset() < 11 ? matches(0) : t.Combine(kOr, matches(0), matches(-depth));
  const ValueId values = t.Reshaped(t.Input(2), {2});
  t.SetOutput(0, Selected(t, hot, Sliced(t, values, 0, 1, 2), Sliced(t, values, 0, 0, 1)));
}

void TranslateReverseSequence(Translation& t) {
  const ValueId src = t.Input(0);
  const TensorInfo info = t.Info(src);
  const int batch = t.Axis(t.Integer("batch_axis", 1), info.rank());
  const int time = t.Axis(t.Integer("time_axis", 0), info.rank());
  if (batch == time) t.Fail(InvalidArgument("batch_axis and time_axis must differ"));
  if (!t.ok()) return;
  const ValueId lengths = t.Reshaped(t.Input(1), Along(batch, info.rank(), info.dim(batch)));
  const Dims steps = Along(time, info.rank(), info.dim(time));
  const ValueId forwards = Iota(t, kS64, steps, 0, 1);
  const ValueId backwards = t.Combine(kSubtract, lengths, Iota(t, kS64, steps, 1, 1));
  const auto less = [&](ValueId a, ValueId b) {
    return t.Apply(Relation{Relation::Function::kLess}, {{"a", a}, {"b", b}});
  };
  // A length that is negative, like one that is too long, gives an index that the gather reports.
  const ValueId reversed =
      t.Combine(kOr, less(forwards, lengths), less(lengths, t.Scalar(kS64, 0)));
  const ValueId indices = Selected(t, reversed, backwards, forwards);
  t.SetOutput(0, t.Apply(GatherElements{time, OutOfRange::kStrict},
                         {{"src", src}, {"indices", t.Expanded(indices, info.shape)}}));
}

// Updates a KV cache: writes consecutive positions into each sample.
void TranslateTensorScatter(Translation& t) {
  const bool circular = ChoiceOf(t, "mode", {"linear", "circular"}) == 1;
  const ValueId cache = t.Input(0);
  const TensorInfo info = t.Info(cache);
  const int axis = t.Axis(t.Integer("axis", -2), info.rank());
  Require(t, axis > 0, "axis 0 is the batch, and cannot be the sequence");
  if (!RequireRank(t, 1, info.rank(), info.rank())) return;
  Dims update = info.shape;
  update[axis] = t.Info(t.Input(1)).dim(axis);
  RequireShape(t, 1, update);
  Require(t, update[axis] <= info.dim(axis), "the update has ", update[axis],
          " positions, but the cache only ", info.dim(axis));
  ValueId positions = Iota(t, kS64, Along(axis, info.rank(), update[axis]), 0, 1);
  if (t.HasInput(2) && RequireShape(t, 2, {info.dim(0)})) {
    const ValueId starts = t.Reshaped(TypedInput(t, 2, {kS64}), Along(0, info.rank(), info.dim(0)));
    positions = t.Combine(kAdd, starts, positions);
  }
  if (circular)
    positions = t.Combine(kModulo, positions, t.Scalar(kS64, static_cast<double>(info.dim(axis))));
  const ValueId indices = t.Expanded(positions, update);
  t.SetOutput(
      0, t.Apply(ScatterElements{.axis = axis, .unique = true, .out_of_range = OutOfRange::kStrict},
                 {{"src", cache}, {"indices", indices}, {"updates", t.Input(1)}}));
}

}  // namespace

void AddIndexingTranslators(Translators& all) {
  all["Gather"] = {TranslateGather};
  all["GatherElements"] = {TranslateGatherElements};
  all["GatherND"] = {TranslateGatherNd};
  all["Scatter"] = all["ScatterElements"] = {TranslateScatterElements};
  all["ScatterND"] = {TranslateScatterNd};
  all["TensorScatter"] = {TranslateTensorScatter};
  all["OneHot"] = {TranslateOneHot, {1}};
  all["ReverseSequence"] = {TranslateReverseSequence};
}

}  // namespace tessera::graph::onnx

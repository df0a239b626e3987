// ONNX's operators whose output size depends on data. Each computes a result that is padded to the
// largest size it could have, and a count. All end in stream compaction: a running sum and a
// scatter.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/math.h"
#include "core/ops/detection.h"
#include "core/ops/indexing.h"
#include "core/ops/movement.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum Binary::Function;
using enum DataType;

int64_t LengthOf(Translation& t, ValueId list) { return t.Info(list).elements(); }
ValueId AsList(Translation& t, ValueId value) { return t.Reshaped(value, {LengthOf(t, value)}); }
ValueId Whole(Translation& t, int64_t value, DataType type = kS32) {
  return t.Scalar(type, static_cast<double>(value));
}
ValueId Differ(Translation& t, ValueId a, ValueId b) {
  return t.Apply(Relation{Relation::Function::kNotEqual}, {{"a", a}, {"b", b}});
}
ValueId Picked(Translation& t, ValueId src, ValueId indices, int64_t axis = 0) {
  return t.Apply(Gather{axis, OutOfRange::kSkip}, {{"src", src}, {"indices", indices}});
}
// `list`, with `values` at their `targets`. Those differ, or else lie outside it.
ValueId Placed(Translation& t, ValueId list, ValueId targets, ValueId values) {
  return t.Apply(ScatterElements{.unique = true, .out_of_range = OutOfRange::kSkip},
                 {{"src", list}, {"indices", targets}, {"updates", values}});
}

// Of the true elements of a list of bools, which is not empty. All numbers are s32.
class Compaction {
 public:
  Compaction(Translation& t, ValueId kept) : t_(t), length_(LengthOf(t, kept)) {
    const ValueId sums = t.Apply(CumulativeSum(), {{"src", t.Cast(kept, kS32)}});
    count_ = Sliced(t, sums, 0, length_ - 1, length_);
    ranks_ = t.Combine(kSubtract, sums, Whole(t, 1));
    targets_ = Selected(t, kept, ranks_, Whole(t, std::numeric_limits<int32_t>::max()));
  }

  ValueId count() const { return count_; }
  // For each element, the place among the true ones of the last true one up to it.
  ValueId ranks() const { return ranks_; }
  // The values of the true elements, over the start of `padding`.
  ValueId Of(ValueId values, ValueId padding) const {
    return Placed(t_, padding, targets_, values);
  }
  ValueId Positions() const {
    const ValueId all = Iota(t_, kS32, {length_}, 0, 1);
    return Of(all, all);
  }

 private:
  Translation& t_;
  int64_t length_;
  ValueId count_ = {};
  ValueId ranks_ = {};
  ValueId targets_ = {};
};

ValueId NoIndices(Translation& t, const Dims& shape) { return t.Constant(HostTensor(kS64, shape)); }

// The coordinates in `shape` of row-major positions, as [rank, positions].
ValueId Unravelled(Translation& t, ValueId positions, const Dims& shape) {
  const auto column = [&](const Dims& values) {
    return t.Constant(HostTensor(kS32, {std::ssize(values), 1},
                                 std::vector<double>(values.begin(), values.end())));
  };
  const ValueId steps = t.Combine(kDivide, positions, column(TensorInfo(kS32, shape).strides));
  return t.Combine(kFmod, steps, column(shape));
}

void TranslateNonZero(Translation& t) {
  const TensorInfo info = t.Info(t.Input(0));
  if (!t.ok()) return;
  if (info.elements() == 0) return t.SetOutput(0, NoIndices(t, {info.rank(), 0}));
  const Compaction found(t, AsList(t, t.Cast(t.Input(0), kBool)));
  const ValueId coordinates = info.rank() == 0
                                  ? NoIndices(t, {0, 1})
                                  : t.Cast(Unravelled(t, found.Positions(), info.shape), kS64);
  t.SetCountedOutput(0, coordinates, 1, found.count());
}

// Input 0 and its axis. Without an axis, it is flattened.
std::pair<ValueId, int> SlicesOfInput(Translation& t) {
  if (!t.HasAttribute("axis")) return {AsList(t, t.Input(0)), 0};
  const ValueId src = t.Input(0);
  return {src, t.Axis(t.Integer("axis"), t.Info(src).rank())};
}

void TranslateCompress(Translation& t) {
  const auto [src, axis] = SlicesOfInput(t);
  const ValueId condition = TypedInput(t, 1, {kBool});
  if (!RequireRank(t, 1, 1, 1)) return;
  const int64_t length = std::min(t.Info(src).dim(axis), LengthOf(t, condition));
  if (length == 0) return t.SetOutput(0, Sliced(t, src, axis, 0, 0));
  const Compaction kept(t, Sliced(t, condition, 0, 0, length));
  t.SetCountedOutput(0, Picked(t, src, kept.Positions(), axis), axis, kept.count());
}

// The runs of equal keys in a stable sort of a list. All NaNs are equal.
struct EqualRuns {
  ValueId order;    // The keys' positions, sorted.
  ValueId starts;   // In that order, whether each starts a run.
  Compaction runs;  // Of `starts`.
  ValueId run_of;   // For each key.
};

EqualRuns SortedIntoRuns(Translation& t, ValueId keys) {
  const int64_t length = LengthOf(t, keys);
  const DataType type = t.Info(keys).dtype;
  if (!IsFloat(type) && type != kS64) keys = t.Cast(keys, type == kU32 ? kS64 : kS32);
  const ValueIds sort =
      t.Add(TopK{.k = length, .least = true}, {{"src", keys}}, {{"indices", OfType(kS32)}});
  const ValueId order = sort.at("indices");
  const ValueId before = Sliced(t, sort.at("dst"), 0, 0, length - 1);
  ValueId changes = Differ(t, before, Sliced(t, sort.at("dst"), 0, 1, length));
  if (IsFloat(type)) changes = t.Combine(kAnd, changes, Equals(t, before, before));
  const ValueId starts = t.Concatenated({t.Reshaped(Whole(t, 1, kBool), {1}), changes}, 0);
  const Compaction runs(t, starts);
  return {order, starts, runs, Placed(t, order, order, runs.ranks())};
}

// A key for each row of a matrix, in the rows' lexicographic order. As in prefix doubling, each
// round ranks the elements and joins neighbours, so all rounds together cost two sorts.
ValueId RowKeys(Translation& t, ValueId matrix, int64_t rows, int64_t columns) {
  if (columns == 0) return Iota(t, kS32, {rows}, 0, 0);
  while (columns > 1 && t.ok()) {
    const ValueId bound = Whole(t, rows * columns, kS64);
    ValueId ranks = t.Reshaped(SortedIntoRuns(t, AsList(t, matrix)).run_of, {rows, columns});
    if (columns % 2 != 0) ranks = t.Apply(Pad{.before = {0, 0}, .after = {0, 1}}, {{"src", ranks}});
    columns = CeilDiv(columns, 2);
    const ValueId pairs = t.Reshaped(t.Cast(ranks, kS64), {rows * columns, 2});
    matrix = t.Combine(kAdd, t.Combine(kMultiply, Sliced(t, pairs, 1, 0, 1), bound),
                       Sliced(t, pairs, 1, 1, 2));
  }
  return AsList(t, matrix);
}

void TranslateUnique(Translation& t) {
  const bool sorted = t.Integer("sorted", 1) != 0;
  const auto [src, axis] = SlicesOfInput(t);
  if (!t.ok()) return;
  const TensorInfo info = t.Info(src);
  const int64_t length = info.dim(axis);
  if (length == 0) {
    for (const size_t i : {0, 1, 2, 3}) t.SetOutput(i, i == 0 ? src : NoIndices(t, {0}));
    return;
  }
  Dims axes = AxesBetween(0, info.rank());
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const EqualRuns equal =
      SortedIntoRuns(t, RowKeys(t, t.Permuted(src, axes), length, info.elements() / length));

  ValueId firsts = equal.runs.Of(equal.order, equal.order);
  ValueId inverse = equal.run_of;
  const ValueId bounds = equal.runs.Of(Iota(t, kS32, {length}, 0, 1),
                                       Iota(t, kS32, {length + 1}, static_cast<double>(length), 0));
  ValueId counts =
      t.Combine(kSubtract, Sliced(t, bounds, 0, 1, length + 1), Sliced(t, bounds, 0, 0, length));
  if (!sorted) {
    const Compaction as_met(t, Placed(t, equal.starts, equal.order, equal.starts));
    inverse = Picked(t, as_met.ranks(), Picked(t, firsts, equal.run_of));
    firsts = as_met.Positions();
    counts = Picked(t, counts, Picked(t, equal.run_of, firsts));
  }
  t.SetCountedOutput(0, Picked(t, src, firsts, axis), axis, equal.runs.count());
  t.SetCountedOutput(1, t.Cast(firsts, kS64), 0, equal.runs.count());
  t.SetOutput(2, t.Cast(inverse, kS64));
  t.SetCountedOutput(3, t.Cast(counts, kS64), 0, equal.runs.count());
}

double OptionalNumber(Translation& t, size_t index, double fallback) {
  const std::vector<double> values = t.InputNumbers(index);
  Require(t, values.size() <= 1, "input ", index, " must be one number");
  return values.empty() ? fallback : values[0];
}

void TranslateNonMaxSuppression(Translation& t) {
  const int64_t format = t.Integer("center_point_box", 0);
  Require(t, format == 0 || format == 1, "center_point_box must be 0 or 1");
  const ValueId boxes = FloatInput(t, 0);
  ValueId scores = FloatInput(t, 1);
  if (!RequireRank(t, 1, 3, 3)) return;
  Dims shape = t.Info(scores).shape;
  RequireShape(t, 0, {shape[0], shape[2], 4});
  const double most = OptionalNumber(t, 2, 0);
  NonMaxSuppression op = {.iou_threshold = static_cast<float>(OptionalNumber(t, 3, 0)),
                          .centres = format == 1};
  op.score_threshold = static_cast<float>(OptionalNumber(t, 4, op.score_threshold));
  Require(t, op.iou_threshold >= 0 && op.iou_threshold <= 1, "iou_threshold must be from 0 to 1");
  if (!t.ok()) return;
  op.max_boxes = shape[2] =
      most > 0 ? static_cast<int64_t>(std::min(most, static_cast<double>(shape[2]))) : 0;
  if (SaturatingProduct(shape) == 0) return t.SetOutput(0, NoIndices(t, {0, 3}));
  if (!t.HasInput(4)) {  // Then even a score of -infinity counts.
    scores =
        t.Combine(kMax, t.Cast(scores, kF32), t.Scalar(kF32, std::numeric_limits<float>::lowest()));
  }

  const ValueId picks =
      AsList(t, t.Apply(op, {{"boxes", boxes}, {"scores", scores}}, OfType(kS32)));
  const Compaction found(t, Differ(t, picks, Whole(t, -1)));
  const ValueId positions = found.Positions();
  const ValueId lists = Sliced(t, Unravelled(t, positions, shape), 0, 0, 2);
  const ValueId picked = t.Reshaped(Picked(t, picks, positions), {1, LengthOf(t, picks)});
  const ValueId triples = t.Permuted(t.Concatenated({lists, picked}, 0), {1, 0});
  t.SetCountedOutput(0, t.Cast(triples, kS64), 0, found.count());
}

void TranslateTrim(Translation& t) {
  const ValueId padded = t.Input(0);
  const Dims count = t.InputIntegers(1);
  const Dims along = t.InputIntegers(2);
  if (along.empty()) return t.SetOutput(0, padded);
  const int axis = t.Axis(along[0], t.Info(padded).rank());
  if (!Require(t, count.size() == 1, "a length must be one integer")) return;
  const int64_t most = t.Info(padded).dim(axis);
  Require(t, count[0] >= 0 && count[0] <= most, "a length is ", count[0],
          ", but must be from 0 to ", most);
  t.SetOutput(0, count[0] == most ? padded : Sliced(t, padded, axis, 0, count[0]));
}

}  // namespace

void AddCompactionTranslators(Translators& all) {
  all["NonZero"] = {.translate = TranslateNonZero, .counted = true};
  all["Compress"] = {.translate = TranslateCompress, .counted = true};
  all["Unique"] = {.translate = TranslateUnique, .counted = true};
  all["NonMaxSuppression"] = {
      .translate = TranslateNonMaxSuppression, .static_inputs = {2, 3, 4}, .counted = true};
  all[kTrimOperator] = {TranslateTrim, {1, 2}};
}

}  // namespace tessera::graph::onnx

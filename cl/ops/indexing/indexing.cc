#include "cl/ops/indexing/indexing.h"

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "cl/kernels/functions.h"
#include "cl/kernels/generators/copy.h"
#include "cl/kernels/generators/grid.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

// Past this many terms, a sum in f32 is compensated.
constexpr int64_t kLongestPlainSum = 1024;

// Each element of `dense` is paired with one of `table`. The three views have dense's axes. After
// those, `indices` has an axis of tuples, and `table` has the axes that a tuple names.
struct Indexed {
  TensorView dense;
  TensorView indices;
  TensorView table;
  int first_axis = 0;  // Of src, that a tuple names.
  int32_t zero = 0;    // What a gather gives for a tuple that is out of range.
};

// `table` with `count` axes from `first` moved to its end, and `picks` broadcast in their place.
TensorView PickedFrom(TensorView table, int first, int64_t count, const Dims& picks) {
  for (int i = 0; i < count; ++i) table = WithAxisLast(table, first);
  for (const int64_t size : picks) table = WithAxisInserted(table, first++, size);
  return table;
}

// Pads the axes before the tuples with ones, to `rank`.
TensorView TuplesAfter(TensorView indices, int rank) {
  while (indices.info.rank() <= rank) indices = WithAxisInserted(indices, indices.info.rank() - 1);
  return indices;
}

Indexed BySlices(const TensorView& dense, TensorView indices, const TensorView& table, int axis) {
  const TensorView picked = PickedFrom(table, axis, 1, indices.info.shape);
  indices = WithAxisInserted(indices, indices.info.rank());
  for (int i = 0; i < axis; ++i) indices = WithAxisInserted(indices, 0);
  return {dense, TuplesAfter(indices, dense.info.rank()), picked, axis};
}

Indexed ByElements(const TensorView& dense, const TensorView& indices, const TensorView& table,
                   int64_t axis) {
  const int along = AxisIndex(axis, table.info.rank());
  return {dense, WithAxisInserted(indices, indices.info.rank()),
          PickedFrom(table, along, 1, {indices.info.dim(along)}), along};
}

Indexed ByTuples(const TensorView& dense, const TensorView& indices, const TensorView& table,
                 int64_t batch_axes) {
  const Dims& shape = indices.info.shape;
  return {dense, TuplesAfter(indices, dense.info.rank()),
          PickedFrom(table, static_cast<int>(batch_axes), shape.back(),
                     {shape.begin() + batch_axes, shape.end() - 1}),
          static_cast<int>(batch_axes)};
}

// Gives the views the axes `walked` in place of dense's.
Indexed Rearranged(const Indexed& indexed, const Axes& walked) {
  const Views old = {indexed.dense, indexed.indices, indexed.table};
  Views views = WithAxes(old, walked);
  for (size_t i = 1; i < views.size(); ++i) {
    for (int axis = indexed.dense.info.rank(); axis < old[i].info.rank(); ++axis) {
      views[i].info.shape.push_back(old[i].info.dim(axis));
      views[i].info.strides.push_back(old[i].info.stride(axis));
    }
  }
  return {views[0], views[1], views[2], indexed.first_axis, indexed.zero};
}

// Calls `move` with dense's address and the table's coordinates of each run whose indices are in
// range. A gather's other runs are zeros. With `in_order`, a work-item takes all the runs that
// could collide on one element of the table.
using Move = std::function<void(GridKernel&, const VectorAccess& dense, const writer::Address&,
                                const VectorAccess& table, const Coordinates&)>;

void AddIndexed(RecipeWriter& r, const std::string& name, Indexed indexed, bool writes_table,
                bool in_order, OutOfRange out_of_range, int width, const Move& move) {
  Axes parallel;
  Axes serial;
  for (const Axis& axis : AxesOf({indexed.dense, indexed.indices, indexed.table})) {
    (in_order && axis.strides[2] == 0 ? serial : parallel).push_back(axis);
  }
  parallel = Merged(InMemoryOrder(parallel, 0), 3);
  if (in_order) serial = Merged(serial, 3);
  indexed = Rearranged(indexed, Joined(parallel, serial));
  const auto last = static_cast<int>(parallel.size()) - 1;
  const VectorShape run =
      VectorShape::Along(indexed.dense.info, last, parallel.back().strides[1] == 0 ? width : 1);

  GridKernel w(r, name, SizesOf(parallel), run);
  const VectorAccess dense =
      w.Output("dense", indexed.dense, writes_table ? Access::kRead : Access::kWrite);
  const VectorAccess table =
      w.Output("table", indexed.table, writes_table ? Access::kReadWrite : Access::kRead);
  const VectorAccess indices = w.Elements("indices", indexed.indices);
  const auto visit = [&](const Coordinates& at) {
    const auto rank = static_cast<int>(at.size());
    Coordinates place = at;
    std::vector<Tile> tuple;
    Tile inside = true;
    const auto is_inside = [&](int i) {
      return Cast(place[rank + i], kU32) < Cast(table.Dim(rank + i), kU32);
    };
    for (int i = 0; i < indexed.indices.info.dim(-1); ++i) {
      const Tile index = w.Let(
          "index",
          SaturateCast(indices.Load(indices.AddressOf(at) + indices.Distance(rank, i)), kS32));
      place.push_back(
          out_of_range == OutOfRange::kStrict
              ? index
              : w.Let("position", Select(index < 0, index + table.Dim(rank + i), index)));
      tuple.push_back(index);
      inside = inside && is_inside(i);
    }
    w.If(
        inside, [&] { move(w, dense, dense.AddressOf(at), table, place); },
        [&] {
          if (!writes_table)
            dense.Set(at, Cast(w.IntScalar("zero", indexed.zero), dense.info().dtype));
          for (int i = 0; i < std::ssize(tuple) && out_of_range != OutOfRange::kSkip; ++i) {
            w.RaiseIf(tuple.size() == 1 ? Tile(true) : !is_inside(i),
                      absl::StrCat("index $0 is out of range for axis ", indexed.first_axis + i,
                                   " of src, whose size is ", table.info().dim(rank + i)),
                      tuple[i]);
          }
        });
  };
  if (in_order) {
    w.For("update", {.end = w.IntScalar("updates", CountOf(serial)), .unroll = 1},
          [&](const Tile& update) {
            Coordinates at = w.at();
            for (const Tile& coordinate : Decompose(w, "update_extent", update, SizesOf(serial)))
              at.push_back(coordinate);
            visit(at);
          });
  } else {
    visit(w.at());
  }
  w.End();
}

// `describe` takes the operator, and then the dense tensor, the indices and the table.
template <typename Op, typename Describe>
Implementation Gathering(Describe describe) {
  return ImplementWithWidth([=](RecipeWriter& r, const Problem& problem, int width) {
    Indexed indexed = describe(*problem.op().As<Op>(), AsBits(SlotOf(problem, "dst")),
                               SlotOf(problem, "indices"), AsBits(SlotOf(problem, "src")));
    indexed.zero = problem.tensor("dst").quantization.zero_point;
    AddIndexed(r, "gather", indexed, /*writes_table=*/false, /*in_order=*/false,
               problem.op().As<Op>()->out_of_range, width,
               [](GridKernel&, const VectorAccess& dense, const writer::Address& to,
                  const VectorAccess& table,
                  const Coordinates& from) { dense.Store(to, table.Get(from)); });
  });
}

Binary::Function FunctionOf(Update update) {
  using enum Binary::Function;
  return std::array{kAdd, kSubtract, kMultiply, kMin, kMax}[static_cast<size_t>(update) - 1];
}

// The most updates that can collide on one element.
int64_t MostMeeting(const Indexed& indexed) {
  Axes meeting = AxesOf({indexed.dense, indexed.indices, indexed.table});
  std::erase_if(meeting, [](const Axis& axis) { return axis.strides[2] != 0; });
  return CountOf(meeting);
}

// Between an element's updates, its running value waits in scratch memory that is laid out as dst
// is, wherever dst's own type would lose too much of it.
class RunningValues {
 public:
  RunningValues(RecipeWriter& r, const TensorInfo& dst, Update update, int64_t most_meeting)
      : update_(update) {
    if (!IsFloat(dst.dtype) || update == Update::kReplace || update >= Update::kMin) return;
    const Dims span = {dst.span() - dst.offset};
    if (dst.dtype != kF32 && most_meeting > 1) high_ = r.Scratch("high", kF32, span).source;
    if (update != Update::kMultiply && most_meeting > kLongestPlainSum)
      low_ = r.Scratch("low", kF32, span).source;
  }

  bool needs_start() const { return !high_.empty() || !low_.empty(); }

  // Work-items that collide here store the same values.
  void Start(GridKernel& w, const VectorAccess& table, const Coordinates& at) const {
    if (!high_.empty()) Beside(w, table, high_).Set(at, table.Get(at));
    if (!low_.empty()) Beside(w, table, low_).Set(at, 0.0);
  }

  void Meet(GridKernel& w, const VectorAccess& table, const Coordinates& at,
            const Tile& update) const {
    if (update_ == Update::kReplace) return table.Set(at, update);
    const VectorAccess high = high_.empty() ? table : Beside(w, table, high_);
    const Tile old = high.Get(at);
    Tile next = w.Let("next", Apply(w, Binary{FunctionOf(update_)}, old, update));
    if (!low_.empty()) {
      // A compensated sum: the exact rounding error of each addition is added to `low`. After an
      // infinity that is NaN.
      const VectorAccess low = Beside(w, table, low_);
      const Tile term = update_ == Update::kAdd ? update : -update;
      const Tile taken = w.Let("taken", next - old);
      const Tile lost = w.Let("lost", (old - (next - taken)) + (term - taken) + low.Get(at));
      const Tile mended = w.Let("mended", Select(IsNan(lost), next, next + lost));
      low.Set(at, lost - (mended - next));
      next = mended;
    }
    if (!high_.empty()) high.Set(at, next);
    table.Set(at, next);
  }

 private:
  static VectorAccess Beside(GridKernel& w, const VectorAccess& table, const std::string& name) {
    TensorView view = {name, {kF32, table.info().shape}};
    view.info.strides = table.info().strides;
    return w.Output(name, view, Access::kReadWrite);
  }

  Update update_;
  std::string high_;  // The value as f32. Empty if dst holds it.
  std::string low_;   // What f32 has rounded away from a sum. Empty if that is little.
};

template <typename Op, typename Describe>
Implementation Scattering(Describe describe) {
  return ImplementWithWidth([=](RecipeWriter& r, const Problem& problem, int width) {
    const Op& op = *problem.op().As<Op>();
    AddCopy(r, {SlotOf(problem, "src"), SlotOf(problem, "dst")}, CopySchedule::For(r.device()));
    // In place, both have the same strides, so that copy is never a transposition.
    r.recipe().in_place_inputs = {"src"};
    if (problem.tensor("updates").elements() == 0) return;
    const auto view = [&](const char* slot) {
      return op.update == Update::kReplace ? AsBits(SlotOf(problem, slot)) : SlotOf(problem, slot);
    };
    const Indexed indexed = describe(op, view("updates"), SlotOf(problem, "indices"), view("dst"));
    const RunningValues values(r, problem.tensor("dst"), op.update,
                               op.unique ? 1 : MostMeeting(indexed));
    if (values.needs_start()) {
      AddIndexed(
          r, "start_scatter", indexed, /*writes_table=*/true, /*in_order=*/false, OutOfRange::kSkip,
          width,
          [&](GridKernel& w, const VectorAccess&, const writer::Address&, const VectorAccess& table,
              const Coordinates& at) { values.Start(w, table, at); });
    }
    AddIndexed(r, "scatter", indexed, /*writes_table=*/true, !op.unique, op.out_of_range, width,
               [&](GridKernel& w, const VectorAccess& dense, const writer::Address& from,
                   const VectorAccess& table,
                   const Coordinates& at) { values.Meet(w, table, at, dense.Load(from)); });
  });
}

}  // namespace

Implementation ImplementationOf(const Gather& /*op*/) {
  return Gathering<Gather>([](const Gather& op, const TensorView& dense, const TensorView& indices,
                              const TensorView& table) {
    return BySlices(dense, indices, table, AxisIndex(op.axis, table.info.rank()));
  });
}

Implementation ImplementationOf(const GatherElements& /*op*/) {
  return Gathering<GatherElements>(
      [](const GatherElements& op, const auto&... views) { return ByElements(views..., op.axis); });
}

Implementation ImplementationOf(const GatherNd& /*op*/) {
  return Gathering<GatherNd>(
      [](const GatherNd& op, const auto&... views) { return ByTuples(views..., op.batch_axes); });
}

Implementation ImplementationOf(const ScatterElements& /*op*/) {
  return Scattering<ScatterElements>([](const ScatterElements& op, const auto&... views) {
    return ByElements(views..., op.axis);
  });
}

Implementation ImplementationOf(const ScatterNd& /*op*/) {
  return Scattering<ScatterNd>(
      [](const ScatterNd& /*op*/, const auto&... views) { return ByTuples(views..., 0); });
}

}  // namespace tessera

#include "cl/ops/indexing/scatter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "cl/kernels/functions.h"
#include "cl/kernels/generators/sort.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

// Past this many terms, a sum in f32 is compensated.
constexpr int64_t kLongestPlainSum = 1024;
// Past this many updates for each target, the latency of their loads sets the time.
constexpr int64_t kLongSegment = 64;

// The updates' axes, by what changes along them.
struct ScatterAxes {
  explicit ScatterAxes(const Indexed& indexed) {
    for (const Axis& axis : AxesOf({indexed.dense, indexed.indices, indexed.table}))
      (Collides(axis) ? colliding : axis.strides[1] == 0 ? slice : lines).push_back(axis);
    lines = Merged(InMemoryOrder(lines, 0), 3);
    colliding = Merged(colliding, 3);
    slice = Merged(InMemoryOrder(slice, 0), 3);
  }

  Dims KeysShape() const { return SizesOf(Joined(lines, {{CountOf(colliding)}})); }

  Axes lines;      // Each has indices and a part of the table of its own, and is sorted alone.
  Axes colliding;  // Only the indices tell these updates' targets apart.
  Axes slice;      // One tuple of indices moves all of these.
};

// How many targets the updates of a line can have.
int64_t TargetCount(const Indexed& indexed) {
  const Dims& shape = indexed.table.info.shape;
  return SaturatingProduct(Dims(shape.begin() + indexed.dense.info.rank(), shape.end()));
}

// A key is the row-major index of a target, or -1 if there is none.
DataType TargetKeyType(const Indexed& indexed) {
  return TargetCount(indexed) > INT32_MAX ? kS64 : kS32;
}

Tile Combined(GridKernel& w, Update update, const Tile& old, const Tile& given) {
  using enum Binary::Function;
  const std::array functions = {kAdd, kSubtract, kMultiply, kMin, kMax};
  return w.Let("next", Apply(w, Binary{functions[static_cast<size_t>(update) - 1]}, old, given));
}

// A compensated sum: the exact rounding error of each addition is kept in `low`. After an infinity
// that is NaN.
void AddCompensated(GridKernel& w, const Tile& sum, const Tile& low, const Tile& term) {
  const Tile next = w.Let("next", sum + term);
  const Tile taken = w.Let("taken", next - sum);
  const Tile lost = w.Let("lost", (sum - (next - taken)) + (term - taken) + low);
  sum.Assign(Select(IsNan(lost), next, next + lost));
  low.Assign(lost - (sum - next));
}

bool IsCompensated(DataType type, Update update, int64_t terms) {
  return IsFloat(type) && (update == Update::kAdd || update == Update::kSubtract) &&
         terms > kLongestPlainSum;
}

// The updates that an average target gets.
int64_t MeanSegment(const Indexed& indexed, const ScatterAxes& axes) {
  return CountOf(axes.colliding) / std::max<int64_t>(TargetCount(indexed), 1);
}

// For updates that are not sorted. Between them, an element's running value waits in scratch memory
// that is laid out as dst is, wherever dst's own type would lose too much of it.
class RunningValues {
 public:
  RunningValues(RecipeWriter& r, const TensorInfo& table, Update update, int64_t colliding)
      : update_(update) {
    if (!IsFloat(table.dtype) || update == Update::kReplace || update >= Update::kMin) return;
    const Dims span = {std::max<int64_t>(table.span() - table.offset, 0)};
    if (table.dtype != kF32 && colliding > 1) high_ = r.Scratch("high", kF32, span).source;
    if (IsCompensated(table.dtype, update, colliding)) low_ = r.Scratch("low", kF32, span).source;
  }

  bool needs_start() const { return !high_.empty() || !low_.empty(); }

  // Work-items that collide here store the same values.
  void Start(GridKernel& w, const VectorAccess& table, const Coordinates& at) const {
    if (!high_.empty()) Beside(w, table, high_).Set(at, table.Get(at));
    if (!low_.empty()) Beside(w, table, low_).Set(at, 0.0);
  }

  void Apply(GridKernel& w, const VectorAccess& table, const Coordinates& at,
             const Tile& given) const {
    if (update_ == Update::kReplace) return table.Set(at, given);
    const VectorAccess high = high_.empty() ? table : Beside(w, table, high_);
    const Tile value = w.Var("value", high.Get(at));
    if (low_.empty()) {
      value.Assign(Combined(w, update_, value, given));
    } else {
      const VectorAccess lows = Beside(w, table, low_);
      const Tile low = w.Var("low", lows.Get(at));
      AddCompensated(w, value, low, update_ == Update::kAdd ? given : -given);
      lows.Set(at, low);
    }
    if (!high_.empty()) high.Set(at, value);
    table.Set(at, value);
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

// How many offsets from 0 on are `in_segment`, which 0 is. It gallops, as most segments are short.
Tile SegmentLength(GridKernel& w, const std::function<Tile(const Tile&)>& in_segment) {
  const Tile length = w.Var("length", 1);
  w.For("doubling", {.end = 30, .unroll = 1}, [&](const Tile&) {
    w.If(!in_segment(2 * length - 1), [&] { w.Break(); });
    length *= 2;
  });
  const Tile step = w.Var("step", length);
  w.For("halving", {.end = 30, .unroll = 1}, [&](const Tile&) {
    step.Assign(step >> 1);
    w.If(step == 0, [&] { w.Break(); });
    length += Select(in_segment(length + step - 1), step, 0);
  });
  return length;
}

class SortedScatter {
 public:
  SortedScatter(const Scatter& scatter, const ScatterAxes& axes)
      : scatter_(scatter),
        axes_(axes),
        indexed_(
            Rearranged(scatter.indexed, Joined(Joined(axes.lines, axes.colliding), axes.slice))),
        count_(CountOf(axes.colliding)) {}

  TensorView AddTargetSort(RecipeWriter& r) const {
    const DataType type = TargetKeyType(indexed_);
    const ElementSource keys = [&](writer::LaunchWriter& w) {
      return [&, indices =
                     VectorAccess(w, "indices", indexed_.indices, Access::kRead)](Coordinates at) {
        at.resize(at.size() + axes_.slice.size(), 0);
        const IndexTuple tuple(w, indexed_, indices, UpdateAt(w, at, at[axes_.lines.size()]),
                               scatter_.out_of_range);
        tuple.RaiseIfOutside();
        Tile key = Tile::Integer(type, 0);
        const size_t first = tuple.place().size() - tuple.sizes().size();
        const Tile inside = w.Let("inside", tuple.Inside());
        for (size_t i = 0; i < tuple.sizes().size(); ++i) {
          key = key * Cast(tuple.sizes()[i], type) +
                Cast(Select(inside, tuple.place()[first + i], 0), type);
        }
        return Select(inside, key, -1);
      };
    };
    const Dims shape = axes_.KeysShape();
    return AddSort(r, shape, type, keys, count_, SortSchedule::For(r.device(), shape, count_));
  }

  // There is a work-item for each sorted update, and those at one end of a segment do its work.
  void AddSegments(RecipeWriter& r, const TensorView& sorted, int width) const {
    // The updates of a segment whose loads are in flight together.
    const int64_t mean = MeanSegment(scatter_.indexed, axes_);
    const int batch = mean > kLongSegment ? 16 : mean > 1 ? 4 : 1;

    const Dims shape = SizesOf(Joined(Joined(axes_.lines, {{count_}}), axes_.slice));
    const VectorShape run =
        VectorShape::Along(indexed_.dense.info, indexed_.dense.info.rank() - 1, width);
    GridKernel w(r, "scatter_segments", shape, {static_cast<int>(shape.size()) - 1, run.width});
    const VectorAccess updates(w, "updates", indexed_.dense, Access::kRead, run);
    const VectorAccess table(w, "table", indexed_.table, Access::kReadWrite, run);
    const VectorAccess indices = w.Elements("indices", indexed_.indices);
    const VectorAccess entries = SortEntries(w, "sorted", sorted);

    const Tile& own = w.at()[axes_.lines.size()];
    const auto entry_at = [&](const Tile& offset) {
      Coordinates at(w.at().begin(), w.at().begin() + std::ssize(axes_.lines));
      at.push_back(own + offset);
      return w.Let("entry", entries.Get(at));
    };
    const auto update_at = [&](const Tile& offset) {
      return UpdateAt(w, w.at(), w.Let("update", Cast(entry_at(offset).At(0, 1), kS32)));
    };
    const Tile key = entry_at(0).At(0, 0);
    const Tile left = w.Let("left", w.IntScalar("count", count_) - own);
    const auto in_segment = [&](const Tile& offset) {
      const Tile exists = w.Let("exists", offset >= -own && offset < left);
      return exists && entry_at(Select(exists, offset, 0)).At(0, 0) == key;
    };

    // Of updates that replace, only the last counts.
    const bool replaces = scatter_.update == Update::kReplace;
    w.If(key >= 0 && !in_segment(replaces ? 1 : -1), [&] {
      const Coordinates at = update_at(0);
      const Coordinates target =
          IndexTuple(w, indexed_, indices, at, scatter_.out_of_range).place();
      if (replaces) return table.Set(target, updates.Get(at));
      const Tile value = w.Var("value", table.Get(target));
      const bool compensated = IsCompensated(value.dtype(), scatter_.update, count_);
      const Tile low = compensated ? w.Var("low", Tile::Constant(kF32, 0, 1, run.width)) : Tile();
      const Tile length = SegmentLength(w, in_segment);
      w.For("member", {.end = length, .step = batch, .unroll = 1}, [&](const Tile& member) {
        const Tile rest = w.Let("rest", length - member);
        std::vector<Tile> given;
        given.reserve(batch);
        for (int i = 0; i < batch; ++i)
          given.push_back(w.Let("given", updates.Get(update_at(member + Min(i, rest - 1)))));
        for (int i = 0; i < batch; ++i) {
          w.If(i < rest, [&] {
            if (!compensated) return value.Assign(Combined(w, scatter_.update, value, given[i]));
            AddCompensated(w, value, low, scatter_.update == Update::kAdd ? given[i] : -given[i]);
          });
        }
      });
      table.Set(target, value);
    });
    w.End();
  }

 private:
  // `at` is [lines..., anything, slice...]. Returns the coordinates of the line's update `index`.
  Coordinates UpdateAt(writer::KernelWriter& w, Coordinates at, const Tile& index) const {
    const Coordinates parts = Decompose(w, "update_extent", index, SizesOf(axes_.colliding));
    at.insert(at.erase(at.begin() + std::ssize(axes_.lines)), parts.begin(), parts.end());
    return at;
  }

  const Scatter& scatter_;
  const ScatterAxes& axes_;
  Indexed indexed_;
  int64_t count_;
};

}  // namespace

ScatterSchedule ScatterSchedule::For(const DeviceInfo& device, const Indexed& indexed, int widest) {
  const TargetProfile& profile = ProfileOf(device);
  if (profile.serial_work_items) return {.width = widest, .serial = 1};
  const ScatterAxes axes(indexed);
  const int64_t mean = MeanSegment(indexed, axes);
  if (mean < 2) return {.width = widest};
  // Most work-items then start no segment, so a subgroup should hold one update's slice.
  const int64_t share = mean > kLongSegment ? 1 : CountOf(axes.slice) / profile.subgroup_width;
  return {.width =
              static_cast<int>(std::bit_floor<unsigned>(std::clamp<int64_t>(share, 1, widest)))};
}

void AddScatter(RecipeWriter& r, const Scatter& scatter, const ScatterSchedule& s) {
  const ScatterAxes axes(scatter.indexed);
  const int64_t colliding = scatter.unique ? 1 : CountOf(axes.colliding);
  if (colliding > 1 && s.serial == 0) {
    const SortedScatter sorted(scatter, axes);
    sorted.AddSegments(r, sorted.AddTargetSort(r), s.width);
    return;
  }
  const RunningValues values(r, scatter.indexed.table.info, scatter.update, colliding);
  if (values.needs_start()) {
    AddIndexed(
        r, "start_scatter", scatter.indexed, /*writes_table=*/true, /*in_turn=*/false,
        OutOfRange::kSkip, s.width,
        [&](GridKernel& w, const VectorAccess&, const writer::Address&, const VectorAccess& table,
            const Coordinates& at) { values.Start(w, table, at); });
  }
  AddIndexed(r, "scatter", scatter.indexed, /*writes_table=*/true,
             /*in_turn=*/!scatter.unique && s.serial != 0, scatter.out_of_range, s.width,
             [&](GridKernel& w, const VectorAccess& dense, const writer::Address& from,
                 const VectorAccess& table,
                 const Coordinates& at) { values.Apply(w, table, at, dense.Load(from)); });
}

}  // namespace tessera

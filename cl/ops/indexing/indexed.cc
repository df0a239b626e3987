#include "cl/ops/indexing/indexed.h"

#include <algorithm>

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

// The elements that a serial work-item takes along an axis, of which there are `lines`.
int64_t SerialSpan(const DeviceInfo& device, int64_t size, int64_t lines, bool in_turn) {
  // Narrower parts would share cache lines.
  constexpr int64_t kLeast = 16;
  const int64_t parts = in_turn ? CeilDiv(device.compute_units, lines) : CeilDiv(size, 4096);
  return RoundUp(CeilDiv(size, parts), kLeast);
}

}  // namespace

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

IndexTuple::IndexTuple(writer::KernelWriter& w, const Indexed& indexed, const VectorAccess& indices,
                       const Coordinates& at, OutOfRange out_of_range)
    : w_(w), indexed_(indexed), out_of_range_(out_of_range), place_(at) {
  const auto rank = static_cast<int>(at.size());
  for (int i = 0; i < indexed.indices.info.dim(-1); ++i) {
    const Tile index =
        w.Let("index",
              SaturateCast(indices.Load(indices.AddressOf(at) + indices.Distance(rank, i)), kS32));
    given_.push_back(index);
    sizes_.push_back(
        w.IntScalar(absl::StrCat("indexed_size", i), indexed.table.info.dim(rank + i)));
    place_.push_back(out_of_range == OutOfRange::kStrict
                         ? index
                         : w.Let("position", Select(index < 0, index + sizes_[i], index)));
  }
}

Tile IndexTuple::Inside(size_t i) const {
  return Cast(place_[place_.size() - given_.size() + i], kU32) < Cast(sizes_[i], kU32);
}

Tile IndexTuple::Inside() const {
  Tile inside = true;
  for (size_t i = 0; i < given_.size(); ++i) inside = inside && Inside(i);
  return inside;
}

void IndexTuple::RaiseIfOutside() const {
  if (out_of_range_ == OutOfRange::kSkip) return;
  for (int i = 0; i < std::ssize(given_); ++i) {
    w_.RaiseIf(!Inside(i),
               absl::StrCat("index $0 is out of range for axis ", indexed_.first_axis + i,
                            " of src, whose size is ",
                            indexed_.table.info.dim(indexed_.dense.info.rank() + i)),
               given_[i]);
  }
}

void AddIndexed(RecipeWriter& r, const std::string& name, Indexed indexed, const IndexedWalk& walk,
                const Move& move) {
  Axes parallel;
  Axes colliding;
  for (const Axis& axis : AxesOf({indexed.dense, indexed.indices, indexed.table}))
    (walk.in_turn && Collides(axis) ? colliding : parallel).push_back(axis);
  parallel = Merged(InMemoryOrder(parallel, 0), 3);
  if (walk.in_turn) colliding = Merged(colliding, 3);
  indexed = Rearranged(indexed, Joined(parallel, colliding));
  const auto last = static_cast<int>(parallel.size()) - 1;
  const Axis& inner = parallel.back();
  const bool shares_tuple = inner.strides[1] == 0;
  const VectorShape run = VectorShape::Along(indexed.dense.info, last, shares_tuple ? walk.width : 1);

  Dims shape = SizesOf(parallel);
  const bool loops = walk.serial && inner.size > run.width &&
                     (!walk.in_turn || inner.strides[0] < colliding.back().strides[0]);
  const int64_t span =
      loops ? SerialSpan(r.device(), inner.size, std::max<int64_t>(CountOf(parallel) / inner.size, 1), walk.in_turn) : 1;
  if (loops) shape.back() = CeilDiv(inner.size, span) * run.width;
  GridKernel w(r, name, shape, run);
  if (walk.serial) w.RequireLocalSize({1, 1, 1});
  const VectorAccess dense =
      w.Output("dense", indexed.dense, walk.writes_table ? Access::kRead : Access::kWrite);
  const VectorAccess table =
      w.Output("table", indexed.table, walk.writes_table ? Access::kReadWrite : Access::kRead);
  const VectorAccess indices = w.Elements("indices", indexed.indices);

  // Calls `body` with `at` moved to each of the work-item's runs.
  const auto each_run = [&](Coordinates at, const std::function<void(const Coordinates&)>& body) {
    if (!loops) return body(at);
    const Tile first = w.Let("first", w.at()[last] * w.IntScalar("span_runs", span / run.width));
    const Tile count = Min(w.IntScalar("span", span), w.IntScalar("inner", inner.size) - first);
    w.For("element", {first, w.Let("end", first + count), run.width}, [&](const Tile& element) {
      at[last] = element;
      body(at);
    });
  };
  const auto visit = [&](const Coordinates& at, bool whole_span) {
    const auto runs = [&](const std::function<void(const Coordinates&)>& body) {
      return whole_span ? each_run(at, body) : body(at);
    };
    const IndexTuple tuple(w, indexed, indices, at, walk.out_of_range);
    w.If(
        tuple.Inside(),
        [&] {
          runs([&](const Coordinates& own) {
            Coordinates place = tuple.place();
            place[last] = own[last];
            move(w, dense, dense.AddressOf(own), table, place);
          });
        },
        [&] {
          if (!walk.writes_table) {
            const Tile zero = Cast(w.IntScalar("zero", indexed.zero), dense.info().dtype);
            runs([&](const Coordinates& own) { dense.Set(own, zero); });
          }
          tuple.RaiseIfOutside();
        });
  };
  const auto visit_all = [&](const Coordinates& at) {
    if (shares_tuple) return visit(at, /*whole_span=*/true);
    each_run(at, [&](const Coordinates& own) { visit(own, /*whole_span=*/false); });
  };
  if (walk.in_turn) {
    w.For("update", {.end = w.IntScalar("updates", CountOf(colliding)), .unroll = 1},
          [&](const Tile& update) {
            Coordinates at = w.at();
            for (const Tile& coordinate : Decompose(w, "update_extent", update, SizesOf(colliding)))
              at.push_back(coordinate);
            visit_all(at);
          });
  } else {
    visit_all(w.at());
  }
  w.End();
}

}  // namespace tessera

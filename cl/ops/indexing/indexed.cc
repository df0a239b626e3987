#include "cl/ops/indexing/indexed.h"

namespace tessera {

using writer::Tile;
using enum DataType;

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

void AddIndexed(RecipeWriter& r, const std::string& name, Indexed indexed, bool writes_table,
                bool in_turn, OutOfRange out_of_range, int width, const Move& move) {
  Axes parallel;
  Axes serial;
  for (const Axis& axis : AxesOf({indexed.dense, indexed.indices, indexed.table}))
    (in_turn && Collides(axis) ? serial : parallel).push_back(axis);
  parallel = Merged(InMemoryOrder(parallel, 0), 3);
  if (in_turn) serial = Merged(serial, 3);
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
    const IndexTuple tuple(w, indexed, indices, at, out_of_range);
    w.If(
        tuple.Inside(), [&] { move(w, dense, dense.AddressOf(at), table, tuple.place()); },
        [&] {
          if (!writes_table)
            dense.Set(at, Cast(w.IntScalar("zero", indexed.zero), dense.info().dtype));
          tuple.RaiseIfOutside();
        });
  };
  if (in_turn) {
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

}  // namespace tessera

// The updates of each line are sorted by target. One work-item then applies the segment of each
// target, in the updates' own order.

#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

#include "cl/kernels/generators/sort.h"
#include "cl/ops/indexing/scatter_kernels.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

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

// A key is 1 more than its target, and so 0 if there is none.
TensorView AddTargetSort(RecipeWriter& r, const ScatterLayout& layout) {
  const DataType type = layout.targets() >= INT32_MAX ? kS64 : kS32;
  const ElementSource read = [&](writer::LaunchWriter& w) {
    return [&, indices = VectorAccess(w, "indices", layout.indexed.indices, Access::kRead)](
               Coordinates at) {
      const Tile index = at.back();
      at.resize(at.size() + layout.slice.size(), 0);
      const IndexTuple tuple(w, layout.indexed, indices, layout.UpdateAt(w, at, index),
                             layout.out_of_range);
      tuple.RaiseIfOutside();
      return layout.TargetOf(w, tuple, type) + 1;
    };
  };
  const SortKeys keys = {SizesOf(Joined(layout.lines, {{layout.updates()}})), type,
                         static_cast<int>(std::bit_width<uint64_t>(layout.targets())), read};
  return AddSort(r, keys, layout.updates(),
                 SortSchedule::For(r.device(), keys.shape, layout.updates(), keys.bits));
}

}  // namespace

// There is a work-item for each sorted update, and those at one end of a segment do its work.
void AddSortedScatter(RecipeWriter& r, const ScatterLayout& layout, int width) {
  const TensorView sorted = AddTargetSort(r, layout);
  // The updates of a segment whose loads are in flight together.
  const int batch = layout.mean_segment() > kLongSegment ? 16 : 4;

  const Dims shape = SizesOf(Joined(Joined(layout.lines, {{layout.updates()}}), layout.slice));
  const VectorShape run = layout.UpdateRun(width);
  GridKernel w(r, "scatter_segments", shape, {static_cast<int>(shape.size()) - 1, run.width});
  const VectorAccess updates(w, "updates", layout.indexed.dense, Access::kRead, run);
  const VectorAccess cells(w, "cells", layout.cells, Access::kReadWrite, layout.CellRun(width));
  const VectorAccess indices = w.Elements("indices", layout.indexed.indices);
  const VectorAccess entries = SortEntries(w, "sorted", sorted);

  const Tile& own = w.at()[layout.lines.size()];
  const auto entry_at = [&](const Tile& offset) {
    Coordinates at(w.at().begin(), w.at().begin() + std::ssize(layout.lines));
    at.push_back(own + offset);
    return w.Let("entry", entries.Get(at));
  };
  const auto update_at = [&](const Tile& offset) {
    return layout.UpdateAt(w, w.at(), w.Let("update", Cast(entry_at(offset).At(0, 1), kS32)));
  };
  const Tile key = entry_at(0).At(0, 0);
  const Tile left = w.Let("left", w.IntScalar("count", layout.updates()) - own);
  const auto in_segment = [&](const Tile& offset) {
    const Tile exists = w.Let("exists", offset >= -own && offset < left);
    return exists && entry_at(Select(exists, offset, 0)).At(0, 0) == key;
  };

  // Of updates that replace, only the last counts.
  const bool replaces = layout.update == Update::kReplace;
  w.If(key > 0 && !in_segment(replaces ? 1 : -1), [&] {
    const Coordinates at = update_at(0);
    const Coordinates cell =
        layout.CellOf(IndexTuple(w, layout.indexed, indices, at, layout.out_of_range));
    if (replaces) return cells.Set(cell, updates.Get(at));
    const auto running = RunningValue::From(w, cells.Get(cell), layout.update, layout.updates());
    const Tile length = SegmentLength(w, in_segment);
    w.For("member", {.end = length, .step = batch, .unroll = 1}, [&](const Tile& member) {
      const Tile rest = w.Let("rest", length - member);
      std::vector<Tile> given(batch);
      for (int i = 0; i < batch; ++i)
        given[i] = w.Let("given", updates.Get(update_at(member + Min(i, rest - 1))));
      for (int i = 0; i < batch; ++i) w.If(i < rest, [&] { running.Apply(w, given[i]); });
    });
    cells.Set(cell, running.value);
  });
  w.End();
}

}  // namespace tessera

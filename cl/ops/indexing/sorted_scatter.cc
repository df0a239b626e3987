// The updates of each line are sorted by target. One work-item then applies the segment of each
// target, in the updates' own order.
//
// One target may get most of the updates, as a hub of a graph does. So a long line is also cut into
// pieces, and a launch before combines each piece that lies wholly inside a segment.

#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "cl/kernels/generators/sort.h"
#include "cl/ops/indexing/scatter_kernels.h"
#include "cl/writer/divisor.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

constexpr int kPiece = 128;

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

// There is a work-item for each vector of the slice at every `spacing`-th sorted update. Offsets
// count from that update.
class SegmentKernel : public GridKernel {
 public:
  SegmentKernel(RecipeWriter& r, absl::string_view name, const ScatterLayout& layout,
                const TensorView& sorted, int width, int spacing)
      : GridKernel(r, name, ShapeOf(layout, spacing),
                   {static_cast<int>(layout.lines.size() + layout.slice.size()),
                    layout.UpdateRun(width).width}),
        layout_(layout),
        updates_(*this, "updates", layout.indexed.dense, Access::kRead, layout.UpdateRun(width)),
        entries_(SortEntries(*this, "sorted", sorted)),
        own_(Let("own", at()[layout.lines.size()] * spacing)),
        left_(Let("left", IntScalar("count", layout.updates()) - own_)),
        key_(EntryAt(0).At(0, 0)) {}

  static Dims ShapeOf(const ScatterLayout& layout, int spacing) {
    return SizesOf(Joined(Joined(layout.lines, {{layout.updates() / spacing}}), layout.slice));
  }

  const Tile& own() const { return own_; }
  Tile HasTarget() const { return key_ > 0; }
  Tile InSegment(const Tile& offset) {
    const Tile exists = Let("exists", offset >= -own_ && offset < left_);
    return exists && EntryAt(Select(exists, offset, 0)).At(0, 0) == key_;
  }
  Coordinates UpdateAt(const Tile& offset) {
    return layout_.UpdateAt(*this, at(), Let("update", Cast(EntryAt(offset).At(0, 1), kS32)));
  }
  Tile Given(const Tile& offset) { return updates_.Get(UpdateAt(offset)); }

  // Applies `count` values, of which `batch` are loaded together.
  void ApplyAll(const RunningValue& running, const Tile& count, int batch,
                const std::function<Tile(const Tile& index)>& load) {
    For("member", {.end = count, .step = batch, .unroll = 1}, [&](const Tile& member) {
      const Tile rest = Let("rest", count - member);
      std::vector<Tile> given(batch);
      for (int i = 0; i < batch; ++i)
        given[i] = Let("given", load(Let("index", member + Min(i, rest - 1))));
      for (int i = 0; i < batch; ++i) If(i < rest, [&] { running.Apply(*this, given[i]); });
    });
  }

 private:
  Tile EntryAt(const Tile& offset) {
    Coordinates place(at().begin(), at().begin() + std::ssize(layout_.lines));
    place.push_back(own_ + offset);
    return Let("entry", entries_.Get(place));
  }

  const ScatterLayout& layout_;
  VectorAccess updates_;
  VectorAccess entries_;
  Tile own_, left_, key_;
};

// A sum of floats leaves two terms for each piece: its value, and what that has rounded away.
int TermsOfPiece(const ScatterLayout& layout) {
  return IsFloatSum(layout.cells.info.dtype, layout.update) ? 2 : 1;
}

// Returns [lines..., pieces * terms, slice...]. A piece that holds its segment's first update is
// left out, since that one alone may be far greater than all partial sums.
TensorView AddPieces(RecipeWriter& r, const ScatterLayout& layout, const TensorView& sorted,
                     int width) {
  const size_t axis = layout.lines.size();
  Dims shape = SegmentKernel::ShapeOf(layout, kPiece);
  shape[axis] *= TermsOfPiece(layout);
  TensorView pieces = r.Scratch("pieces", writer::ValueType(layout.cells.info.dtype), shape);
  SegmentKernel w(r, "combine_pieces", layout, sorted, width, kPiece);
  const Tile follows = w.Let("follows", w.InSegment(-1));
  w.If(w.HasTarget() && follows && w.InSegment(kPiece - 1), [&] {
    const Update update = layout.update == Update::kSubtract ? Update::kAdd : layout.update;
    const auto running = RunningValue::From(w, w.Given(0), update, layout.updates());
    w.ApplyAll(running, kPiece - 1, 8, [&](const Tile& index) { return w.Given(index + 1); });
    const VectorAccess out = w.Output("pieces", pieces);
    Coordinates at = w.at();
    at[axis] = at[axis] * TermsOfPiece(layout);
    out.Set(at, running.value);
    if (!running.low) return;
    at[axis] = at[axis] + 1;
    out.Set(at, Select(IsNan(*running.low), 0.0, *running.low));
  });
  w.End();
  return pieces;
}

}  // namespace

// The work-items at one end of a segment do its work.
void AddSortedScatter(RecipeWriter& r, const ScatterLayout& layout, int width) {
  const TensorView sorted = AddTargetSort(r, layout);
  // Of updates that replace, only the last counts.
  const bool replaces = layout.update == Update::kReplace;
  std::optional<TensorView> pieces;
  if (!replaces && layout.update != Update::kMultiply && layout.updates() > 32 * int64_t{kPiece})
    pieces = AddPieces(r, layout, sorted, width);

  SegmentKernel w(r, "scatter_segments", layout, sorted, width, 1);
  const VectorAccess cells(w, "cells", layout.cells, Access::kReadWrite, layout.CellRun(width));
  const VectorAccess indices = w.Elements("indices", layout.indexed.indices);
  w.If(w.HasTarget() && !w.InSegment(replaces ? 1 : -1), [&] {
    const Coordinates cell =
        layout.CellOf(IndexTuple(w, layout.indexed, indices, w.UpdateAt(0), layout.out_of_range));
    if (replaces) return cells.Set(cell, w.Given(0));
    const auto running = RunningValue::From(w, cells.Get(cell), layout.update, layout.updates());
    const Tile length = SegmentLength(w, [&](const Tile& offset) { return w.InSegment(offset); });
    // The updates before the first piece, and the pieces.
    const Tile head = w.Let("head", kPiece - writer::Remainder(w.own(), kPiece));
    const Tile whole = pieces ? w.Let("whole", writer::Quotient(Max(length - head, 0), kPiece)) : 0;
    const int batch = layout.mean_segment() > kLongSegment ? 16 : 4;
    w.ApplyAll(running, w.Let("single", length - whole * kPiece), batch, [&](const Tile& index) {
      return w.Given(pieces ? index + Select(index < head, 0, whole * kPiece) : index);
    });
    if (pieces) {
      const VectorAccess in = w.Input("pieces", *pieces);
      const int terms = TermsOfPiece(layout);
      w.ApplyAll(running, whole * terms, 4, [&](const Tile& index) {
        Coordinates at = w.at();
        at[layout.lines.size()] = (writer::Quotient(w.own(), kPiece) + 1) * terms + index;
        return in.Get(at);
      });
    }
    cells.Set(cell, running.value);
  });
  w.End();
}

}  // namespace tessera

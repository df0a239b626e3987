// A work-group owns some rows, and keeps their cells in registers. It looks through the indices of
// their lines, and lists the updates that it finds in local memory, with a chain for each row. The
// chains are then put in order, and the owners apply them.
//
// The list has room for one update for each work-item. If a span of indices has more, the group
// tries again with a shorter span.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "cl/ops/indexing/scatter_kernels.h"
#include "cl/writer/atomics.h"
#include "cl/writer/divisor.h"

namespace tessera {
namespace {

using writer::Array;
using writer::KernelWriter;
using writer::Tile;
using enum DataType;

constexpr int kNoSlot = -1;

// Positions count the updates of all lines, and rows count from the work-group's first.
class OwnedKernel {
 public:
  OwnedKernel(RecipeWriter& r, const ScatterLayout& layout, const ScatterSchedule& s,
              const OwnedTiling& t)
      : layout_(layout),
        s_(s),
        t_(t),
        w_("scatter_owned", r.lowering()),
        thread_(KernelWriter::LocalId(0)),
        count_(Array::Local(w_, "count", kS32, 1)),
        positions_(Array::Local(w_, "positions", kS32, s.owners)),
        rows_(Array::Local(w_, "rows", kS32, s.owners)),
        links_(Array::Local(w_, "links", kS32, s.owners)),
        successors_(Array::Local(w_, "successors", kS32, s.owners)),
        heads_(Array::Local(w_, "heads", kS32, int64_t{s.owners} * s.cells)),
        firsts_(Array::Local(w_, "firsts", kS32, int64_t{s.owners} * s.cells)) {
    w_.RequireLocalSize({s.owners, 1, 1});
    w_.lowering().RequestResidentGroups(w_, 1);
    const Tile each = w_.IntScalar("group_rows", t.rows);
    first_row_ = w_.Let("first_row", KernelWriter::GroupId(0) * each);
    const Tile all = w_.IntScalar("all_rows", CountOf(layout.lines) * layout.targets());
    row_count_ = w_.Let("row_count", Min(each, all - first_row_));

    const VectorShape run = layout.CellRun(s.width);
    const Tile bits = w_.IntScalar("lane_bits", std::countr_zero<unsigned>(t.lanes));
    const Tile vector =
        w_.Let("vector", (KernelWriter::GroupId(1) << bits) + (thread_ & ((1 << bits) - 1)));
    const Tile last_vector = w_.IntScalar("last_vector", t.vectors - 1);
    slice_ = Decompose(w_, "slice_extent", w_.Let("element", Min(vector, last_vector) * run.width),
                       SizesOf(layout.slice));
    const VectorAccess initial(w_, "initial", layout.initial_cells, Access::kRead, run);
    for (int i = 0; i < s.cells; ++i) {
      const Tile row = w_.Let("row", (thread_ + i * s.owners) >> bits);
      const Tile real = w_.Let("real", row < row_count_ && vector <= last_vector);
      const auto running = RunningValue::From(
          w_, Tile::Constant(writer::ValueType(initial.info().dtype), 0, 1, run.width),
          layout.update, layout.updates());
      w_.If(real, [&] { running.value.Assign(initial.Get(CellAt(row))); });
      owned_.push_back({row, real, running});
    }

    ApplyAll();
    const VectorAccess cells(w_, "cells", layout.cells, Access::kWrite, run);
    for (const Owned& own : owned_)
      w_.If(own.real, [&] { cells.Set(CellAt(own.row), own.running.value); });
    r.Add(w_.FinishLaunch(Window::Of({t.down * s.owners, t.across})));
  }

 private:
  struct Owned {
    Tile row;
    Tile real;
    RunningValue running;
  };

  Coordinates CellAt(const Tile& row) {
    Dims shape = SizesOf(layout_.lines);
    shape.insert(shape.end(), layout_.target_shape.begin(), layout_.target_shape.end());
    Coordinates at = Decompose(w_, "row_extent", w_.Let("index", first_row_ + row), shape);
    at.insert(at.begin() + std::ssize(layout_.lines), slice_.begin(), slice_.end());
    return at;
  }

  // Returns the update's line, and the coordinates of the work-item's part of it.
  std::pair<Tile, Coordinates> UpdateAt(const Tile& position) {
    writer::Divisor::Result parts = {0, position};
    if (CountOf(layout_.lines) > 1)
      parts = writer::Divisor(w_, "line_updates", layout_.updates()).Divide(position);
    Coordinates at = Decompose(w_, "line_extent", parts.quotient, SizesOf(layout_.lines));
    at.emplace_back(0);
    at.insert(at.end(), slice_.begin(), slice_.end());
    return {parts.quotient, layout_.UpdateAt(w_, at, parts.remainder)};
  }

  void ApplyAll() {
    const writer::Divisor targets(w_, "line_targets", layout_.targets());
    const Tile updates = w_.IntScalar("updates_of_line", layout_.updates());
    const Tile start = w_.Var("start", targets.Divide(first_row_).quotient * updates);
    const Tile last_row = w_.Let("last_row", first_row_ + row_count_ - 1);
    const Tile end = w_.Let("end", (targets.Divide(last_row).quotient + 1) * updates);
    const Tile span = w_.Var("span", end - start);
    w_.For("attempt", {.end = INT32_MAX, .unroll = 1}, [&](const Tile&) {
      w_.If(thread_ == 0, [&] { count_.Store(0, 0); });
      for (int i = 0; i < s_.cells; ++i) {
        heads_.Store(thread_ + i * s_.owners, kNoSlot);
        firsts_.Store(thread_ + i * s_.owners, kNoSlot);
      }
      w_.Barrier();
      List(start, w_.Let("stop", start + span));
      w_.Barrier();
      const Tile found = w_.Let("found", count_.Load(0));
      const Tile fits = w_.Let("fits", found <= s_.owners);
      w_.If(fits && thread_ < found, [&] { Order(); });
      w_.Barrier();
      for (const Owned& own : owned_) w_.If(own.real, [&] { ApplyChain(own); });
      start += Select(fits, span, 0);
      const Tile next =
          Select(fits, span + Select(found <= s_.owners / 4, Min(span, end - start), 0),
                 Max(span / (found / s_.owners + 1), s_.owners));
      span.Assign(Min(next, end - start));
      w_.Barrier();
      w_.If(span == 0, [&] { w_.Break(); });
    });
  }

  void List(const Tile& start, const Tile& stop) {
    const VectorAccess indices(w_, "indices", layout_.indexed.indices, Access::kRead);
    // The indices whose loads are in flight together.
    const int batch = t_.scanned > 2 * int64_t{s_.owners} ? 6 : 1;
    w_.For("first", {start + thread_, stop, batch * s_.owners, 1}, [&](const Tile& first) {
      std::vector<IndexTuple> tuples;
      std::vector<Tile> lines;
      for (int i = 0; i < batch; ++i) {
        auto [line, at] = UpdateAt(w_.Let("position", Min(first + i * s_.owners, stop - 1)));
        std::fill(at.end() - std::ssize(slice_), at.end(), 0);
        tuples.emplace_back(w_, layout_.indexed, indices, at, layout_.out_of_range);
        lines.push_back(line);
      }
      for (int i = 0; i < batch; ++i) {
        tuples[i].RaiseIfOutside();
        const Tile target = layout_.TargetOf(w_, tuples[i], kS32);
        const Tile row =
            w_.Let("row", lines[i] * w_.IntScalar("targets_of_line", layout_.targets()) + target -
                              first_row_);
        const Tile position = first + i * s_.owners;
        w_.If(Cast(row, kU32) < Cast(row_count_, kU32) && target >= 0 && position < stop, [&] {
          const Tile slot = Atomically(writer::Atomic::kAdd, count_, 0, 1);
          w_.If(slot < s_.owners, [&] {
            positions_.Store(slot, position);
            rows_.Store(slot, row);
            links_.Store(slot, Atomically(writer::Atomic::kExchange, heads_, row, slot));
          });
        });
      }
    });
  }

  // Finds what follows the work-item's slot in its row, and whether anything comes before it.
  void Order() {
    const Tile row = rows_.Load(thread_);
    const Tile own = positions_.Load(thread_);
    const Tile slot = w_.Var("slot", heads_.Load(row));
    const Tile is_first = w_.Var("is_first", true);
    const Tile nearest = w_.Var("nearest", INT32_MAX);
    const Tile successor = w_.Var("successor", kNoSlot);
    w_.For("link", {.end = s_.owners, .unroll = 1}, [&](const Tile&) {
      const Tile other = positions_.Load(slot);
      is_first.Assign(is_first && other >= own);
      const Tile nearer = w_.Let("nearer", other > own && other < nearest);
      nearest.Assign(Select(nearer, other, nearest));
      successor.Assign(Select(nearer, slot, successor));
      slot.Assign(links_.Load(slot));
      w_.If(slot == kNoSlot, [&] { w_.Break(); });
    });
    successors_.Store(thread_, successor);
    w_.If(is_first, [&] { firsts_.Store(row, thread_); });
  }

  void ApplyChain(const Owned& own) {
    const VectorAccess updates(w_, "updates", layout_.indexed.dense, Access::kRead,
                               layout_.UpdateRun(s_.width));
    // The updates whose loads are in flight together.
    const int batch = std::clamp((s_.cells == 1 ? 32 : 16) / own.running.value.columns(), 2, 6);
    const Tile slot = w_.Var("slot", firsts_.Load(own.row));
    w_.For("link", {.end = s_.owners, .unroll = 1}, [&](const Tile&) {
      w_.If(slot == kNoSlot, [&] { w_.Break(); });
      std::vector<Tile> present;
      std::vector<Tile> given;
      Tile last = w_.Let("last", slot);
      for (int i = 0; i < batch; ++i) {
        present.push_back(i == 0 ? Tile(true) : w_.Let("present", slot != kNoSlot));
        if (i > 0) last = w_.Let("last", Select(present[i], slot, last));
        given.push_back(w_.Let("given", updates.Get(UpdateAt(positions_.Load(last)).second)));
        slot.Assign(successors_.Load(last));
      }
      for (int i = 0; i < batch; ++i) w_.If(present[i], [&] { own.running.Apply(w_, given[i]); });
    });
  }

  const ScatterLayout& layout_;
  const ScatterSchedule& s_;
  const OwnedTiling& t_;
  writer::LaunchWriter w_;
  Tile thread_;
  Array count_;
  // For each slot of the list. Links chain a row's slots in any order, and successors by position.
  Array positions_, rows_, links_, successors_;
  Array heads_, firsts_;  // For each row, where those two chains begin.
  Tile first_row_, row_count_;
  Coordinates slice_;
  std::vector<Owned> owned_;
};

}  // namespace

OwnedTiling::OwnedTiling(const DeviceInfo& device, const ScatterLayout& layout,
                         const ScatterSchedule& s)
    : local_bytes(int64_t{s.owners} * (16 + 8 * s.cells) + 512),
      vectors(CountOf(layout.slice) / layout.CellRun(s.width).width),
      lanes(static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(vectors, s.owners)))),
      across(CeilDiv(vectors, lanes)) {
  const int64_t all = SaturatingMultiply(CountOf(layout.lines), layout.targets());
  // Each work-group of a line reads all its indices, so a long line wants fewer.
  const int64_t groups = CeilDiv(device.compute_units, layout.updates() > 4096 ? 3 : 1);
  rows =
      std::min<int64_t>(CeilDiv(all, CeilDiv(groups, across)), int64_t{s.owners} / lanes * s.cells);
  down = CeilDiv(all, rows);
  scanned = SaturatingMultiply(CeilDiv(rows, layout.targets()), layout.updates());
  fits = std::max({all, SaturatingMultiply(CountOf(layout.lines), layout.updates()),
                   SaturatingMultiply(down, s.owners), CountOf(layout.slice)}) <= kMostMerged;
}

void AddOwnedScatter(RecipeWriter& r, const ScatterLayout& layout, const ScatterSchedule& s) {
  const OwnedTiling t(r.device(), layout, s);
  if (!t.fits) r.Check(Unimplemented("owners take at most ", kMostMerged, " targets or updates"));
  if (t.fits && r.CheckGroup(s.owners, t.local_bytes)) const OwnedKernel kernel(r, layout, s, t);
}

}  // namespace tessera

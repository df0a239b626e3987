#include "cl/ops/recurrent/held_weights.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "cl/kernels/generators/vector_access.h"
#include "cl/writer/divisor.h"
#include "core/math.h"

namespace tessera::recurrent {
namespace {

// Without tensor cores, the slices take turns along the depth in runs of this many.
constexpr int kHeldRun = 4;

// `count` elements of one of the block's rows, with zeros for padding. They come in aligned runs of
// `run`, and the i-th lies at column(i).
writer::Tile LoadHeldRow(writer::LaunchWriter& w, const HeldTiling& t, const TensorView& view,
                         const writer::Tile& row, int count, int run,
                         const std::function<writer::Tile(int)>& column) {
  using writer::Tile;
  const VectorShape shape = VectorShape::Along(view.info, 1, run);
  const VectorAccess matrix(w, "recurrence", view, Access::kRead, shape);
  const Tile size = matrix.Dim(1);
  // Nothing reads the sums of a row of padding.
  const Tile unit =
      Min(writer::KernelWriter::GroupId(0) * t.s.units + writer::Quotient(row, t.gates), size - 1);
  const writer::Address start =
      Let(w, "start", matrix.AddressOf({writer::Remainder(row, t.gates) * size + unit}));
  std::vector<Tile> runs;
  for (int i = 0; i < count; i += shape.width) {
    const Tile at = w.Let("column", column(i));
    const Tile loaded = matrix.Load(start + matrix.Distance(1, Min(at, size - shape.width)));
    runs.push_back(w.Let("weight", Select(at < size, loaded, 0.0)));
  }
  return Tile::JoinColumns(runs);
}

}  // namespace

const char* HeldTiling::Objection(const LayerSchedule& s, const writer::MmaAtom& atom) {
  if (s.units < 4) return "persistent=1 needs at least 4 units";
  if (s.rows * s.units > s.threads) return "rows times units must not exceed threads";
  if (s.mma == 0 && s.units * s.lanes != s.threads) return "units times lanes must be threads";
  if (s.mma != 0 && s.lanes * atom.subgroup_width > s.threads)
    return "with mma=1, lanes must not exceed the subgroups";
  return nullptr;
}

HeldTiling::HeldTiling(const LayerSchedule& schedule, const TensorInfo& matrix,
                       const writer::Lowering& lowering)
    : s(schedule),
      type(s.mma != 0 ? matrix.dtype : DataType::kF32),
      gates(static_cast<int>(matrix.dim(0) / matrix.dim(1))),
      blocks(CeilDiv(matrix.dim(1), s.units)),
      held_rows(s.units * gates),
      slice(RoundUp(CeilDiv(matrix.dim(1), s.lanes),
                    s.mma != 0 ? lowering.atom().k(type) : kHeldRun)),
      state_pitch(std::max(span(), slice * s.lanes)),
      sum_pitch(held_rows),
      sum_bytes(int64_t{4} * held_rows * s.lanes * s.rows) {
  if (s.mma != 0) {
    const writer::MmaAtom& atom = lowering.atom();
    const int down = s.threads / atom.subgroup_width / s.lanes;
    fragments = static_cast<int>(CeilDiv(held_rows, down * atom.m));
    held_rows = fragments * down * atom.m;
    // The gaps spread a fragment's rows over the banks.
    state_pitch = RoundUp(state_pitch, 16) + 8;
    sum_pitch = held_rows + 4;
    sum_bytes = int64_t{4} * held_rows * s.lanes * std::max(s.rows, atom.n);
  }
  // With the cells' own states, and room for alignment.
  local_bytes = s.rows * (state_pitch * SizeOf(type) + int64_t{4} * s.lanes * sum_pitch) +
                int64_t{8} * s.rows * s.units + 512;
  if (s.mma != 0 && !lowering.has_tensor_cores()) local_bytes += held_bytes();
}

HeldWeights::HeldWeights(writer::LaunchWriter& w, const HeldTiling& t, const TensorView& matrix)
    : w_(w),
      t_(t),
      states_(writer::Array::Local(w, "states", t.type, t.s.rows * t.state_pitch)),
      sums_(writer::Array::Local(w, "sums", DataType::kF32,
                                 int64_t{t.s.lanes} * t.s.rows * t.sum_pitch)) {
  const Tile thread = writer::KernelWriter::LocalId(0);
  w.For("index", {thread, t.s.rows * t.state_pitch, t.s.threads, 1},
        [&](const Tile& index) { states_.Store(index, 0.0); });
  const auto slice = static_cast<int>(t.slice);
  if (t.s.mma == 0) {
    lane_ = w.Let("lane", writer::Quotient(thread, t.s.units));
    first_row_ = w.Let("first_row", writer::Remainder(thread, t.s.units) * t.gates);
    std::vector<Tile> rows(t.gates);
    for (int gate = 0; gate < t.gates; ++gate) {
      rows[gate] = LoadHeldRow(w, t, matrix, first_row_ + gate, slice, kHeldRun, [&](int i) {
        return lane_ * kHeldRun + (i / kHeldRun * kHeldRun * t.s.lanes + i % kHeldRun);
      });
    }
    weights_ = Tile::JoinRows(rows);
  } else {
    const writer::MmaAtom& atom = w.lowering().atom();
    const writer::LaneMap& map = atom.sums;
    lane_ = w.Let("lane", writer::Remainder(atom.Subgroup(thread), t.s.lanes));
    first_row_ = w.Let("first_row",
                       writer::Quotient(atom.Subgroup(thread), t.s.lanes) * t.fragments * atom.m +
                           map.FirstRow(atom.Lane(thread)));
    const Tile first = w.Let("first_column", lane_ * slice + map.FirstColumn(thread));
    for (int fragment = 0; fragment < t.fragments; ++fragment) {
      std::vector<Tile> rows = atom.SumRowsFrom(first_row_ + fragment * atom.m);
      for (Tile& row : rows) {
        row = LoadHeldRow(w, t, matrix, row, map.OwnColumns(slice), map.run,
                          [&](int i) { return first + map.ColumnOffset(i); });
      }
      fragments_.push_back(w.lowering().SumsToOperand(w, Tile::JoinRows(rows), t.type));
    }
  }
  w.Barrier();
}

void HeldWeights::Multiply() const {
  if (t_.s.mma != 0) return MultiplyFragments();
  const Tile sums = w_.Var("sum", Tile::Constant(DataType::kF32, 0, t_.s.rows, t_.gates));
  for (int i = 0; i < t_.slice; i += kHeldRun) {
    std::vector<Tile> rows(t_.s.rows);
    for (int row = 0; row < t_.s.rows; ++row)
      rows[row] = State(row, lane_ * kHeldRun).Load(i * t_.s.lanes, kHeldRun, kHeldRun);
    AccumulateProduct(sums, Tile::JoinRows(rows), weights_.Columns(i, kHeldRun).Transposed());
  }
  for (int row = 0; row < t_.s.rows; ++row) {
    sums_.Store((lane_ * t_.s.rows + row) * t_.sum_pitch + first_row_, sums.Row(row),
                t_.gates == 4 ? 4 : 1);
  }
}

void HeldWeights::MultiplyFragments() const {
  const writer::MmaAtom& atom = w_.lowering().atom();
  const writer::LaneMap& map = atom.sums;
  const Tile sums = w_.Var(
      "sum", atom.ZeroSums(DataType::kF32, t_.fragments * atom.m, std::max(t_.s.rows, atom.n)));
  for (int depth = 0; depth < t_.slice; depth += atom.k(t_.type)) {
    w_.lowering().IssueHeldMma(w_, {sums, fragments_, depth, State(0, lane_ * t_.slice + depth),
                                    t_.s.rows, static_cast<int>(t_.state_pitch)});
  }
  for (int j = 0; j < sums.columns() && map.ColumnOffset(j) < t_.s.rows; ++j) {
    const Tile row =
        w_.Let("row", map.FirstColumn(writer::KernelWriter::LocalId(0)) + map.ColumnOffset(j));
    w_.If(row < t_.s.rows, [&] {
      const Tile first = w_.Let("first", (lane_ * t_.s.rows + row) * t_.sum_pitch + first_row_);
      for (int i = 0; i < sums.rows(); ++i) sums_.Store(first + i * map.row_step, sums.At(i, j));
    });
  }
}

writer::Tile HeldWeights::Sums(const Tile& row, const Tile& offset) const {
  const Tile first = w_.Let("first", row * t_.sum_pitch + offset * t_.gates);
  Tile total;
  for (int lane = 0; lane < t_.s.lanes; ++lane) {
    const Tile part =
        sums_.Load(first + lane * t_.s.rows * t_.sum_pitch, t_.gates, t_.gates == 4 ? 4 : 1);
    total = lane == 0 ? part : w_.Let("total", total + part);
  }
  return total;
}

}  // namespace tessera::recurrent

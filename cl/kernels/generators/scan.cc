#include "cl/kernels/generators/scan.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "cl/kernels/functions.h"
#include "cl/kernels/long_sum.h"
#include "cl/targets/lowerings.h"
#include "cl/targets/profile.h"
#include "cl/writer/reduction.h"

namespace tessera {
namespace {

using writer::Tile;
using Place = RowKernel::Place;

constexpr int64_t kMostSummed = 16;  // The totals of earlier slices that a lane adds up.

Tile Plus(RowKernel& w, const Tile& a, const Tile& b) {
  return Apply(w, Binary{Binary::Function::kAdd}, a, b);
}

// The runs that a work-item loads before it stores any.
int BatchOf(const Rows::Runs& runs, const RowSchedule& s, DataType type, const DeviceInfo& device) {
  if (ProfileOf(device).serial_work_items || s.staged != 0) return runs.width < 4 ? 4 : 1;
  const int most = std::min(128 / (runs.width * SizeOf(type)), runs.across ? 32 : 8);
  return FloorPower(2 * CeilDiv(CeilDiv(runs.runs, s.split), s.lanes) - 1, most);
}

Tile Shuffled(RowKernel& w, const Tile& row, int mask) {
  const Tile words = Reinterpret(row, DataType::kU32);
  std::vector<Tile> others(words.columns());
  for (int i = 0; i < words.columns(); ++i)
    others[i] = w.lowering().ShuffleXor(w, words.At(0, i), mask);
  return Reinterpret(Tile::JoinColumns(others), row.dtype());
}

// Returns the sum of the lanes before this one, and turns `totals`, a variable, into that of all.
Tile ScanLanes(RowKernel& w, const Tile& totals, int lanes, bool reverse) {
  const int count = totals.columns();
  const int threads = (*w.local_size())[0];
  Tile before = w.Var("before", Tile::Constant(totals.dtype(), 0, 1, count));
  const auto take = [&](const Tile& other, const Tile& is_before) {
    before.Assign(Select(is_before, Plus(w, before, other), before));
    totals.Assign(Plus(w, totals, other));
  };
  if (lanes <= w.lowering().shuffle_width() && threads % w.lowering().shuffle_width() == 0) {
    for (int mask = 1; mask < lanes; mask *= 2)
      take(Shuffled(w, totals, mask), (w.lane() & mask) == (reverse ? 0 : mask));
    return before;
  }
  const writer::Array shared =
      writer::Array::Local(w, "shared", totals.dtype(), int64_t{threads} * count);
  shared.Store(RowKernel::LocalId(0) * count, totals, count);
  w.Barrier();
  totals.Assign(0);
  w.For("other", {.end = lanes, .unroll = 1}, [&](const Tile& other) {
    take(shared.Load((RowKernel::LocalId(0) - w.lane() + other) * count, count, count),
         reverse ? other > w.lane() : other < w.lane());
  });
  w.Barrier();
  return before;
}

class Scanner {
 public:
  // The carry is added last, so that each result is rounded at its full size only once.
  Scanner(RowKernel& w, const CumulativeSum& op, int lanes, const Tile& carry)
      : w_(w),
        op_(op),
        lanes_(lanes),
        carry_(w.Var("carry", carry)),
        recent_(w.Var("recent", Tile::Constant(carry.dtype(), 0, 1, carry.columns()))) {}

  void Scan(const std::vector<Place>& places) {
    std::vector<Tile> sums;
    sums.reserve(places.size());
    for (const Place& place : places) sums.push_back(w_.src().Load(place));
    std::vector<Tile> totals = sums;
    for (size_t i = 0; i < places.size(); ++i) {
      if (!w_.runs().across)
        totals[i] = ScanRun(sums[i]);
      else if (op_.exclusive)
        sums[i] = Tile::Constant(carry_.dtype(), 0);
    }
    if (lanes_ > 1) {
      const Tile all = w_.Var("totals", Tile::JoinColumns(totals));
      const Tile before = ScanLanes(w_, all, lanes_, op_.reverse);
      for (int i = 0; i < std::ssize(places); ++i) {
        sums[i] = Plus(w_, before.At(0, i), sums[i]);
        totals[i] = all.At(0, i);
      }
    }
    for (size_t i = 0; i < places.size(); ++i) {
      w_.dst().Store(places[i], Plus(w_, carry_, Plus(w_, recent_, sums[i])));
      recent_.Assign(Plus(w_, recent_, totals[i]));
    }
    if (IsFloat(carry_.dtype())) FlushPartialSum(w_, recent_, carry_);
  }

 private:
  // Turns a run into its own running sums, and returns its total.
  Tile ScanRun(Tile& run) {
    const int width = run.columns();
    std::vector<Tile> sums(width);
    Tile sum = Tile::Constant(run.dtype(), 0);
    for (int step = 0; step < width; ++step) {
      const int i = op_.reverse ? width - 1 - step : step;
      sums[i] = sum;
      sum = w_.Let("sum", step == 0 ? run.At(0, i) : Plus(w_, sum, run.At(0, i)));
      if (!op_.exclusive) sums[i] = sum;
    }
    run = w_.Var("sums", Tile::JoinColumns(sums));
    return sum;
  }

  RowKernel& w_;
  const CumulativeSum& op_;
  int lanes_;
  Tile carry_;
  Tile recent_;  // The sum since the carry last took it.
};

// Each slice's total, as [rows..., slices].
TensorView AddTotals(RecipeWriter& r, const Rows& rows, const RowSchedule& s) {
  const DataType type = writer::ValueType(rows.views[0].info.dtype);
  RowKernel w(r, "slice_totals", rows, s);
  Dims shape = SizesOf(rows.rows);
  shape.push_back(w.slices());
  TensorView carries = r.Scratch("carries", type, shape);
  w.Write([&] {
    const Tile total = w.Fold(Reducer::For(Reduce::Function::kSum, type, 0),
                              [&](const Place& place) { return w.src().Load(place); });
    const RowKernel::Row out = w.PerRow("totals", carries, Access::kWrite);
    w.If(w.leads(), [&] { out.Store({{w.slice()}}, total); });
  });
  return carries;
}

// The sum of the totals of the slices before the work-item's.
Tile SumEarlier(RowKernel& w, const RowKernel::Row& totals, const Tile& zero, int lanes,
                bool reverse) {
  const Tile sum = w.Var("earlier", zero);
  const Tile first = reverse ? w.slice() + 1 : 0;
  const Tile end = reverse ? w.IntScalar("slices", w.slices()) : w.slice();
  w.For("other", {first + w.lane(), end, lanes, 8},
        [&](const Tile& other) { sum.Assign(Plus(w, sum, totals.Load({{other}}))); });
  return writer::GroupReduce(w, sum, lanes,
                             [&](const Tile& a, const Tile& b) { return Plus(w, a, b); });
}

}  // namespace

RowSchedule ChooseScan(const Rows& rows, const DeviceInfo& device) {
  RowSchedule s = ChooseRuns(rows, device, 1);
  const DataType type = rows.views[0].info.dtype;
  if (ProfileOf(device).serial_work_items) {
    // A split reads src twice, which only many idle cores repay.
    const Rows::Runs runs = rows.InRuns(s);
    if (4 * runs.rows <= device.compute_units)
      s.split = FloorPower(runs.runs / 4096, 4 * device.compute_units / runs.rows);
    return s;
  }
  if (s.staged != 0) return s;
  Rows::Runs runs = rows.InRuns(s);
  if (runs.across) {
    // Narrower runs make more work-items, which can each have more rows in flight.
    while (s.width * SizeOf(type) > 4 && s.width > 1 && runs.rows < 512 * device.compute_units) {
      s.width /= 2;
      runs = rows.InRuns(s);
    }
  } else {
    const int64_t sharers =
        std::max(runs.runs / 4, CeilDiv(1024 * device.compute_units, runs.rows));
    s.lanes = FloorPower(
        std::min(std::max<int64_t>(sharers, 4), 2 * runs.runs - 1),
        std::min(std::max(LoweringFor(device)->shuffle_width(), 8), device.max_work_group_size));
  }
  const int batch = BatchOf(runs, s, type, device);
  const int64_t in_flight = runs.rows * s.lanes * batch * runs.width * SizeOf(type);
  const int64_t enough = int64_t{12288} * device.compute_units;
  const int64_t steps = runs.runs / (int64_t{s.lanes} * batch);
  if (steps > 6 && in_flight < enough)
    s.split = FloorPower(steps, std::min<int64_t>(16 * enough / in_flight, 65536));
  return s;
}

void AddScan(RecipeWriter& r, const CumulativeSum& op, const Rows& all, const RowSchedule& s) {
  const DataType type = all.views[0].info.dtype;
  if (s.lanes > (all.InRuns(s).across ? 1 : 32)) {
    r.Check(InvalidArgument("lanes must be at most 32, and 1 where runs lie across rows"));
    return;
  }
  for (const Rows& rows : all.Cut(s)) {
    RowKernel w(r, "running_sums", rows, s);
    const int batch = BatchOf(w.runs(), s, type, r.device());
    if (s.lanes > 1)
      r.CheckGroup(s.lanes,
                   int64_t{(*w.local_size())[0]} * (batch + 2) * std::max(SizeOf(type), 4));
    std::optional<TensorView> carries;
    // The totals of many slices are scanned first. Those of a few are not worth that launch.
    const bool scanned = w.slices() > kMostSummed * s.lanes;
    if (w.slices() > 1) {
      carries = AddTotals(r, rows, s);
      w.StartFromEnd();
    }
    if (scanned) {
      const Rows totals = Rows::Of({*carries, *carries},
                                   [&](int axis) { return axis == carries->info.rank() - 1; });
      AddScan(r, {.exclusive = true, .reverse = op.reverse}, totals,
              ChooseScan(totals, r.device()));
    }
    w.Write(
        [&] {
          Tile carry =
              Tile::Constant(writer::ValueType(type), 0, 1, w.runs().across ? w.runs().width : 1);
          if (carries) {
            const RowKernel::Row in = w.PerRow("carries", *carries, Access::kRead);
            carry =
                scanned ? in.Load({{w.slice()}}) : SumEarlier(w, in, carry, s.lanes, op.reverse);
          }
          Scanner scanner(w, op, s.lanes, carry);
          w.ForBatches(batch, op.reverse, [&](const auto& places) { scanner.Scan(places); });
        },
        1);
  }
}

}  // namespace tessera

#include "cl/ops/attention/split_keys.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cl/kernels/generators/grid.h"
#include "cl/kernels/generators/reducer.h"
#include "cl/ops/attention/online_softmax.h"
#include "cl/writer/divisor.h"
#include "cl/writer/reduction.h"

namespace tessera::attention {
namespace {

// With more parts than this, as many work-items share each run of dst.
constexpr int kMergeLanes = 8;

void AddMerge(RecipeWriter& r, const Task& parts, const TensorView& view, bool shared) {
  const int threads = std::min<int>(128, std::bit_floor<unsigned>(r.device().max_work_group_size));
  const int lanes = shared ? std::min(kMergeLanes, threads) : 1;
  const VectorShape run = VectorShape::Along(view.info, 3, 4);
  writer::LaunchWriter w("attention_merge", r.lowering());
  w.RequireLocalSize({threads, 1, 1});
  const VectorAccess sums(w, "sums", parts.dst, Access::kRead, run);
  const VectorAccess statistics(w, "statistics", parts.split->statistics, Access::kRead, {3, 2});
  const VectorAccess dst(w, "dst", view, Access::kWrite, run);

  Dims runs = view.info.shape;
  runs[3] /= run.width;
  const Tile count = w.IntScalar("runs", SaturatingProduct(runs));
  const Tile thread = writer::KernelWriter::LocalId(0);
  const Tile number = w.Let("run", writer::KernelWriter::GroupId(0) * (threads / lanes) +
                                       writer::Quotient(thread, lanes));
  const Tile lane = w.Let("lane", writer::Remainder(thread, lanes));
  Coordinates at = Decompose(w, "extent", Min(number, count - 1), runs);
  at[3] = at[3] * run.width;
  const auto for_each_part = [&](const auto& body) {
    w.For("part", {lane, w.IntScalar("parts", parts.split->parts), lanes, 4},
          [&](const Tile& part) {
            const Tile batch = w.Let("batch", part * w.IntScalar("batches", runs[0]) + at[0]);
            body(batch, w.Let("pair", statistics.Get({batch, at[1], at[2]})));
          });
  };

  const Tile greatest = w.Var("greatest", kHidden);
  for_each_part(
      [&](const Tile&, const Tile& pair) { greatest.Assign(Max(greatest, pair.Column(0))); });
  const Tile shift = ShiftFor(w, GroupReduce(w, greatest, lanes, writer::Max));
  const Tile own = w.Var("own", Tile::Constant(DataType::kF32, 0, 1, run.width));
  const Tile total = w.Var("total", 0.0);
  for_each_part([&](const Tile& batch, const Tile& pair) {
    const Tile share = w.Let("share", FastExp(w, pair.Column(0) - shift, ExponentFactor(w, parts)));
    total.Assign(MultiplyAdd(pair.Column(1), share, total));
    // The total remembers a NaN, and Max keeps it out of sums that must become zeros.
    own.Assign(MultiplyAdd(sums.Get({batch, at[1], at[2], at[3]}), Max(share, 0.0), own));
  });
  const Tile all = w.Let("all", GroupSum(w, Tile::JoinColumns({own, total}), lanes));
  const Tile results = all.Columns(0, run.width) * Reciprocal(w, parts, all.Column(run.width));
  w.If(lane == 0 && number < count, [&] { dst.Set(at, results); });
  r.Add(w.FinishLaunch(Window::Of({RoundUp(SaturatingProduct(runs) * lanes, threads)})));
}

}  // namespace

void AddInParts(RecipeWriter& r, const Task& task, int parts, int step,
                absl::FunctionRef<void(const Task&)> add_kernel) {
  if (parts == 1) return add_kernel(task);
  const int64_t keys = std::max<int64_t>(task.keys(), 1);
  KeySplit split{.keys = RoundUp(CeilDiv(keys, parts), step)};
  split.parts = CeilDiv(keys, split.keys);
  Dims shape = task.dst.info.shape;
  shape[0] *= split.parts;
  Task in_parts = task;
  in_parts.dst = r.Scratch("partial_sums", DataType::kF32, shape);
  shape[3] = 2;
  split.statistics = r.Scratch("statistics", DataType::kF32, shape);
  in_parts.split = split;
  add_kernel(in_parts);
  AddMerge(r, in_parts, task.dst, /*shared=*/parts > kMergeLanes);
}

}  // namespace tessera::attention

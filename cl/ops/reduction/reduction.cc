#include "cl/ops/reduction/reduction.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cl/kernels/functions.h"
#include "cl/kernels/generators/copy.h"
#include "cl/kernels/generators/reduce.h"
#include "cl/kernels/generators/sort.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

// The elements that a work-item of a running sum takes: few if they are neighbours, so that a warp
// reads whole lines.
int ChunkOf(const TensorInfo& lines) { return lines.stride(-1) == 1 ? 8 : 64; }

// The views as [lines..., the axis], with the lines merged. Each keeps its own length.
Views AsLines(const Views& views, int64_t axis) {
  const int along = AxisIndex(axis, views[0].info.rank());
  Axes axes = AxesOf(views);
  axes.erase(axes.begin() + along);
  Views lines = WithAxes(views, Merged(InMemoryOrder(axes, 0), views.size()));
  for (size_t i = 0; i < views.size(); ++i) {
    lines[i].info.shape.push_back(views[i].info.dim(along));
    lines[i].info.strides.push_back(views[i].info.stride(along));
  }
  return lines;
}

// With `totals`, dst gets the sum of each chunk. Otherwise it gets running sums, and each chunk's
// start from its element of `carries`. Chunks count from the end if the sum is reversed.
void AddChunkSums(RecipeWriter& r, const CumulativeSum& op, const TensorView& from,
                  const TensorView& to, const std::optional<TensorView>& carries, bool totals) {
  const int last = from.info.rank() - 1;
  const int chunk = ChunkOf(from.info);
  TensorInfo grid = from.info;
  grid.shape[last] = CeilDiv(grid.dim(last), chunk);
  const VectorShape run =
      VectorShape::Along(from.info, last, from.info.stride(last) == 1 ? chunk : 1);
  GridKernel w(r, totals ? "chunk_totals" : "running_sums", grid);
  const VectorAccess src(w, "src", from, Access::kRead, run);
  const VectorAccess dst(w, "dst", to, Access::kWrite, totals ? VectorShape() : run);
  const Tile sum = w.Var("sum", Tile::Constant(writer::ValueType(from.info.dtype), 0));
  // It is added last, so that each result is rounded at its full size only once.
  const Tile carry = carries ? w.Let("carry", w.Input("carries", *carries).Get(w.at())) : Tile();
  const Binary add = {Binary::Function::kAdd};
  const Tile first = w.Let("first", w.at()[last] * chunk);
  w.For("step", {first, Min(first + chunk, src.Dim(last)), run.width}, [&](const Tile& step) {
    Coordinates at = w.at();
    at[last] = w.Let("position", op.reverse ? src.Dim(last) - run.width - step : step);
    const Tile values = src.Get(at);
    std::vector<Tile> sums(run.width);
    for (int i = 0; i < run.width; ++i) {
      const int lane = op.reverse ? run.width - 1 - i : i;
      const Tile before = w.Let("before", sum);
      sum.Assign(Apply(w, add, before, values.At(0, lane)));
      sums[lane] = op.exclusive ? before : w.Let("after", sum);
    }
    const Tile own = Tile::JoinColumns(sums);
    if (!totals) dst.Set(at, carries ? Apply(w, add, own, carry) : own);
  });
  if (totals) dst.Set(w.at(), sum);
  w.End();
}

// The carries are themselves a running sum, of the chunks' totals.
void AddRunningSums(RecipeWriter& r, const CumulativeSum& op, const TensorView& src,
                    const TensorView& dst) {
  std::optional<TensorView> carries;
  if (src.info.dim(-1) > ChunkOf(src.info)) {
    Dims shape = src.info.shape;
    shape.back() = CeilDiv(shape.back(), ChunkOf(src.info));
    carries = r.Scratch("carries", writer::ValueType(src.info.dtype), shape);
    AddChunkSums(r, op, src, *carries, std::nullopt, /*totals=*/true);
    AddRunningSums(r, {.exclusive = true}, *carries, *carries);
  }
  AddChunkSums(r, op, src, dst, carries, /*totals=*/false);
}

void AddTopK(RecipeWriter& r, const Problem& problem, const SortSchedule& schedule) {
  const TopK& op = *problem.op().As<TopK>();
  const Views lines = AsLines(
      {SlotOf(problem, "src"), SlotOf(problem, "dst"), SlotOf(problem, "indices")}, op.axis);
  const TensorView ranking = AddRanking(r, lines[0], op.k, op.least, schedule);
  GridKernel w(r, "top_k", ranking.info.shape);
  Coordinates from = w.at();
  from.back() = Cast(w.Input("ranking", ranking).Get(w.at()), kS32);
  const Tile value = w.Input("src", AsBits(lines[0])).Get(from);
  w.Output("dst", AsBits(lines[1])).Set(w.at(), value);
  w.Output("indices", lines[2]).Set(w.at(), Cast(from.back(), lines[2].info.dtype));
  w.End();
}

}  // namespace

Implementation ImplementationOf(const Reduce& /*op*/) {
  return ImplementAsReduction([](const Problem& problem) {
    const Reduce& op = *problem.op().As<Reduce>();
    const TensorView src = SlotOf(problem, "src");
    const DataType type = problem.tensor("dst").dtype;
    const bool on_reals = IsFloat(type) || type == kS8 || type == kU8;
    const int64_t count =
        src.info.elements() / std::max<int64_t>(problem.tensor("dst").elements(), 1);
    return Reduction::Of(src, SlotOf(problem, "dst"), op.axes,
                         op.function == Reduce::Function::kL2
                             ? Reducer::ForLength(src.info.dtype)
                             : Reducer::For(op.function, on_reals ? kF32 : type, count),
                         on_reals);
  });
}

Implementation ImplementationOf(const ArgReduce& /*op*/) {
  return ImplementAsReduction([](const Problem& problem) {
    const ArgReduce& op = *problem.op().As<ArgReduce>();
    const TensorView src = SlotOf(problem, "src");
    return Reduction::Of(src, SlotOf(problem, "dst"), {op.axis},
                         Reducer::ForPosition(writer::ValueType(src.info.dtype), op.least, op.last),
                         /*on_reals=*/false);
  });
}

Implementation ImplementationOf(const CumulativeSum& /*op*/) {
  return ImplementPlainly([](RecipeWriter& r, const Problem& problem) {
    const CumulativeSum& op = *problem.op().As<CumulativeSum>();
    const Views lines = AsLines({SlotOf(problem, "src"), SlotOf(problem, "dst")}, op.axis);
    r.recipe().in_place_inputs = {"src"};
    AddRunningSums(r, op, lines[0], lines[1]);
  });
}

Implementation ImplementationOf(const TopK& /*op*/) {
  return Implement<SortSchedule>(
      {"plain",
       {{"local", &SortSchedule::local, 0, 1},
        {"select", &SortSchedule::select, 0, 1},
        {"radix", &SortSchedule::radix, 0, 1},
        {"heap", &SortSchedule::heap, 0, 1},
        {"whole", &SortSchedule::whole, 0, 1},
        {"split", &SortSchedule::split, 1, 256}},
       [](const Problem& problem, const DeviceInfo& device) {
         const TopK& op = *problem.op().As<TopK>();
         const TensorView src = SlotOf(problem, "src");
         return SortSchedule::For(
             device, WithAxisLast(src, AxisIndex(op.axis, src.info.rank())).info, op.k);
       },
       "A small k is selected first. Otherwise runs are sorted, by radix if they are long, and "
       "merged.",
       AddTopK});
}

}  // namespace tessera

#include "cl/ops/pooling/pooling.h"

#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "cl/kernels/generators/copy.h"
#include "cl/kernels/generators/reduce.h"
#include "cl/kernels/generators/windowed.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;
using enum Pool::Function;

Reduce::Function SumOrMax(Pool::Function function) {
  if (function == kMax) return Reduce::Function::kMax;
  return function == kAverage ? Reduce::Function::kSum : Reduce::Function::kSumOfSquares;
}

// A product with the reciprocal can miss the quotient, as 121 / 121 does. Its residual is exact,
// and corrects it for less than a division costs. A 16-bit float would not show the difference.
Tile Mean(writer::KernelWriter& w, const Tile& sum, const Tile& taps, DataType type) {
  const Tile count = w.Let("count", Cast(Max(taps, 1), kF32));
  const Tile reciprocal = w.Let("reciprocal", 1.0 / count);
  Tile rough = w.Let("rough", sum * reciprocal);
  if (IsFloat(type) && SizeOf(type) == 2) return rough;
  const Tile mean = w.Let("mean", MultiplyAdd(MultiplyAdd(-rough, count, sum), reciprocal, rough));
  return Select(IsNan(mean), rough, mean);  // An infinite sum has no residual.
}

Tile Finished(writer::KernelWriter& w, const Problem& problem, const Tile& folded,
              const Tile& taps) {
  const Pool::Function function = problem.op().As<Pool>()->function;
  const Tile mean = function == kAverage || function == kRms
                        ? Mean(w, folded, taps, problem.tensor("dst").dtype)
                        : folded;
  return function == kL2 || function == kRms ? Sqrt(mean) : mean;
}

Windowed::Store StoreWithIndices(GridKernel& w, const Problem& problem, const VectorAccess& dst) {
  const VectorAccess indices = w.Output("indices", SlotOf(problem, "indices"));
  const VectorAccess elements = w.Elements("src_elements", SlotOf(problem, "src"));
  return [=, &w](const Windowed::Result& result) {
    const Tile found = result.state.Row(1) != INT32_MAX;
    std::vector<Tile> values(w.width());
    for (int i = 0; i < w.width(); ++i) {
      const Tile index = w.Let("index", Select(found.At(0, i), result.state.At(1, i), 0));
      values[i] = elements.GetReal(Decompose(w, "src_extent", index, elements.info().shape));
    }
    dst.SetReal(result.at,
                Select(found, Tile::JoinColumns(values), -std::numeric_limits<double>::infinity()));
    indices.Set(result.at, Cast(Select(found, result.state.Row(1), -1), indices.info().dtype));
  };
}

Windowed DescribePool(const Problem& problem) {
  const Pool& op = *problem.op().As<Pool>();
  const TensorView src = SlotOf(problem, "src");
  const TensorView dst = SlotOf(problem, "dst");
  // A max commutes with dequantizing, so only the winner needs it.
  const bool converts_winner =
      op.function == kMax && src.info.quantization == dst.info.quantization;
  const DataType values = converts_winner && IsInteger(src.info.dtype) ? kS32 : kF32;
  return {.src = src,
          .dst = dst.info,
          .windows = op.Windows(src.info.shape),
          .reducer = op.with_indices ? Reducer::ForPosition(values, false, false)
                                     : Reducer::For(SumOrMax(op.function), values, 0),
          .on_reals = !converts_winner,
          .count_padding = op.count_padding,
          .outputs = [=, &problem](GridKernel& w, const VectorAccess& /*src*/) -> Windowed::Store {
            const VectorAccess out = w.Output("dst", dst);
            if (op.with_indices) return StoreWithIndices(w, problem, out);
            return [=, &w, &problem](const Windowed::Result& result) {
              if (converts_winner && IsInteger(dst.info.dtype))
                return out.Set(result.at,
                               Cast(Max(result.state, MinOf(dst.info.dtype)), dst.info.dtype));
              out.SetReal(result.at, Finished(w, problem, result.state, result.taps));
            };
          }};
}

void AddGlobalPool(RecipeWriter& r, const Problem& problem, int width) {
  const Pool& op = *problem.op().As<Pool>();
  const TensorView src = SlotOf(problem, "src");
  Dims axes(src.info.rank() - 2);
  std::iota(axes.begin(), axes.end(), FirstSpatialAxis(op.layout));
  Reducer reducer = Reducer::For(SumOrMax(op.function), kF32, 0);
  const int64_t taps = src.info.elements() / problem.tensor("dst").elements();
  reducer.finish = [&](writer::KernelWriter& w, const Tile& state) {
    return Finished(w, problem, state, w.IntScalar("taps", taps));
  };
  const Reduction reduction =
      Reduction::Of(src, SlotOf(problem, "dst"), axes, reducer, /*on_reals=*/true);
  RowSchedule s = ChooseReduction(reduction.rows, r.device());
  s.width = width;
  AddReduction(r, reduction, s);
}

}  // namespace

Implementation ImplementationOf(const Pool& /*op*/) {
  return ImplementAsWindowed(DescribePool,
                             [](RecipeWriter& r, const Problem& problem, const WindowSchedule& s) {
                               const Pool& op = *problem.op().As<Pool>();
                               if (op.kernel.empty() && !op.with_indices)
                                 return AddGlobalPool(r, problem, s.width);
                               AddWindowed(r, "pool", DescribePool(problem), s);
                             });
}

Implementation ImplementationOf(const MaxUnpool& /*op*/) {
  return ImplementWithWidth([](RecipeWriter& r, const Problem& problem, int width) {
    const TensorInfo& info = problem.tensor("dst");
    AddFill(r, SlotOf(problem, "dst"), info.quantization.zero_point, {.width = width});
    Views inputs = {AsBits(SlotOf(problem, "src")), SlotOf(problem, "indices")};
    inputs = WithAxes(inputs, Merged(InMemoryOrder(AxesOf(inputs), 0), 2));
    const Views outputs = {AsBits(SlotOf(problem, "dst"))};
    GridKernel w(r, "unpool", inputs[0].info);
    const VectorAccess src = w.Input("src", inputs[0]);
    const VectorAccess dst = w.Output("dst", WithAxes(outputs, Merged(AxesOf(outputs), 1))[0]);
    const Tile index =
        w.Let("index", SaturateCast(w.Input("indices", inputs[1]).Get(w.at()), kS32));
    const Tile inside =
        w.Let("inside", index >= 0 && index < w.IntScalar("elements", info.elements()));
    w.If(inside, [&] {
      const Tile value = src.Get(w.at());
      dst.Set(Decompose(w, "dst_extent", index, dst.info().shape), value);
    });
    if (problem.op().As<MaxUnpool>()->out_of_range != OutOfRange::kSkip) {
      w.RaiseIf(
          !inside,
          absl::StrCat("index $0 is out of range for the ", info.elements(), " elements of dst"),
          index);
    }
    w.End();
  });
}

}  // namespace tessera

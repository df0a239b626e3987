#include "cl/kernels/contraction/epilogue_kernel.h"

#include <algorithm>
#include <bit>

#include "cl/kernels/long_sum.h"
#include "core/math.h"

namespace tessera::contraction {

absl::StatusOr<Launch> WriteEpilogueKernel(const std::string& name,
                                           const writer::Lowering& lowering,
                                           const std::optional<MatrixView>& sums, int64_t slices,
                                           DataType sum_type, const Epilogue& epilogue, int width) {
  constexpr int kThreads = 128;
  constexpr int kMostPlainSlices = 256;
  const MatrixView& output = epilogue.output;
  LaunchWriter w(name, lowering);
  const Tile column = w.Let("column", w.WindowCoordinate(0) * width);
  const Tile row = w.WindowCoordinate(1);
  const Tile batch = w.WindowCoordinate(2);
  const Tile total = w.Var("total", Tile::Constant(sum_type, 0, 1, width));
  if (sums) {
    const MatrixAccess in(w, *sums, Access::kRead);
    const Cursor in_matrix = in.At(kRow, row, Bounds::kTrust);
    const Span columns =
        in.SpanAt(kColumn, column, width, sums->RunAlong(kColumn, width), Bounds::kClamp);
    const Tile batches = w.IntScalar("batches", output.extent(kBatch));
    const bool compensates = IsFloat(sum_type) && slices > kMostPlainSlices;
    const Tile part = compensates ? w.Var("part", total) : total;
    // Unrolled, so that several loads are in flight at once.
    w.For("slice", {.end = w.IntScalar("slices", slices), .unroll = 8}, [&](const Tile& slice) {
      const Span rows{{in.Matrix(slice * batches + batch) + in_matrix}};
      const Tile slice_sums = in.Load(rows, columns, sums->dtype());
      part += Cast(sum_type == DataType::kS64 ? Signed(slice_sums) : slice_sums, sum_type);
      if (compensates) FlushPartialSum(w, part, total);
    });
  }
  const EpilogueWriter writer(w, epilogue);
  writer.ApplyAndStore(writer.Begin(batch, {row}), column, total);

  const int64_t across = CeilDiv(output.extent(kColumn), width);
  const auto lanes = static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(across, kThreads)));
  return w.FinishLaunch(Window::Of({across, output.extent(kRow), output.extent(kBatch)}),
                        {{lanes, kThreads / lanes, 1}});
}

}  // namespace tessera::contraction

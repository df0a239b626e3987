#include "cl/kernels/generators/transpose.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/writer/divisor.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;

// Below this, most of a tile would be idle.
constexpr int64_t kLeastSide = 16;

}  // namespace

int TransposeThreads(int tile) { return std::min(256, tile * tile / 4); }

// Narrow elements move in square blocks whose rows are words, and each work-item transposes its own
// blocks. So local memory is accessed in whole words, and a pitch of one more avoids bank
// conflicts.
bool AddTranspose(RecipeWriter& r, const TensorView& src_view, const TensorView& dst_view,
                  int tile) {
  const int across = FastestAxis(src_view.info);
  const int down = src_view.info.rank() - 1;
  const TensorInfo& info = src_view.info;
  if (across == down || info.stride(across) != 1 || dst_view.info.stride(down) != 1 ||
      std::min(info.dim(across), info.dim(down)) < kLeastSide)
    return false;
  const int size = SizeOf(info.dtype);
  const int block = std::min(VectorShape::Along(info, across, std::max(4 / size, 1)).width,
                             VectorShape::Along(info, down, 4).width);

  const int threads = TransposeThreads(tile);
  const int64_t elements = int64_t{block} * tile * (tile + 1) * block;
  if (tile < 4) r.Check(InvalidArgument("tile must be 0, or at least 4"));
  if (tile < 4 || !r.CheckGroup(threads, elements * size)) return true;

  writer::LaunchWriter w("transpose", r.lowering());
  w.RequireLocalSize({threads, 1, 1});
  const VectorAccess src(w, "src", src_view, Access::kRead, {across, block});
  const VectorAccess dst(w, "dst", dst_view, Access::kWrite, {down, block});
  const writer::Array staged = writer::Array::Local(w, "staged", info.dtype, elements);
  Dims tiles = info.shape;
  for (const int axis : {across, down}) tiles[axis] = CeilDiv(tiles[axis], tile * block);
  Coordinates corner = Decompose(w, "tiles", KernelWriter::GroupId(0), tiles);
  for (const int axis : {across, down})
    corner[axis] = w.Let("corner", corner[axis] * (tile * block));
  const Tile lane = w.Let("lane", writer::Remainder(KernelWriter::LocalId(0), tile));
  const Tile first_line = w.Let("first_line", writer::Quotient(KernelWriter::LocalId(0), tile));
  const auto place = [&](int row_in_block, const Tile& across_block, const Tile& down_block) {
    return ((row_in_block * tile + across_block) * (tile + 1) + down_block) * block;
  };
  const auto start_of = [&](const VectorAccess& runs, int lane_axis, int line_axis) {
    Coordinates at = corner;
    at[lane_axis] = Min(corner[lane_axis] + lane * block, src.Dim(lane_axis) - block);
    at[line_axis] = 0;
    return Let(w, "start", runs.AddressOf(at));
  };

  // Clamped, not guarded, so that all of a work-item's loads are in flight at once.
  const writer::Address src_start = start_of(src, across, down);
  std::vector<Tile> blocks;
  for (int line = 0; line < tile; line += threads / tile) {
    const Tile top =
        w.Let("top", Min(corner[down] + (first_line + line) * block, src.Dim(down) - block));
    std::vector<Tile> rows(block);
    for (int i = 0; i < block; ++i) rows[i] = src.Load(src_start + src.Distance(down, top + i));
    blocks.push_back(Tile::JoinRows(rows).Transposed());
  }
  for (int line = 0; line < tile; line += threads / tile) {
    for (int i = 0; i < block; ++i)
      staged.Store(place(i, lane, first_line + line), blocks[line * tile / threads].Row(i), block);
  }
  w.Barrier();
  w.If(corner[down] + lane * block < src.Dim(down), [&] {
    const writer::Address dst_start = start_of(dst, down, across);
    for (int line = 0; line < tile; line += threads / tile) {
      const Tile top = w.Let("top", corner[across] + (first_line + line) * block);
      w.If(top < src.Dim(across), [&] {
        for (int i = 0; i < block; ++i)
          dst.Store(dst_start + dst.Distance(across, top + i),
                    staged.Load(place(i, first_line + line, lane), block, block));
      });
    }
  });
  r.Add(w.FinishLaunch(Window::Of({SaturatingProduct(tiles) * threads})));
  return true;
}

}  // namespace tessera

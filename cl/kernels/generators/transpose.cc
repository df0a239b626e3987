#include "cl/kernels/generators/transpose.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/writer/divisor.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;

// The copy as matrices, [..., across, ..., down], where src is contiguous across and dst down.
// `down` merges the last axes of dst, so that a short one leaves no part of a rectangle idle.
struct Transposition {
  static std::optional<Transposition> Of(const TensorView& src, const TensorView& dst) {
    constexpr int64_t kLongSide = 256;
    Transposition t{.dst = dst, .across = FastestAxis(src.info), .lines = {dst.info.dim(-1)}};
    Dims& shape = t.dst.info.shape;
    Dims& strides = t.dst.info.strides;
    if (t.across == t.down() || src.info.stride(t.across) != 1 || strides.back() != 1)
      return std::nullopt;
    while (t.down() - 1 > t.across && shape.back() < kLongSide &&
           strides.end()[-2] == shape.back() && shape.end()[-2] * shape.back() <= kMostMerged) {
      t.lines.insert(t.lines.begin(), shape.end()[-2]);
      shape.end()[-2] *= shape.back();
      shape.pop_back();
      strides.erase(strides.end() - 2);
    }
    return t;
  }

  int down() const { return dst.info.rank() - 1; }
  // In src, from the top of a matrix to one of its lines.
  writer::Address ToLine(KernelWriter& w, const VectorAccess& src, const Tile& line) const {
    writer::Address distance;
    int axis = down();
    for (const Tile& coordinate : Decompose(w, "line_extent", line, lines))
      distance = distance + src.Distance(axis++, coordinate);
    return distance;
  }

  TensorView dst;
  int across = 0;
  Dims lines;  // The axes of src that make up `down`.
};

int PowerFor(int64_t size, int most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(size, most)));
}

}  // namespace

int TransposeThreads(int tile) { return std::min(256, tile * tile / 4); }

// Narrow elements move in square blocks whose rows are words, and each work-item transposes its own
// blocks, so local memory is accessed in whole words. Where odd sides forbid that, or a side is
// short, the tile has more blocks, to keep as many bytes in flight.
bool AddTileTranspose(RecipeWriter& r, const TensorView& src_view, const TensorView& dst_view,
                      int tile) {
  constexpr int kLeastDown = 8;  // A gather from fewer lines is coalesced well enough.
  constexpr int kBanks = 32;
  constexpr int kSectorBytes = 32;
  const std::optional<Transposition> t = Transposition::Of(src_view, dst_view);
  if (!t) return false;
  const TensorInfo& info = t->dst.info;
  const int across = t->across;
  const int down = t->down();
  const int size = SizeOf(info.dtype);
  const auto block =
      static_cast<int>(std::gcd(std::gcd(info.dim(across), info.dim(down)), std::max(4 / size, 1)));
  const int64_t blocks_across = info.dim(across) / block;
  const int64_t blocks_down = info.dim(down) / block;
  if (info.dim(down) < kLeastDown || info.dim(across) * info.dim(down) < tile * tile / 4)
    return false;
  const int word = std::max(4 / (block * size), 1);  // In rows of blocks.
  const int side = word > 1 ? 2 * tile : tile;
  // Where dst's lines start within memory sectors, tiles overlap by a sector, and each line takes
  // the whole sectors that lie in the tile.
  const int sector = kSectorBytes / size;
  const bool shifts = block == 1 && info.stride(across) % sector != 0 && side >= 2 * sector &&
                      blocks_across >= side && blocks_down >= 8 * side;
  const int area = side * side * (shifts || (word == 1 && blocks_across < side / 2) ? 2 : 1);
  if (blocks_across * blocks_down < area / 4) return false;
  const int wide = shifts ? side : PowerFor(blocks_across, area / PowerFor(blocks_down, side));
  const int high = area / wide;
  const int overlap = shifts ? sector : 0;
  const int pitch = high + std::clamp(kBanks / wide, 1, high) * word;

  const int threads = TransposeThreads(tile);
  const int64_t elements = int64_t{block} * wide * pitch * block;
  if (tile < 4) r.Check(InvalidArgument("tile must be 0, or at least 4"));
  if (tile < 4 || !r.CheckGroup(threads)) return true;
  if (elements * size > r.device().local_memory_bytes) return false;

  writer::LaunchWriter w("transpose", r.lowering());
  w.RequireLocalSize({threads, 1, 1});
  const VectorAccess src(w, "src", src_view, Access::kRead, {across, block});
  const VectorAccess dst(w, "dst", t->dst, Access::kWrite, {down, block});
  const writer::Array staged = writer::Array::Local(w, "staged", info.dtype, elements);
  Dims tiles = info.shape;
  tiles[across] = CeilDiv(blocks_across, wide);
  tiles[down] = CeilDiv(blocks_down + overlap, high - overlap);
  Coordinates matrix = Decompose(w, "tiles", KernelWriter::GroupId(0), tiles);
  const Tile left = w.Let("left", matrix[across] * (wide * block));
  const Tile top = w.Let("top", matrix[down] * ((high - overlap) * block) - overlap);
  matrix[across] = 0;
  matrix.pop_back();
  const auto place = [&](int row_in_block, const Tile& across_block, const Tile& down_block) {
    return ((row_in_block * wide + across_block) * pitch + down_block) * block;
  };
  // The work-item's i-th block, if the group counts along lines of `length`: the line, and where.
  const auto nth = [&](int i, int length) {
    const Tile id = KernelWriter::LocalId(0);
    return std::pair(writer::Quotient(id, length) + i * threads / length,
                     writer::Remainder(id, length) + i * threads % length);
  };

  // Clamped, not guarded, so that all of a work-item's loads are in flight at once.
  const writer::Address src_start = Let(w, "src_start", src.AddressOf(matrix));
  std::vector<Tile> blocks(area / threads);
  for (int i = 0; i < area / threads; ++i) {
    const auto [y, x] = nth(i, wide);
    const Tile wanted = shifts ? Max(top + y, 0) : top + y * block;
    const Tile line = w.Let("line", Min(wanted, dst.Dim(down) - block));
    const writer::Address column =
        src_start + src.Distance(across, Min(left + x * block, dst.Dim(across) - block));
    std::vector<Tile> rows(block);
    for (int row = 0; row < block; ++row)
      rows[row] = src.Load(column + t->ToLine(w, src, line + row));
    blocks[i] = Tile::JoinRows(rows).Transposed();
  }
  for (int i = 0; i < area / threads; ++i) {
    const auto [y, x] = nth(i, wide);
    for (int row = 0; row < block; ++row) staged.Store(place(row, x, y), blocks[i].Row(row), block);
  }
  w.Barrier();
  const writer::Address dst_start = Let(w, "dst_start", dst.AddressOf(matrix));
  for (int i = 0; i < area / threads; ++i) {
    const auto [x, y] = nth(i, high);
    const Tile line = w.Let("line", left + x * block);
    const writer::Address start = Let(w, "start", dst_start + dst.Distance(across, line));
    const Tile own = shifts ? Tile(y < high - overlap) : Tile(true);
    const Tile from =
        shifts
            ? w.Let("from", (y + Cast(-start.element & (sector - 1), DataType::kS32)) & (high - 1))
            : y;
    const Tile column = w.Let("column", top + from * block);
    std::vector<Tile> rows(block);
    for (int row = 0; row < block; ++row)
      rows[row] = staged.Load(place(row, x, from), block, block);
    w.If(own && line < dst.Dim(across) &&
             Cast(column, DataType::kU32) < Cast(dst.Dim(down), DataType::kU32),
         [&] {
           for (int row = 0; row < block; ++row)
             dst.Store(start + dst.Distance(down, column) + dst.Distance(across, row), rows[row]);
         });
  }
  r.Add(w.FinishLaunch(Window::Of({SaturatingProduct(tiles) * threads})));
  return true;
}

// The last block along a side overlaps the one before, and writes some of the same values again.
bool AddBlockTranspose(RecipeWriter& r, const TensorView& src_view, const TensorView& dst_view,
                       int block) {
  constexpr int kLineBytes = 64;
  const std::optional<Transposition> t = Transposition::Of(src_view, dst_view);
  if (!t || t->dst.info.dim(t->across) * t->dst.info.dim(-1) < 4 * block * block) return false;
  const int across = t->across;
  const int down = t->down();
  Dims grid = t->dst.info.shape;
  const auto wide = static_cast<int>(std::min<int64_t>(grid[across], block));
  const auto high = static_cast<int>(std::min<int64_t>(grid[down], block));
  // A work-item goes across whole cache lines of src, and its neighbours down those of dst.
  const int reach = wide * std::max(2 * kLineBytes / (wide * SizeOf(src_view.info.dtype)), 1);
  grid[across] = CeilDiv(grid[across], reach);
  grid[down] = CeilDiv(grid[down], high);
  GridKernel w(r, "transpose", grid);
  const VectorAccess src =
      VectorAccess(w, "src", src_view, Access::kRead, {across, block}).Narrowed(wide, 1);
  const VectorAccess dst =
      VectorAccess(w, "dst", t->dst, Access::kWrite, {down, block}).Narrowed(high, 1);
  const Tile top = w.Let("top", Min(w.at()[down] * high, dst.Dim(down) - high));
  const Tile first = w.Let("first", w.at()[across] * reach);
  const Tile end = w.Let("end", first + Min(dst.Dim(across) - first, reach));
  w.For("column", {first, end, wide, 1}, [&](const Tile& column) {
    Coordinates corner(w.at().begin(), w.at().end() - 1);
    corner[across] = w.Let("left", Min(column, dst.Dim(across) - wide));
    const writer::Address from = Let(w, "from", src.AddressOf(corner));
    std::vector<Tile> rows(high);
    for (int y = 0; y < high; ++y) rows[y] = src.Load(from + t->ToLine(w, src, top + y));
    corner.push_back(top);
    const writer::Address to = Let(w, "to", dst.AddressOf(corner));
    for (int x = 0; x < wide; ++x)
      dst.Store(to + dst.Distance(across, x), Tile::JoinRows(rows).Column(x).Transposed());
  });
  w.End();
  return true;
}

}  // namespace tessera

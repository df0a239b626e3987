// An MMA atom describes a tensor core's multiply-accumulate instruction as data: its shape, its
// types, and which lane of the subgroup holds which element of each fragment. Kernels and the
// portable emulation take all of that from the atom, so they assume no vendor and no subgroup
// width.
//
// A lane holds its part of an accumulator as a Tile. This finds where element (r, c) of it lies:
//
//   const MmaAtom& atom = w.lowering().atom();
//   const Tile lane = atom.Lane(KernelWriter::LocalId(0));
//   const Tile sum = w.Var("sum", atom.ZeroSums(DataType::kF32, 16, 64));  // 2x16 in kM16N8.
//   const Tile row = atom.sums.FirstRow(lane) + r * atom.sums.row_step;
//   const Tile column = atom.sums.FirstColumn(lane) + atom.sums.ColumnOffset(c);
//
// Each MMA instruction adds a * transpose(b) to an m x n accumulator, where a is m x k and b is
// n x k.

#ifndef TESSERA_CL_WRITER_MMA_ATOM_H_
#define TESSERA_CL_WRITER_MMA_ATOM_H_

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "cl/writer/divisor.h"
#include "cl/writer/tile.h"
#include "core/data_type.h"

namespace tessera::writer {

// How a matrix is spread over the registers of a subgroup. Lanes take `run` neighbouring columns
// each, side by side, and later lanes take the rows below. The pattern then repeats across and
// down. With {8, 4, 2}, the elements belong to these lanes:
//
//   row 0:   0  0  1  1  2  2  3  3 |  0  0  1  1 ...
//   row 1:   4  4  5  5  6  6  7  7 |  4  4  5  5 ...
//   row 7:  28 28 29 29 30 30 31 31 | 28 28 29 29 ...
//   row 8:   0  0  1  1  2  2  3  3 |  0  0  1  1 ...
struct LaneMap {
  // The columns after which the pattern repeats.
  constexpr int column_step() const { return lanes_per_row * run; }

  // The row and the column of a lane's first element.
  Tile FirstRow(const Tile& lane) const { return Quotient(lane, lanes_per_row); }
  Tile FirstColumn(const Tile& lane) const { return Remainder(lane, lanes_per_row) * run; }
  // How far column `own` of a lane's tile lies from its first, in the matrix.
  constexpr int ColumnOffset(int own) const { return own / run * column_step() + own % run; }

  // The size of a lane's tile, for a matrix of this size.
  constexpr int OwnRows(int rows) const { return rows / row_step; }
  constexpr int OwnColumns(int columns) const { return columns / lanes_per_row; }

  int row_step = 1;  // Between a lane's rows. Times lanes_per_row, it is the subgroup width.
  int lanes_per_row = 1;
  int run = 1;
};

struct MmaAtom {
  int k(DataType operand) const { return k_bytes / SizeOf(operand); }
  bool Takes(DataType operand) const { return std::ranges::count(operand_types, operand) > 0; }

  // The subgroup of a work-item, and its lane in that, from its local id.
  Tile Subgroup(const Tile& local_id) const { return Quotient(local_id, subgroup_width); }
  Tile Lane(const Tile& local_id) const { return Remainder(local_id, subgroup_width); }

  // The rows of a lane's tile that one instruction updates.
  constexpr int sum_rows() const { return sums.OwnRows(m); }
  // Where those lie in the matrix, if the first lies at `first`.
  std::vector<Tile> SumRowsFrom(const Tile& first) const {
    std::vector<Tile> rows(sum_rows());
    for (int r = 0; r < sum_rows(); ++r) rows[r] = first + r * sums.row_step;
    return rows;
  }
  // A lane's part of an accumulator of zeros. Its size is a multiple of m x n.
  Tile ZeroSums(DataType type, int rows, int columns) const {
    return Tile::Constant(type, 0, sums.OwnRows(rows), sums.OwnColumns(columns));
  }

  // Whether an accumulator, rounded to `operand`, already lies in the lanes where the next
  // instruction wants its `a`. FlashAttention needs that to keep its probabilities in registers.
  bool SumsCanBecomeOperand(DataType operand) const {
    return a.has_value() && a->lanes_per_row == sums.lanes_per_row &&
           a->run * 4 == sums.run * SizeOf(operand);
  }

  // One subgroup's share of an instruction.
  int m = 1;
  int n = 1;
  int k_bytes = 4;  // The depth is fixed in bytes, so narrower types go deeper.
  // Floats are summed in f32, after f32 operands are cut to TF32. Integers wrap in 32 bits.
  std::span<const DataType> operand_types;

  int subgroup_width = 1;  // A subgroup is this many work-items with consecutive local ids.
  int subgroups = 1;       // Those that issue an instruction together, each on m rows of its own.

  LaneMap sums;
  // The operands' lane maps, whose columns are 32-bit words. An operand that the instruction can
  // only read from local memory has none.
  std::optional<LaneMap> a;
  std::optional<LaneMap> b;
};

inline constexpr std::array kM16N8Types = {DataType::kF16, DataType::kBF16, DataType::kF32,
                                           DataType::kS8, DataType::kU8};

// The shape of mma.sync.m16n8, which the portable lowering emulates unless it is given another.
inline constexpr MmaAtom kM16N8 = {.m = 16,
                                   .n = 8,
                                   .k_bytes = 32,
                                   .operand_types = kM16N8Types,
                                   .subgroup_width = 32,
                                   .sums = {.row_step = 8, .lanes_per_row = 4, .run = 2},
                                   .a = LaneMap{.row_step = 8, .lanes_per_row = 4, .run = 1},
                                   .b = LaneMap{.row_step = 8, .lanes_per_row = 4, .run = 1}};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_MMA_ATOM_H_

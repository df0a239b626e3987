// Transposes a square tile in a CPU's vector registers.

#ifndef TESSERA_CL_KERNELS_SQUARE_TRANSPOSE_H_
#define TESSERA_CL_KERNELS_SQUARE_TRANSPOSE_H_

#include <vector>

#include "cl/writer/kernel_writer.h"

namespace tessera {

// The side is a power of two. Each stage swaps the blocks beside a diagonal by shuffles of two
// vectors, where Tile::Transposed would leave the compiler to move each element.
inline writer::Tile TransposedSquare(writer::KernelWriter& w, writer::Tile square) {
  using writer::Tile;
  const int side = square.rows();
  for (int block = side / 2; block > 0; block /= 2) {
    std::vector<Tile> rows(side);
    for (int row = 0; row < side; ++row) {
      std::vector<Tile> pieces;
      for (int column = 0; column < side; column += block) {
        const int swapped = (row ^ column) & block;
        pieces.push_back(square.Slice(row ^ swapped, column ^ swapped, 1, block));
      }
      rows[row] = Tile::JoinColumns(pieces);
    }
    square = w.Var("shuffled", Tile::JoinRows(rows));
  }
  return square;
}

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_SQUARE_TRANSPOSE_H_

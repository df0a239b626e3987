#include "cl/writer/local_matrix.h"

#include "cl/writer/divisor.h"

namespace tessera::writer {

Tile LocalMatrix::IndexOf(const Tile& row, const Tile& column) const {
  const Tile line = Remainder(Quotient(row, 128 / row_bytes()), row_bytes() / 16);
  return start + (row * columns + (column ^ (line * (16 / SizeOf(array.dtype())))));
}

}  // namespace tessera::writer

#include "cl/writer/local_matrix.h"

#include "absl/strings/str_cat.h"
#include "cl/writer/divisor.h"
#include "cl/writer/lowering.h"

namespace tessera::writer {

LocalMatrix LocalMatrix::Declare(KernelWriter& w, absl::string_view name, DataType type, int rows,
                                 int columns) {
  // Only hardware that swizzles by address needs the full alignment.
  const int alignment = w.lowering().bulk_copy_engine() != nullptr ? kAlignmentBytes : 128;
  return {Array::Local(w, name, type, int64_t{rows} * columns, alignment), columns};
}

Tile LocalMatrix::IndexOf(const Tile& row, const Tile& column) const {
  if (row_bytes() != 32 && row_bytes() != 64 && row_bytes() != 128) {
    return Tile::Error(
        absl::StrCat("a local matrix has rows of 32, 64 or 128 bytes, not ", row_bytes()));
  }
  const Tile line = Remainder(Quotient(row, 128 / row_bytes()), row_bytes() / 16);
  return start + (row * columns + (column ^ (line * (16 / SizeOf(array.dtype())))));
}

Tile LocalMatrix::OperandIndex(const Tile& row, const Tile& depth) const {
  if (panel_rows == 0) return IndexOf(row, depth);
  return From(Quotient(row, columns) * panel_rows).IndexOf(depth, Remainder(row, columns));
}

}  // namespace tessera::writer

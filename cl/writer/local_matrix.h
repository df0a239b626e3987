// A row-major matrix in local memory, swizzled as tensor cores and TMA expect.
//
// A row is 32, 64 or 128 bytes. Within each row the 16-byte pieces are permuted, by exclusive-or
// with the low bits of the number of the 128-byte line, so that one piece from each of 8
// consecutive rows falls in different banks, and reading them causes no bank conflict. The pattern
// repeats every 8 rows.

#ifndef TESSERA_CL_WRITER_LOCAL_MATRIX_H_
#define TESSERA_CL_WRITER_LOCAL_MATRIX_H_

#include "absl/strings/string_view.h"
#include "cl/writer/array.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

struct LocalMatrix {
  // The pattern is one of address bits, so the array must be aligned to its period.
  static constexpr int kAlignmentBytes = 1024;
  static constexpr int kPeriodRows = 8;

  // A new one, shared by the work-group.
  static LocalMatrix Declare(KernelWriter& w, absl::string_view name, DataType type, int rows,
                             int columns);

  int row_bytes() const { return columns * SizeOf(array.dtype()); }
  // The rows from `first` on, which must be a multiple of the period.
  LocalMatrix From(const Tile& first) const {
    return {array, columns, start + first * columns, panel_rows};
  }
  // The index in the array of an element. Up to 16 aligned bytes from there are neighbours.
  Tile IndexOf(const Tile& row, const Tile& column) const;
  // The same for an element of the MMA operand that it holds, which may be transposed.
  Tile OperandIndex(const Tile& row, const Tile& depth) const;

  Array array;
  int columns = 0;
  Tile start = 0;
  // If set, it holds a 16-bit operand transposed, or "MN-major", in panels of so many rows. Each
  // row of a panel has `columns` of the operand's rows at one depth.
  int panel_rows = 0;
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_LOCAL_MATRIX_H_

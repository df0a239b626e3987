// An operand's block in local memory, for the blocked main loop. It holds 32-bit words, each of k0
// consecutive values along the depth. Floats become f32. 8-bit values become f32 or s16 with their
// zero point taken off, or for k0 = 4 stay bytes.

#ifndef TESSERA_CL_KERNELS_CONTRACTION_OPERAND_BLOCK_H_
#define TESSERA_CL_KERNELS_CONTRACTION_OPERAND_BLOCK_H_

#include <optional>

#include "cl/kernels/contraction/line_reader.h"
#include "cl/kernels/contraction/schedule.h"

namespace tessera::contraction {

// How one operand is stored, and how it gets there.
struct BlockForm {
  // The main loop broadcasts the words of a, so they may lie either way. It loads vectors of b's
  // rows.
  static BlockForm OfA(const Contraction& c, const Schedule& s);
  static BlockForm OfB(const Contraction& c, const Schedule& s);

  DataType line_type() const;
  int longest_line() const { return along == kRow ? rows : words * k0; }
  int pitch() const;        // In words.
  int strip_lines() const;  // Those that are read together and then rearranged; else 0.
  int strip_pitch() const;
  int64_t LocalBytes() const;
  // The cycles that packing an element takes, roughly.
  double Cost() const;

  MatrixView view;
  int rows = 1;
  int tile_rows = 1;  // A block's rows are padded with zeros to a multiple of this.
  int words = 1;      // Along the depth.
  int k0 = 1;
  Index along = kColumn;        // The lines that are read.
  bool rows_adjacent = false;   // In the block. Otherwise a row's words are.
  bool signed_bytes = false;    // For k0 = 4. Bytes of the other kind are moved by 128.
  int64_t left_zero_point = 0;  // What the stored values still have.
};

class OperandBlock {
 public:
  OperandBlock(LaunchWriter& w, const BlockForm& form, const Tile& batch, const DeviceInfo& device);

  const BlockForm& form() const { return form_; }
  void Pack(const Tile& first_row, const Tile& rows, const Tile& first_depth, const Tile& depth);
  writer::Array At(const Tile& row, const Tile& word) const;
  // The word of a later row than that of `at`, as f32 or u32. Adjacent rows may be read together.
  Tile Words(const writer::Array& at, int row, int count = 1) const;
  // For k0 = 4: adds the sum of each row's bytes to `sums`.
  void AddRowSums(const writer::Array& sums, const Tile& rows, const Tile& words) const;

 private:
  writer::Array From(const writer::Array& array, const Tile& word) const;
  Tile Load(const writer::Array& array, int word, int count) const;
  void Store(const writer::Array& array, int word, const Tile& row) const;
  void Interleave(const Tile& word, const Tile& rows) const;
  void Transpose(const Tile& row, const Tile& words) const;

  KernelWriter& w_;
  BlockForm form_;
  const DeviceInfo& device_;
  LineReader reader_;
  writer::Array block_;
  std::optional<writer::Array> strip_;
};

}  // namespace tessera::contraction

#endif  // TESSERA_CL_KERNELS_CONTRACTION_OPERAND_BLOCK_H_

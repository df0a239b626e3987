// The primitives for which a device family may have instructions of its own.
//
// This class is the portable lowering, in plain OpenCL C 1.2; those in cl/targets override parts of
// it. Each primitive is one instruction or one step of a pipeline, and has the same meaning and
// data layout everywhere. So a kernel's tiling, tails and epilogue can be checked on any device.

#ifndef TESSERA_CL_WRITER_LOWERING_H_
#define TESSERA_CL_WRITER_LOWERING_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cl/writer/array.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/local_matrix.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

class BulkCopyEngine;

// The work-items that share a matrix fragment: 32 with consecutive local ids.
inline constexpr int kWarp = 32;
inline constexpr int kFragmentRows = 16;
inline constexpr int kFragmentColumns = 8;
inline constexpr int kFragmentDepthBytes = 32;

// One warp's sum += a * transpose(b), over kFragmentDepthBytes of each row.
//
// `sum` holds 16x8 fragments. Its element (2i + r, 2j + c), in lane l, belongs to row
// first_row + i * row_spacing + 8r + l / 4 of `a` and to row 8j + 2 (l % 4) + c of `b`. It is f32
// for f16, bf16 and f32 operands, the last truncated to TF32, and a wrapping u32 for u8 and s8.
struct MmaStep {
  Tile sum;
  LocalMatrix a;
  LocalMatrix b;   // A multiple of 16 rows.
  Tile first_row;  // A multiple of 16. Where warps work in fours, 16 times the warp's number.
  int row_spacing = kFragmentRows;
  int first_column = 0;
};

// 16 rows of a warp's sums, rounded to f16 or bf16, as the left operand of further steps. A
// lowering keeps them in one of the two places.
struct OperandFragments {
  Tile words;
  std::optional<Array> array;
  int depth = 0;
};

// One warp's sum += a * b, over 16 columns of `a` and as many rows of `b`. `sum` is laid out as in
// a MmaStep, with 16 rows and b's columns.
struct ChainedMmaStep {
  Tile sum;
  OperandFragments a;
  LocalMatrix b;
  int first_depth = 0;
};

class Lowering {
 public:
  explicit Lowering(bool native_half = false) : native_half_(native_half) {}
  virtual ~Lowering() = default;

  bool native_half() const { return native_half_; }
  // The widest vector in which to keep a variable.
  virtual int vector_width() const { return 16; }
  // Whether kernels take their numbers as one struct, for a driver whose launches cost by the
  // parameter.
  virtual bool numbers_in_struct() const { return false; }
  // A kernel whose parameters would take more reads its numbers from a buffer.
  int max_parameter_bytes() const { return max_parameter_bytes_; }
  void set_max_parameter_bytes(int bytes) { max_parameter_bytes_ = bytes; }
  // Asks that this many work-groups fit a compute unit at once, if need be by using fewer
  // registers.
  virtual void RequestResidentGroups(KernelWriter& w, int groups) const;

  // The most values to move in one access to memory with the given alignment.
  virtual int AccessWidth(int value_bytes, int alignment_bytes) const;
  // Array::Load and Array::Store.
  virtual Tile Load(const Array& array, const Tile& index, int count, int alignment) const;
  virtual void Store(const Array& array, const Tile& index, const Tile& row, int alignment) const;
  // Load if `valid`. Otherwise nothing is read, and every element is the scalar `otherwise`, or 0.
  virtual Tile LoadOr(const Array& array, const Tile& index, int count, int alignment,
                      const Tile& valid, const std::optional<Tile>& otherwise) const;
  // The u16 bits of f32 values that f16 holds exactly.
  Tile ExactHalfBits(KernelWriter& w, const Tile& values) const;

  // Of f32 values, within 3 ULPs. A subnormal result may be 0.
  virtual Tile Exp2(KernelWriter& w, const Tile& x) const;
  // The greater or the lesser of two f32 values, and NaN if either is.
  virtual Tile MinOrMax(KernelWriter& w, const Tile& a, const Tile& b, bool greatest) const;

  // sum + the dot product of the four u8 or s8 values in each of two u32 scalars, as a wrapping
  // u32.
  virtual Tile DotAccumulate(KernelWriter& w, const Tile& sum, const Tile& a, DataType a_type,
                             const Tile& b, DataType b_type) const;

  // Work-items within an aligned run of shuffle_width() can read each other's 32-bit scalars: the
  // result is `value` of the work-item whose id differs in the bits of `mask`.
  virtual int shuffle_width() const { return 1; }
  virtual Tile ShuffleXor(KernelWriter& w, const Tile& value, int mask) const;
  // A barrier for at least the warp. All work-items that compute must reach it.
  virtual void SyncWarp(KernelWriter& w) const { w.Barrier(); }

  // Starts to copy 4, 8 or 16 aligned bytes from global to local memory, or zeros if not `valid`.
  // Copies are committed in groups; WaitForCopies returns once at most `pending` are unfinished.
  virtual void StartCopy(const Array& to, const Tile& to_index, const Array& from,
                         const Tile& from_index, int count, const Tile& valid) const;
  virtual void CommitCopies(KernelWriter& w) const;
  virtual void WaitForCopies(KernelWriter& w, int pending) const;

  // Whether MatrixSteps run on hardware that truncates as it sums.
  virtual bool has_tensor_cores() const { return false; }
  // Steps are issued in groups between Begin and Commit, and may run in the background: their
  // operands and sum are in use until WaitForMmaGroups leaves at most `pending` later groups.
  // `changed` names their registers that other code has written since the last step.
  virtual void BeginMmaGroup(KernelWriter& w, const std::vector<Tile>& changed) const;
  virtual void IssueMma(KernelWriter& w, const MmaStep& step) const;
  // All work-items that compute must reach SumsToOperand.
  virtual OperandFragments SumsToOperand(KernelWriter& w, const Tile& sum, DataType type) const;
  virtual void IssueChainedMma(KernelWriter& w, const ChainedMmaStep& step) const;
  virtual void CommitMmaGroup(KernelWriter& w) const;
  virtual void WaitForMmaGroups(KernelWriter& w, const Tile& sum, int pending) const;

  // Null if there is none.
  virtual const BulkCopyEngine* bulk_copy_engine() const { return nullptr; }

 private:
  bool native_half_;
  int max_parameter_bytes_ = 1024;  // The least that OpenCL's full profile allows.
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_LOWERING_H_

// Hardware that copies whole boxes of a tensor to and from a LocalMatrix in the background, with
// the signals through which some warps of a group feed others.
//
// This has no portable lowering, because a warp that spins on a signal would starve the others on a
// CPU. Without an engine, a Pipeline runs in lockstep and boxes are moved by ordinary copies.

#ifndef TESSERA_CL_WRITER_BULK_COPY_ENGINE_H_
#define TESSERA_CL_WRITER_BULK_COPY_ENGINE_H_

#include "cl/writer/array.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/local_matrix.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

// An element of a local u64 array. Each of its phases ends when the expected arrivals are in.
struct Mbarrier {
  Array array;
  Tile index;
};

// A batch of row-major matrices whose address and strides are multiples of 16 bytes, and the size
// of the boxes in which it is copied. Reads outside it give zeros, and writes there are dropped,
// from the next multiple of 16 bytes on.
struct TensorMap {
  DataType dtype = DataType::kF16;
  Tile batches, rows, columns;  // s32.
  Tile batch_bytes, row_bytes;  // s64 strides.
  Tile box_rows;                // s32, at most 256.
  int box_columns = 0;          // Those of the LocalMatrix.
};

struct BoxPosition {
  Tile batch, row, column;
};

class BulkCopyEngine {
 public:
  // A descriptor is a global array of this many u32, aligned to 128 bytes and written by an earlier
  // kernel.
  static constexpr int kDescriptorWords = 64;

  virtual ~BulkCopyEngine() = default;

  virtual void WriteDescriptor(const Array& descriptor, const TensorMap& tensor) const = 0;
  // Points the descriptor at its tensor, which starts at `offset` in `array`. One work-item of each
  // group does this, before a barrier, in every launch: a driver may move a buffer between two.
  virtual void AttachDescriptor(const Array& descriptor, const Array& array,
                                const Tile& offset) const = 0;

  // The signal's phase then also waits for the box.
  virtual void StartLoad(const LocalMatrix& to, int rows, const Array& descriptor,
                         const BoxPosition& from, const Mbarrier& mbarrier) const = 0;
  virtual void StartStore(const Array& descriptor, const BoxPosition& to,
                          const LocalMatrix& from) const = 0;
  // Until at most `pending` of this work-item's stores still read local memory.
  virtual void WaitForStores(KernelWriter& w, int pending) const = 0;
  // Orders ordinary writes to local memory before the engine's, or a matrix unit's, reads.
  virtual void FenceLocalWrites(KernelWriter& w) const = 0;

  virtual void Initialize(const Mbarrier& mbarrier, int arrivals) const = 0;
  virtual void Arrive(const Mbarrier& mbarrier) const = 0;
  // The signal's phase then also waits for this work-item's Lowering::StartCopy calls so far.
  virtual void AttachCopies(const Mbarrier& mbarrier) const = 0;
  // For the end of the latest phase whose number has this parity.
  virtual void Wait(const Mbarrier& mbarrier, const Tile& parity) const = 0;
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_BULK_COPY_ENGINE_H_

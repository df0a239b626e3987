// Sorts each line of a tensor of integer keys, and keeps its first k entries. An entry is a key and
// its position in the line. Greater keys come first, and equal ones keep their order.
//
// It is a merge sort. A work-item sorts a few entries in registers, its work-group merges those in
// local memory, and further launches merge the groups' runs, each cut off at k. Every merge follows
// a merge path: a work-item finds its start by a binary search, and goes on in sequence.
// sort_runs.h has other ways to make the first runs: radix sorts, and selection with a heap. A long
// line may instead be sorted whole, by a radix sort across the device.
//
// For a small k, the line is first dealt into chunks. Only the k chunks with the greatest maxima
// can hold any of the result, so only the maxima and those chunks are sorted.

#ifndef TESSERA_CL_KERNELS_GENERATORS_SORT_H_
#define TESSERA_CL_KERNELS_GENERATORS_SORT_H_

#include <cstdint>
#include <functional>

#include "cl/kernels/generators/vector_access.h"
#include "cl/kernels/recipe_writer.h"

namespace tessera {

struct SortSchedule {
  // For SortKeys of this shape and these bits.
  static SortSchedule For(const DeviceInfo& device, const Dims& shape, int64_t k, int bits);
  // For AddRanking.
  static SortSchedule For(const DeviceInfo& device, const TensorInfo& src, int64_t k) {
    return For(device, src.shape, k, 8 * SizeOf(src.dtype));
  }

  absl::Status Check() const;
  // Whether one work-item makes each of the first runs, however long.
  bool serial() const { return heap != 0 || (radix != 0 && local == 0); }

  int local = 0;   // With 1, work-groups sort in local memory.
  int select = 0;  // With 1, only the best chunks are sorted.
  int radix = 0;   // With 1, the first runs come from a radix sort.
  int heap = 0;    // With 1, they are selected with a heap.
  int whole = 0;   // With 1, a radix sort in local memory spans the line, and nothing is merged.
  int split = 1;   // If serial, the first runs of a line.
};

// Declares its arguments in a kernel, and returns what reads the element at some coordinates.
using ElementReader = std::function<writer::Tile(const Coordinates&)>;
using ElementSource = std::function<ElementReader(writer::LaunchWriter&)>;

struct SortKeys {
  Dims shape;                      // [lines..., length]
  DataType type = DataType::kS32;  // Or s64.
  int bits = 32;                   // Unless that is all, the keys lie from 0 to 2^bits - 1.
  ElementSource source;
  // Whether many keys are the type's least, and the positions of those need not be kept.
  bool sparse = false;
};

// Returns a temporary of [lines..., k, 2].
TensorView AddSort(RecipeWriter& r, const SortKeys& keys, int64_t k, const SortSchedule& schedule);

// Reads or writes whole entries of such a temporary.
VectorAccess SortEntries(writer::LaunchWriter& w, const std::string& name, const TensorView& view,
                         Access access = Access::kRead);

// The type of the keys that order elements of `type`.
inline DataType SortKeyType(DataType type) {
  return type == DataType::kS64 ? type : DataType::kS32;
}

// Top-k. Returns a temporary of [lines..., k] with the positions of src's greatest or least
// elements, in its SortKeyType.
TensorView AddRanking(RecipeWriter& r, const TensorView& src, int64_t k, bool least,
                      const SortSchedule& schedule);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_SORT_H_

// Sorts each line of a tensor of integer keys, and keeps its first k entries. An entry is a key and
// its position in the line. Greater keys come first, and equal ones keep their order.
//
// It is a merge sort. A work-item sorts a few entries in registers, its work-group merges those in
// local memory, and further launches merge the groups' runs, each cut off at k. Every merge follows
// a merge path: a work-item finds its start by a binary search, and goes on in sequence.
// sort_runs.h has other ways to make the first runs: radix sorts, and selection with a heap.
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
  // For keys of `shape`, which is [lines..., length].
  static SortSchedule For(const DeviceInfo& device, const Dims& shape, int64_t k);

  absl::Status Check() const;
  // Whether one work-item makes each of the first runs, however long.
  bool serial() const { return heap != 0 || (radix != 0 && local == 0); }

  int local = 0;   // With 1, work-groups sort in local memory.
  int select = 0;  // With 1, only the best chunks are sorted.
  int radix = 0;   // With 1, the first runs come from a radix sort.
  int heap = 0;    // With 1, they are selected with a heap.
  int split = 1;   // If serial, the first runs of a line.
};

// Declares its arguments in a kernel, and returns what reads the element at some coordinates.
using ElementReader = std::function<writer::Tile(const Coordinates&)>;
using ElementSource = std::function<ElementReader(writer::LaunchWriter&)>;

// The keys have `shape` and `type`, which is s32 or s64. Returns a temporary of [lines..., k, 2].
// Keys that differ at all must differ above their lowest `idle_bits`.
TensorView AddSort(RecipeWriter& r, const Dims& shape, DataType type, const ElementSource& keys,
                   int64_t k, const SortSchedule& schedule, int idle_bits = 0);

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

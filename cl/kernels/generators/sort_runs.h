// The parts of sort.h: its entries, and the ways other than merging to make its first sorted runs.

#ifndef TESSERA_CL_KERNELS_GENERATORS_SORT_RUNS_H_
#define TESSERA_CL_KERNELS_GENERATORS_SORT_RUNS_H_

#include <cstdint>

#include "cl/kernels/generators/sort.h"

namespace tessera {

inline writer::Tile Precedes(const writer::Tile& a, const writer::Tile& b) {
  return a.At(0, 0) > b.At(0, 0) || (a.At(0, 0) == b.At(0, 0) && a.At(0, 1) < b.At(0, 1));
}

// `entry` if it is real, and otherwise one that follows all real ones.
inline writer::Tile OrPadding(const writer::Tile& real, const writer::Tile& entry) {
  const DataType type = entry.dtype();
  return Select(real, entry,
                writer::Tile::JoinColumns(
                    {writer::Tile::Integer(type, type == DataType::kS64 ? INT64_MIN : INT32_MIN),
                     writer::Tile::Integer(type, INT32_MAX)}));
}

inline Coordinates WithLast(Coordinates at, const writer::Tile& last) {
  at.back() = last;
  return at;
}

inline Dims WithLast(Dims shape, int64_t last) {
  shape.back() = last;
  return shape;
}

inline TensorView EntryScratch(RecipeWriter& r, DataType type, Dims shape) {
  shape.push_back(2);
  return r.Scratch("entries", type, shape);
}

// Sorts each `span` entries of a line by themselves, and keeps the first `kept` of them.
struct RunSort {
  Dims RunsShape() const { return WithLast(shape, CeilDiv(shape.back(), span)); }
  DataType type() const { return sorted.info.dtype; }

  Dims shape;            // [lines..., length]
  ElementSource source;  // It gives entries, in the order of their positions.
  int64_t span = 1;
  int64_t kept = 1;
  int idle_bits = 0;  // The keys' lowest bits, where they never decide.
  TensorView sorted;  // The runs lie `kept` apart.
};

// One work-item takes a run, as suits a CPU. The first keeps the best so far in a heap, which most
// entries never enter. The second is a radix sort, from the lowest byte to the highest.
void AddHeapSelection(RecipeWriter& r, const RunSort& runs);
void AddSerialRadixSort(RecipeWriter& r, const RunSort& runs);

// A radix sort in the local memory of a work-group. The span must be RadixSpan's.
void AddLocalRadixSort(RecipeWriter& r, const RunSort& runs);
int64_t RadixSpan(const DeviceInfo& device, int64_t length, DataType type);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_SORT_RUNS_H_

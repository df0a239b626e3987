// The ways of scatter.h, each in a file of its own.

#ifndef TESSERA_CL_OPS_INDEXING_SCATTER_KERNELS_H_
#define TESSERA_CL_OPS_INDEXING_SCATTER_KERNELS_H_

#include <cstdint>

#include "cl/ops/indexing/scatter.h"

namespace tessera {

// How the work-groups of owners share the cells. A row is one target of one line.
struct OwnedTiling {
  OwnedTiling(const DeviceInfo& device, const ScatterLayout& layout, const ScatterSchedule& s);

  bool fits;  // Whether 32 bits count the rows, the updates and the work-items.
  int64_t local_bytes;
  int64_t vectors;  // Of a slice.
  int lanes;        // The work-items that share a row.
  int64_t across;   // The work-groups that do.
  int64_t rows;     // Of a work-group.
  int64_t down;     // The work-groups that share the rows.
  int64_t scanned;  // About how many updates each looks through.
};

// The bytes of a cell's accumulators, or 0 if the device has none for these updates.
int AccumulatorBytes(const DeviceInfo& device, const ScatterLayout& layout);

// These two write every cell, starting from the initial ones.
void AddOwnedScatter(RecipeWriter& r, const ScatterLayout& layout, const ScatterSchedule& s);
void AddAtomicScatter(RecipeWriter& r, const ScatterLayout& layout, int width);
// These two change the cells that are updated.
void AddDirectScatter(RecipeWriter& r, const ScatterLayout& layout, const ScatterSchedule& s,
                      bool collides);
void AddSortedScatter(RecipeWriter& r, const ScatterLayout& layout, int width);

// Past this many updates for each target, the latency of their loads sets a sorted scatter's time.
inline constexpr int64_t kLongSegment = 64;

}  // namespace tessera

#endif  // TESSERA_CL_OPS_INDEXING_SCATTER_KERNELS_H_

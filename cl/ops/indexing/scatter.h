// Scatters in parallel, with no atomics, so that results are repeatable. The updates are sorted by
// their targets. One work-item then applies the segment of each target, in the updates' own order.
//
// A CPU has too few threads to repay the sort. There a work-item takes, in turn, all the updates
// that could collide.

#ifndef TESSERA_CL_OPS_INDEXING_SCATTER_H_
#define TESSERA_CL_OPS_INDEXING_SCATTER_H_

#include "cl/ops/indexing/indexed.h"

namespace tessera {

struct Scatter {
  Indexed indexed;  // `dense` holds the updates.
  Update update = Update::kReplace;
  bool unique = false;  // Then nothing is sorted.
  OutOfRange out_of_range = OutOfRange::kError;
};

struct ScatterSchedule {
  // For updates that may collide.
  static ScatterSchedule For(const DeviceInfo& device, const Indexed& indexed, int widest);

  int width = 1;
  int serial = 0;  // With 1, nothing is sorted.
};

void AddScatter(RecipeWriter& r, const Scatter& scatter, const ScatterSchedule& schedule);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_INDEXING_SCATTER_H_

// Scatters whose updates may collide, in parallel and still repeatable. There are four ways:
//
//   Owned   One launch. Each work-group owns a few targets, and looks through all the indices for
//           their updates. That suits few updates.
//   Atomic  Updates meet in accumulators whose result does not depend on their order: integers,
//           extremes, the last position, or an exact sum of floats. That suits many for each
//           target.
//   Sorted  The updates are sorted by target, and one work-item applies each target's segment.
//   Serial  A work-item takes, in turn, all the updates that could collide. That suits a CPU.

#ifndef TESSERA_CL_OPS_INDEXING_SCATTER_H_
#define TESSERA_CL_OPS_INDEXING_SCATTER_H_

#include "cl/ops/indexing/scatter_layout.h"

namespace tessera {

struct ScatterSchedule {
  static ScatterSchedule For(const DeviceInfo& device, const Scatter& scatter);

  int width = 1;
  // At most one of these is set. With none, updates are sorted.
  int serial = 0;
  int atomic = 0;
  int owners = 0;  // The work-items of a group.

  int cells = 1;  // The most vectors of dst that an owner has.
};

// Writes all of dst.
void AddScatter(RecipeWriter& r, Scatter scatter, const ScatterSchedule& schedule);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_INDEXING_SCATTER_H_

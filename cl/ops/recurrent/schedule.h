// Which way a recurrent layer runs (see layer.h), with what sizes, and the heuristic that chooses.

#ifndef TESSERA_CL_OPS_RECURRENT_SCHEDULE_H_
#define TESSERA_CL_OPS_RECURRENT_SCHEDULE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "cl/abi/device_info.h"
#include "core/ops/problem.h"

namespace tessera::recurrent {

struct LayerSchedule {
  static LayerSchedule For(const Problem& problem, const DeviceInfo& device);
  // The best resident one. It may need more local memory than there is.
  static LayerSchedule Resident(const Problem& problem, const DeviceInfo& device);

  absl::Status Check(const Problem& problem) const;
  bool resident() const { return fused != 0 && units == 0; }
  // The units that a work-group has room for, in a stage of `all`.
  int Block(int64_t all) const;
  // What such a stage needs, at most, if it is fused.
  int64_t LocalBytes(int gates, int64_t all) const;

  int width = 1;       // The most units that a work-item evaluates at once.
  int fused = 0;       // With 1, products run in the stages' own kernels.
  int persistent = 0;  // With 1, the weights stay in registers for all steps.
  // These apply to either.
  int threads = 1;
  int lanes = 1;  // The work-items, or with `mma` subgroups, that share the depth of a product.
  int rows = 1;   // The sequences of a work-group.
  int units = 0;  // Of a work-group. With 0 it has all, and runs every step.
  // These apply if persistent.
  int mma = 0;          // With 1, tensor cores multiply.
  int patience = 4096;  // How often a work-item looks for the others' results before it gives up.
};

}  // namespace tessera::recurrent

#endif  // TESSERA_CL_OPS_RECURRENT_SCHEDULE_H_

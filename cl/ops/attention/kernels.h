// The two attention kernels.

#ifndef TESSERA_CL_OPS_ATTENTION_KERNELS_H_
#define TESSERA_CL_OPS_ATTENTION_KERNELS_H_

#include <cstdint>

#include "cl/kernels/recipe_writer.h"

namespace tessera::attention {

// On ordinary arithmetic units, for any problem.
struct RowsSchedule {
  int queries = 1;  // That a work-item holds.
  int keys = 1;     // In a step.
  int lanes = 1;    // The most work-items that share a query, each with a part of its depth.
};

void AddRowsKernel(RecipeWriter& r, const Problem& problem, const RowsSchedule& schedule);

// On matrix units, or their portable stand-in. Each warp takes 16 queries.
struct AttentionTiling {
  int warps = 4;
  int keys = 64;      // In a step.
  int stages = 2;     // Of keys and values in local memory.
  int resident = 1;   // The work-groups that should fit a compute unit.
  int producers = 0;  // Four more warps do the copying. Needs a bulk copy engine.
};

// Why the kernel does not apply, if it does not.
absl::Status CheckTensorCoreKernel(const Problem& problem);
int64_t LocalBytes(const Problem& problem, const AttentionTiling& schedule);
void AddTensorCoreKernel(RecipeWriter& r, const writer::Lowering& lowering, const Problem& problem,
                         const AttentionTiling& schedule);

}  // namespace tessera::attention

#endif  // TESSERA_CL_OPS_ATTENTION_KERNELS_H_

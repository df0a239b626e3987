// The two attention kernels. Both are FlashAttention: one launch computes softmax(Q K^T) V for a
// tile of queries, while it streams the keys and values, and never stores the scores. One runs on
// ordinary arithmetic units and serves any problem. The other runs both products on tensor cores:
//
//   RecipeWriter r(device);
//   AddTensorCoreKernel(r, TensorCoresNamed("mma"), problem, {.warps = 4, .keys = 64});
//   absl::StatusOr<Recipe> recipe = r.Finish();
//
// They do not check their tiling against the device; attention.cc does. online_softmax.h holds the
// arithmetic that they share.

#ifndef TESSERA_CL_OPS_ATTENTION_KERNELS_H_
#define TESSERA_CL_OPS_ATTENTION_KERNELS_H_

#include <cstdint>

#include "cl/kernels/recipe_writer.h"
#include "cl/targets/tensor_cores.h"

namespace tessera::attention {

// The tiling of the kernel for ordinary arithmetic units.
struct RowsSchedule {
  int queries = 1;  // That a work-item holds.
  int keys = 1;     // In a step.
  int lanes = 1;    // The most work-items that share a query, each with a part of its depth.
};

void AddRowsKernel(RecipeWriter& r, const Problem& problem, const RowsSchedule& schedule);

// Why the tensor core kernel does not apply to the problem, if it does not.
absl::Status CheckTensorCoreKernel(const writer::MmaAtom& atom, const Problem& problem);
// The local memory that its queries, keys and values take.
int64_t LocalBytes(const writer::MmaAtom& atom, const Problem& problem,
                   const AttentionTiling& tiling);
void AddTensorCoreKernel(RecipeWriter& r, const TensorCores& cores, const Problem& problem,
                         const AttentionTiling& tiling);

}  // namespace tessera::attention

#endif  // TESSERA_CL_OPS_ATTENTION_KERNELS_H_

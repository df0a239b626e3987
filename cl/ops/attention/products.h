// Attention as two contractions around a softmax kernel, with the scores in the workspace. It
// suits what FlashAttention does badly: f32, heads too deep for the registers, and short sequences
// whose rows would first have to be copied.

#ifndef TESSERA_CL_OPS_ATTENTION_PRODUCTS_H_
#define TESSERA_CL_OPS_ATTENTION_PRODUCTS_H_

#include <cstdint>

#include "cl/ops/attention/task.h"

namespace tessera::attention {

// The task is cut into chunks of batches, heads and queries, which take turns in the workspace.
struct ProductsSchedule {
  int chunk_bits = 26;  // A chunk has at most 2 to this power of scores, or else one query's.
};

// With more, the launches would take too long to write.
inline constexpr int kMostChunks = 256;
bool FitsChunks(const Task& task, const ProductsSchedule& schedule);

// The task must fit, and a query must see a key.
void AddProducts(RecipeWriter& r, const Task& task, const ProductsSchedule& schedule);

}  // namespace tessera::attention

#endif  // TESSERA_CL_OPS_ATTENTION_PRODUCTS_H_

// Top-k: finds the first k elements of each line, in order, by a merge sort whose runs are cut off
// at k. Each element finds its own place by a binary search, so no launch needs a barrier.

#ifndef TESSERA_CL_KERNELS_GENERATORS_RANKING_H_
#define TESSERA_CL_KERNELS_GENERATORS_RANKING_H_

#include <cstdint>

#include "cl/kernels/recipe_writer.h"

namespace tessera {

// `src` is [lines..., length]. Returns a temporary of [lines..., k] that holds the positions in the
// line of the greatest, or least, elements, as s32, or as s64 if src is.
TensorView AddRanking(RecipeWriter& r, const TensorView& src, int64_t k, bool least);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_RANKING_H_

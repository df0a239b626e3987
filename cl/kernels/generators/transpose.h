// A copy whose two tensors are contiguous along different axes. It moves rectangles, so that both
// are accessed in whole cache lines: through local memory, or on a CPU through vector registers.

#ifndef TESSERA_CL_KERNELS_GENERATORS_TRANSPOSE_H_
#define TESSERA_CL_KERNELS_GENERATORS_TRANSPOSE_H_

#include "cl/kernels/recipe_writer.h"

namespace tessera {

// The work-group size for tiles of this side.
int TransposeThreads(int tile);

// The views have one shape, in the order of dst's memory. These return false if the copy is of
// another kind, or would leave most of a rectangle idle.
bool AddTileTranspose(RecipeWriter& r, const TensorView& src, const TensorView& dst, int tile);
bool AddBlockTranspose(RecipeWriter& r, const TensorView& src, const TensorView& dst, int block);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_TRANSPOSE_H_

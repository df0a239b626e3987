// A copy whose two tensors are contiguous along different axes. It goes through local memory, so
// that both are accessed in whole lines.

#ifndef TESSERA_CL_KERNELS_GENERATORS_TRANSPOSE_H_
#define TESSERA_CL_KERNELS_GENERATORS_TRANSPOSE_H_

#include "cl/kernels/recipe_writer.h"

namespace tessera {

// The work-group size for tiles of this side.
int TransposeThreads(int tile);

// The views have one shape, in the order of dst's memory. Returns false if the copy is of another
// kind.
bool AddTranspose(RecipeWriter& r, const TensorView& src, const TensorView& dst, int tile);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_TRANSPOSE_H_

// The resizes whose weights have no table: a crop, whose region is data, and an antialiased one,
// whose filter may be wide. Each axis is a pass of its own, through f32 temporaries.

#ifndef TESSERA_CL_OPS_POOLING_SEPARABLE_RESIZE_H_
#define TESSERA_CL_OPS_POOLING_SEPARABLE_RESIZE_H_

#include "cl/kernels/recipe_writer.h"
#include "core/ops/problem.h"

namespace tessera {

bool NeedsSeparableResize(const Problem& problem);
void AddSeparableResize(RecipeWriter& r, const Problem& problem, int width);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_POOLING_SEPARABLE_RESIZE_H_

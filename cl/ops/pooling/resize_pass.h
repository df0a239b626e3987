// A resize along one axis, by a kernel that computes its own weights. It serves where there can be
// no table: for a crop, whose region is data, and for a very wide or long antialiasing filter.

#ifndef TESSERA_CL_OPS_POOLING_RESIZE_PASS_H_
#define TESSERA_CL_OPS_POOLING_RESIZE_PASS_H_

#include "cl/kernels/recipe_writer.h"
#include "core/ops/problem.h"

namespace tessera {

// The pass whose `to` is the problem's dst also marks what lies outside a crop.
void AddComputedPass(RecipeWriter& r, const Problem& problem, const TensorView& from,
                     const TensorView& to, int axis, int width);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_POOLING_RESIZE_PASS_H_

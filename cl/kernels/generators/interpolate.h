// Resizes along any axes. Positions are exact fractions, so every device picks the same elements.
// The host tabulates them and their weights, except along an axis too long for a table.

#ifndef TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_
#define TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_

#include "cl/kernels/recipe_writer.h"
#include "core/ops/pooling.h"

namespace tessera {

void AddInterpolation(RecipeWriter& r, const Resize& op, const TensorView& src,
                      const TensorView& dst, int width);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_

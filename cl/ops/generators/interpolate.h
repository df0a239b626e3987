// Resizes along any axes. The host tabulates each axis's positions and weights in f64, so every
// device picks the same elements.

#ifndef TESSERA_CL_OPS_GENERATORS_INTERPOLATE_H_
#define TESSERA_CL_OPS_GENERATORS_INTERPOLATE_H_

#include "cl/ops/generators/recipe_writer.h"
#include "core/ops/pooling.h"

namespace tessera {

void AddInterpolation(RecipeWriter& r, const Resize& op, const TensorView& src,
                      const TensorView& dst, int width);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_GENERATORS_INTERPOLATE_H_

// One launch that resizes along some axes, with the taps of axis_taps.h.

#ifndef TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_
#define TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_

#include <vector>

#include "cl/kernels/generators/axis_taps.h"
#include "cl/kernels/recipe_writer.h"
#include "core/ops/pooling.h"

namespace tessera {

// docs/reference/variants.md explains each parameter.
struct InterpolationSchedule {
  int width = 1;
  int pixels = 1;
  int steps = 1;
  int separable = 0;
};

struct Interpolation {
  const Resize& op;
  TensorView src;
  TensorView dst;
  std::vector<int> axes;     // Along the others, src and dst are alike.
  bool skips_zeros = false;  // Whether a tap that weighs nothing must not pass a NaN on.
  TableMaker tables;         // Optional, if there is one axis.
};

void AddInterpolation(RecipeWriter& r, const Interpolation& task, const InterpolationSchedule& s);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_

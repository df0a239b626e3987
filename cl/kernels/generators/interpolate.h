// Resizes along any axes. Positions are exact fractions, so every device picks the same elements.
// The host tabulates them and their weights, except along an axis too long for a table.

#ifndef TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_
#define TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_

#include <cstdint>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/kernels/recipe_writer.h"
#include "core/ops/pooling.h"

namespace tessera {

void AddInterpolation(RecipeWriter& r, const Resize& op, const TensorView& src,
                      const TensorView& dst, int width);

// A position among the elements of an axis. Neither distance is 1 less the other, which would
// cancel.
struct AxisPosition {
  writer::Tile whole;  // Its floor.
  writer::Tile back;   // From there.
  writer::Tile ahead;  // To the next element.
};

// Where the work-item's output lies along an axis of `inputs` elements. `whole` is an s64.
AxisPosition ExactPosition(GridKernel& w, const Resize& op, int axis, int64_t inputs);

// Of the four elements around a position, by Keys' kernel with the parameter `a`.
std::vector<writer::Tile> CubicWeights(writer::KernelWriter& w, const writer::Tile& a,
                                       const writer::Tile& back, const writer::Tile& ahead);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_INTERPOLATE_H_

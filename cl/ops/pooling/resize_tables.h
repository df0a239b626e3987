// Kernels that tabulate a resize's taps where the host cannot: for a crop, whose region is data,
// and for an antialiasing filter whose table would be too large to keep.

#ifndef TESSERA_CL_OPS_POOLING_RESIZE_TABLES_H_
#define TESSERA_CL_OPS_POOLING_RESIZE_TABLES_H_

#include "cl/kernels/generators/axis_taps.h"
#include "cl/kernels/recipe_writer.h"
#include "core/ops/problem.h"

namespace tessera {

// The positions of a crop are clamped to src.
TapTables AddTapTables(RecipeWriter& r, const Problem& problem, int axis, int repeats);

// Gives `outside` to those elements of a crop's dst. It comes last, so that no pass interpolates
// the marks.
void AddOutsideMarks(RecipeWriter& r, const Problem& problem);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_POOLING_RESIZE_TABLES_H_

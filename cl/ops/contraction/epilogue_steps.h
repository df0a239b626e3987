// The steps from which operators put their epilogues together.

#ifndef TESSERA_CL_OPS_CONTRACTION_EPILOGUE_STEPS_H_
#define TESSERA_CL_OPS_CONTRACTION_EPILOGUE_STEPS_H_

#include <vector>

#include "cl/abi/recipe.h"
#include "cl/ops/contraction/epilogue.h"
#include "core/ops/activation.h"
#include "core/ops/problem.h"
#include "core/ops/requantization.h"

namespace tessera::contraction {

// Each adds to `steps` nothing that would leave the value as it is.
void MultiplyBy(std::vector<EpilogueStep>& steps, float alpha);
void AddMultiple(std::vector<EpilogueStep>& steps, float beta, const MatrixView& input);
void AddBias(std::vector<EpilogueStep>& steps,
             const Problem& problem);  // The slot "bias", if filled.
void ApplyActivation(std::vector<EpilogueStep>& steps, const Activation& activation);

// From u32 sums, whose scale is `scale` times that of their column, to `dst`'s type. Tables of
// per-column factors are added to the recipe.
void Requantize(std::vector<EpilogueStep>& steps, Recipe& recipe,
                const Requantization& requantization, float scale,
                const std::vector<float>& column_scales, const TensorInfo& dst);

}  // namespace tessera::contraction

#endif  // TESSERA_CL_OPS_CONTRACTION_EPILOGUE_STEPS_H_

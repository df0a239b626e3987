// Implements the operator of core/ops/output_stage.h, which requantizes s32 sums.

#ifndef TESSERA_CL_OPS_OUTPUT_STAGE_OUTPUT_STAGE_H_
#define TESSERA_CL_OPS_OUTPUT_STAGE_OUTPUT_STAGE_H_

#include "cl/abi/recipe.h"
#include "core/ops/output_stage.h"

namespace tessera {

Implementation ImplementationOf(const OutputStage& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_OUTPUT_STAGE_OUTPUT_STAGE_H_

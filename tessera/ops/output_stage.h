// Requantization of s32 sums.

#ifndef TESSERA_TESSERA_OPS_OUTPUT_STAGE_H_
#define TESSERA_TESSERA_OPS_OUTPUT_STAGE_H_

// IWYU pragma: begin_exports
#include "cl/ops/output_stage/output_stage.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_OUTPUT_STAGE_H_

// What output_stage computes, alone or fused into a quantized product.

#ifndef TESSERA_REFERENCE_OUTPUT_STAGE_H_
#define TESSERA_REFERENCE_OUTPUT_STAGE_H_

#include <cstdint>

#include "core/ops/output_stage.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const OutputStage& op, const Request& request);

// Applies the rule unless dst is s32, and saturates. The sum's scale is the product
// of `scale` and `channel_scale`.
int32_t Requantize(const Requantization& requantization, int64_t sum, float scale,
                   float channel_scale, const TensorInfo& dst);

float ScaleOfChannel(const TensorInfo& info, int64_t channel);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_OUTPUT_STAGE_H_

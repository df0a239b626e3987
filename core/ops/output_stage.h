// Requantization as an operator of its own.

#ifndef TESSERA_CORE_OPS_OUTPUT_STAGE_H_
#define TESSERA_CORE_OPS_OUTPUT_STAGE_H_

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/ops/requantization.h"
#include "core/tensor_info.h"

namespace tessera {

// "output_stage": dst = requantize(src + bias), where the sum is exact.
//   src   s32 [..., channels], with zero point 0, and one scale or one for each channel
//   bias  optional; s32 [channels]
//   dst   u8, s8 (the default) or s16, in src's shape
struct OutputStage {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Requantization requantization;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_OUTPUT_STAGE_H_

#include "core/ops/output_stage.h"

#include <cstdint>
#include <span>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/status.h"

namespace tessera {

const Signature& OutputStage::signature() {
  static const Signature kSignature = {
      .name = "output_stage",
      .summary = "requantizes s32 sums, plus a bias, to 8 or 16 bits",
      .slots = {{"src", Slot::Role::kInput, DataType::kS32},
                {"bias", Slot::Role::kOptionalInput, DataType::kS32},
                {"dst", Slot::Role::kOutput}},
      .dtypes = {DataType::kS8, DataType::kU8, DataType::kS16},
      .compute_library = "CLGEMMLowpOutputStage"};
  return kSignature;
}

void OutputStage::Visit(AttributeVisitor& visitor) { requantization.Visit(visitor); }

absl::StatusOr<TensorInfos> OutputStage::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 1));
  const std::span<const int64_t> outer = std::span(src.shape).first(src.rank() - 1);
  TESSERA_RETURN_IF_ERROR(CheckCount("src's row count", SaturatingProduct(outer)));
  const int64_t channels = src.dim(-1);
  const AccumulatorScale scale = {.channels = src.quantization.scales};
  TESSERA_RETURN_IF_ERROR(CheckAccumulator("src", src, scale, channels));
  TESSERA_RETURN_IF_ERROR(CheckBiasShape(tensors, channels));
  if (const TensorInfo* bias = FindSlot(tensors, "bias")) {
    TESSERA_RETURN_IF_ERROR(CheckAccumulator("bias", *bias, scale, channels));
  }
  const TensorInfo dst = DenseDst(tensors, DataType::kS8, src.shape);
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckRequantization(requantization, scale, dst));
  return TensorInfos{{"dst", dst}};
}

}  // namespace tessera

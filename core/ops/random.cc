#include "core/ops/random.h"

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/status.h"

namespace tessera {

const Signature& RandomNumbers::signature() {
  using enum DataType;
  using enum Slot::Role;
  static const Signature kSignature = {
      .name = "random",
      .summary = "uniform or normal random numbers, from a key and a counter",
      .slots = {{"key", kInput, kU64}, {"counter", kInput, kU64}, {"dst", kOutput}},
      .dtypes = {kF32, kF16, kBF16},
      .accuracy = absl::StrCat(kTrackedAccuracy, "; uniform numbers exact"),
      .onnx = "RandomUniform, RandomNormal, their Like forms, Bernoulli, Multinomial"};
  return kSignature;
}

void RandomNumbers::Visit(AttributeVisitor& visitor) {
  visitor.List("shape", shape);
  visitor.Enum("distribution", distribution, {"uniform", "normal"});
}

absl::StatusOr<TensorInfos> RandomNumbers::Outputs(const TensorInfos& tensors) const {
  for (const char* slot : {"key", "counter"}) {
    TESSERA_RETURN_IF_ERROR(CheckType(slot, tensors.at(slot), {DataType::kU64}));
    TESSERA_RETURN_IF_ERROR(CheckShape(tensors, slot, {}));
  }
  TESSERA_RETURN_IF_ERROR(CheckList("shape", shape, shape.size(), 0));
  TESSERA_RETURN_IF_ERROR(CheckCount("the number of elements", SaturatingProduct(shape)));
  const TensorInfo dst = DenseDst(tensors, DataType::kF32, shape);
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, signature().dtypes));
  return TensorInfos{{"dst", dst}};
}

}  // namespace tessera

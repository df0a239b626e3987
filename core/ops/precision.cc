#include "core/ops/precision.h"

#include "core/status.h"

namespace tessera {

void VisitPrecision(AttributeVisitor& visitor, Precision& precision) {
  static const std::vector<std::string> kNames = {"full", "tf32", "f16_accumulate"};
  visitor.Enum("precision", precision, kNames);
}

absl::Status ValidatePrecision(Precision precision, DataType operands) {
  if (precision == Precision::kTf32 && operands != DataType::kF32) {
    return InvalidArgument("precision=tf32 applies only to f32, not ", NameOf(operands));
  }
  if (precision == Precision::kF16Accumulate && operands != DataType::kF16) {
    return InvalidArgument("precision=f16_accumulate applies only to f16, not ", NameOf(operands));
  }
  return absl::OkStatus();
}

}  // namespace tessera

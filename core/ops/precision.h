// The shortcuts that a caller allows in a floating-point sum of products. Each is a permission: a
// device that gains nothing from it computes at full precision.

#ifndef TESSERA_CORE_OPS_PRECISION_H_
#define TESSERA_CORE_OPS_PRECISION_H_

#include "absl/status/status.h"
#include "core/data_type.h"
#include "core/ops/operator.h"

namespace tessera {

enum class Precision {
  kFull,           // "full": operands as stored, summed in f32.
  kTf32,           // "tf32": f32 operands may be truncated to 10 fraction bits.
  kF16Accumulate,  // "f16_accumulate": products of f16 operands may be summed in f16.
};

// Key: precision.
void VisitPrecision(AttributeVisitor& visitor, Precision& precision);
absl::Status ValidatePrecision(Precision precision, DataType operands);

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_PRECISION_H_

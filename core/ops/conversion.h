// Operators that change the type of each element. dst has src's shape.

#ifndef TESSERA_CORE_OPS_CONVERSION_H_
#define TESSERA_CORE_OPS_CONVERSION_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "cast": the same number in dst's type.
//   To a float      rounds to nearest even, by way of f32
//   To an integer   from a float: truncates and saturates, and NaN gives 0
//                   from an integer: wraps, unless `saturate` is set
//   To a bool       whether it is not 0
struct TypeCast {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  bool saturate = false;
};

// "quantize": dst = saturate(round(src / scale) + zero_point), with a correctly rounded f32
// division and ties to even. NaN gives the zero point. A quantized src is dequantized first.
// dst's scales lie from 2^-64 to 2^64.
struct Quantize {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 1;  // Along which several scales run. A negative one counts from the innermost.
};

// "dequantize": dst = (src - zero_point) * scale, in f32. An s32 src has zero point 0.
struct Dequantize {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 1;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_CONVERSION_H_

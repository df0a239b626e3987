// Operators whose every output element depends only on the input elements at the same position.
//
// Inputs broadcast against each other as in NumPy, and an input with dst's type and shape may be
// dst itself. Floats are computed in f32 and rounded once to dst's type. Integers wrap, unless
// `saturate` is set. With `quantized`, u8, s8 and s16 tensors stand for real numbers: each input is
// dequantized, and the f32 result is quantized, as by the operators of core/ops/conversion.h. A dst
// that is not described is then quantized like the input if the function stays within the input's
// range. It has LiteRT's quantization if the function has a fixed range, and is otherwise f32.

#ifndef TESSERA_CORE_OPS_ELEMENTWISE_H_
#define TESSERA_CORE_OPS_ELEMENTWISE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/activation.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "unary": dst = function(src).
struct Unary {
  enum class Function {
    // Of any numbers.
    kIdentity,  // Of floats, dst may have another float type.
    kAbs,
    kNegate,
    kSign,
    kSquare,
    kRelu,
    // Of integers, bitwise, and of bools.
    kNot,
    // Of floats and quantized numbers. Brackets hold the default alpha and beta, which are ONNX's.
    kFloor,
    kCeil,
    kRound,  // Ties to even.
    kReciprocal,
    kSqrt,
    kRsqrt,
    kExp,
    kLog,
    kSin,
    kCos,
    kTan,
    kAsin,
    kAcos,
    kAtan,
    kSinh,
    kCosh,
    kAsinh,
    kAcosh,
    kAtanh,
    kErf,
    kLinear,           // alpha * x + beta [1, 0]
    kHardSigmoid,      // min(max(alpha * x + beta, 0), 1) [0.2, 0.5]
    kElu,              // x < 0 ? alpha * (exp(x) - 1) : x [1]
    kSoftRelu,         // log(1 + exp(x))
    kSoftsign,         // x / (1 + |x|)
    kSelu,             // beta * elu(x) [1.6732632, 1.050701]
    kCelu,             // x < 0 ? alpha * (exp(x / alpha) - 1) : x, for a positive alpha [1]
    kMish,             // x * tanh(log(1 + exp(x)))
    kGeluTanh,         // x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
    kThresholdedRelu,  // x > alpha ? x : 0 [1]
    kShrink,           // x < -alpha ? x + beta : x > alpha ? x - beta : 0 [0.5, 0]
    // Of floats and quantized numbers too. These can also be fused: see Activation.
    kClamp,
    kLeakyRelu,
    kLogistic,
    kTanh,
    kHardSwish,
    kSwish,
    kGelu,
  };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  void Complete(const TensorInfos& tensors);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  // As in case lines, in the enumeration's order.
  static std::vector<std::string> FunctionNames();
  // This function as a fused activation, if it can be one.
  std::optional<Activation> AsActivation() const;

  Function function = Function::kIdentity;
  OptionalReal alpha;
  OptionalReal beta;
  bool saturate = false;
  bool quantized = false;
};

// "binary": dst = function(a, b).
struct Binary {
  enum class Function {
    // Of any numbers. To divide an integer by 0, or to take that remainder, is an error.
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,  // Integers truncate.
    kMin,     // Min and max are NaN if either operand is.
    kMax,
    kSquaredDifference,
    kPrelu,  // a < 0 ? a * b : a
    kFmod,   // The remainder with a's sign.
    // A float may have an integer power, whose parity is exact. Of integers, a negative power
    // truncates, and `saturate` does not apply.
    kPower,
    // Of integers, bitwise, and of bools.
    kAnd,
    kOr,
    kXor,
    // Of integers. A shift by a negative count, or by the type's width or more, drops every bit.
    kModulo,  // The remainder with b's sign.
    kShiftLeft,
    kShiftRight,
  };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  static std::vector<std::string> FunctionNames();
  // Whether, on operands of this type, a `b` of 0 is an error.
  bool DividesIntegers(DataType operands) const;

  Function function = Function::kAdd;
  bool saturate = false;
  bool quantized = false;
};

// "compare": dst, of bools, says whether a stands in the relation to b. With a NaN, only
// not_equal holds.
struct Relation {
  enum class Function { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  static std::vector<std::string> FunctionNames();

  Function function = Function::kEqual;
  bool quantized = false;
};

// "classify": dst, of bools, says whether a float is of one of the chosen kinds. At least one
// must be chosen.
struct Classify {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  bool nan = false;
  bool positive_infinity = false;
  bool negative_infinity = false;
};

// "where": dst = condition ? a : b. The condition is bool; the others have one type and one
// quantization.
struct Where {
  static const Signature& signature();
  void Visit(AttributeVisitor& /*visitor*/) {}
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;
};

// "complex_multiply": dst = a * b, where the last axis of each is [real, imaginary].
struct ComplexMultiply {
  static const Signature& signature();
  void Visit(AttributeVisitor& /*visitor*/) {}
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_ELEMENTWISE_H_

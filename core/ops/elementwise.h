// Operators whose every output element depends only on the input elements at its own place.
//
// Inputs broadcast against each other as in NumPy, and an input with dst's type and shape may be
// dst itself. Floats are computed in f32 and rounded once to dst's type. Integers wrap, unless
// `saturate` is set. With `quantized`, u8, s8 and s16 tensors stand for real numbers: each input is
// dequantized, and the f32 result is quantized, as by the operators of core/ops/conversion.h.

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
    kIdentity,
    kAbs,
    kNegate,
    kSign,
    kSquare,
    kRelu,
    // Of integers, bitwise, and of bools.
    kNot,
    // Of floats and quantized numbers.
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
    kLinear,           // alpha * x + beta
    kHardSigmoid,      // min(max(alpha * x + beta, 0), 1)
    kElu,              // x < 0 ? alpha * (exp(x) - 1) : x
    kSoftRelu,         // log(1 + exp(x))
    kSoftsign,         // x / (1 + |x|)
    kSelu,             // beta * elu(x)
    kCelu,             // x < 0 ? alpha * (exp(x / alpha) - 1) : x, for a positive alpha
    kMish,             // x * tanh(log(1 + exp(x)))
    kGeluTanh,         // x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
    kThresholdedRelu,  // x > alpha ? x : 0
    kShrink,           // x < -alpha ? x + beta : x > alpha ? x - beta : 0
    // The same, and as in Activation.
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
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  // As in case lines, in the enumeration's order.
  static std::vector<std::string> FunctionNames();
  // If other operators can fuse this function.
  std::optional<Activation> AsActivation() const;

  Function function = Function::kIdentity;
  float alpha = 0;
  float beta = 0;
  bool saturate = false;
  bool quantized = false;
};

// "binary": dst = function(a, b).
struct Binary {
  enum class Function {
    // Of any numbers. An integer divided by 0 gives 0, as does its remainder.
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,  // Integers truncate.
    kMin,     // NaN if either is, as for the next.
    kMax,
    kSquaredDifference,
    kPrelu,  // a < 0 ? a * b : a
    kFmod,   // The remainder with a's sign.
    kPower,  // Of integers, a negative power truncates, and `saturate` does not apply.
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

// "classify": dst, of bools, says whether a float is of one of the chosen kinds.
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

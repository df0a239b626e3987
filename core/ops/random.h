// Random numbers from a counter-based generator. They are a pure function of two small inputs, so a
// plan keeps no state, and any element can be computed without the others.

#ifndef TESSERA_CORE_OPS_RANDOM_H_
#define TESSERA_CORE_OPS_RANDOM_H_

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "random": dst's elements, in row-major order, from the 32-bit words of Philox4x64-10.
//   key      a u64 scalar: the seed
//   counter  a u64 scalar: each value gives an independent tensor
// Block i has eight words, low halves first, from the key (key, 0) and the counter
// (i + 1, counter, 0, 0). They are those of NumPy's Philox(key=key, counter=counter << 64).
struct RandomNumbers {
  enum class Distribution {
    // From 0 up to, not including, 1: as many of a word's top bits as dst's type has digits.
    kUniform,
    // Of mean 0 and deviation 1, by Box and Muller. The top 24 bits of two words give u and v in
    // [0, 1), and the two elements are sqrt(-2 log(1 - u)) times cos(2 pi v) and sin(2 pi v).
    kNormal,
  };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Dims shape;
  Distribution distribution = Distribution::kUniform;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_RANDOM_H_

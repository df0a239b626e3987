// An activation function that an operator applies to its result before rounding it.

#ifndef TESSERA_CORE_OPS_ACTIVATION_H_
#define TESSERA_CORE_OPS_ACTIVATION_H_

#include "absl/status/status.h"
#include "core/ops/operator.h"

namespace tessera {

struct Activation {
  // NaN stays NaN in every kind.
  enum class Kind {
    kIdentity,
    kRelu,       // max(x, 0)
    kClamp,      // min(max(x, alpha), beta). A limit that is left out is infinite.
    kLeakyRelu,  // x < 0 ? alpha * x : x, by default with an alpha of 0.01
    kLogistic,   // 1 / (1 + exp(-x))
    kTanh,
    kHardSwish,  // x * min(max(x + 3, 0), 6) / 6
    kSwish,      // x / (1 + exp(-x))
    kGelu,       // x * (1 + erf(x / sqrt(2))) / 2
  };

  // Keys: activation, activation_alpha, activation_beta.
  void Visit(AttributeVisitor& visitor);
  void Complete();
  absl::Status Validate() const;

  friend bool operator==(const Activation&, const Activation&) = default;

  Kind kind = Kind::kIdentity;
  OptionalReal alpha;
  OptionalReal beta;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_ACTIVATION_H_

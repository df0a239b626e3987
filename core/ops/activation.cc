#include "core/ops/activation.h"

#include <cmath>
#include <limits>

#include "core/status.h"
#include "core/text.h"

namespace tessera {

void Activation::Visit(AttributeVisitor& visitor) {
  static const std::vector<std::string> kNames = {
      "identity", "relu", "clamp", "leaky_relu", "logistic", "tanh", "hard_swish", "swish", "gelu"};
  visitor.Enum("activation", kind, kNames);
  visitor.Optional("activation_alpha", alpha);
  visitor.Optional("activation_beta", beta);
}

void Activation::Complete() {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  alpha.Complete(kind == Kind::kClamp ? -kInfinity : (kind == Kind::kLeakyRelu ? 0.01f : 0));
  beta.Complete(kind == Kind::kClamp ? kInfinity : 0);
}

absl::Status Activation::Validate() const {
  if (kind == Kind::kClamp) {
    if (alpha <= beta) return absl::OkStatus();
    return InvalidArgument("clamp needs activation_alpha <= activation_beta, not ",
                           FormatFloat(alpha), " and ", FormatFloat(beta));
  }
  if (beta != 0) {
    return InvalidArgument("activation_beta=", FormatFloat(beta), " applies only to clamp");
  }
  if (kind != Kind::kLeakyRelu && alpha != 0) {
    return InvalidArgument("activation_alpha=", FormatFloat(alpha),
                           " applies only to clamp and leaky_relu");
  }
  if (!std::isfinite(alpha)) {
    return InvalidArgument("activation_alpha=", FormatFloat(alpha), " must be finite");
  }
  return absl::OkStatus();
}

}  // namespace tessera

#include "core/ops/activation.h"

#include <cmath>

#include "core/status.h"
#include "core/text.h"

namespace tessera {

void Activation::Visit(AttributeVisitor& visitor) {
  visitor.Enum("activation", kind,
               {"identity", "relu", "clamp", "leaky_relu", "logistic", "tanh", "hard_swish",
                "swish", "gelu"});
  visitor.Real("activation_alpha", alpha);
  visitor.Real("activation_beta", beta);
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

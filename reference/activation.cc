#include <cmath>
#include <numbers>

#include "reference/reference.h"

namespace tessera::reference {
namespace {

// Unlike fmin and fmax, comparisons let NaN through.
double Clamp(double x, double low, double high) {
  if (x < low) return low;
  return x > high ? high : x;
}

}  // namespace

double Activate(const Activation& activation, double x) {
  switch (activation.kind) {
    case Activation::Kind::kIdentity:
      break;
    case Activation::Kind::kRelu:
      return x < 0 ? 0 : x;
    case Activation::Kind::kClamp:
      return Clamp(x, activation.alpha, activation.beta);
    case Activation::Kind::kLeakyRelu:
      return x < 0 ? activation.alpha * x : x;
    case Activation::Kind::kLogistic:
      return 1 / (1 + std::exp(-x));
    case Activation::Kind::kTanh:
      return std::tanh(x);
    case Activation::Kind::kHardSwish:
      return x * Clamp(x + 3, 0, 6) / 6;
    case Activation::Kind::kSwish:
      return x / (1 + std::exp(-x));
    case Activation::Kind::kGelu:
      // erfc(-y) is 1 + erf(y), without the cancellation in the negative tail.
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  }
  return x;
}

}  // namespace tessera::reference

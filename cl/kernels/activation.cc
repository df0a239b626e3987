#include "cl/kernels/activation.h"

#include "cl/writer/lowering.h"
#include "cl/writer/operations.h"

namespace tessera {

using writer::KernelWriter;
using writer::Tile;
using enum DataType;

namespace {

// The normal distribution's integral up to x, at half the cost of erf. The polynomial is a minimax
// fit to log2 of the tail beyond |x|, weighted by |x| + 0.55, as GELU multiplies its error by x.
// The tail is then within 6 * 2^-24 and falls to 0, and x times it is within 3 * 2^-24. Far out
// that keeps GELU within the relative tolerance of ONNX's tests.
Tile NormalDistribution(KernelWriter& w, const Tile& x) {
  const Tile distance = w.Let("distance", Abs(x));
  Tile power = -6e-7;
  for (const double coefficient : {3.15254401e-05, -0.000726408383, 0.00790927652, -0.0531256273,
                                   -0.45899114, -1.15113032, -1.0}) {
    power = MultiplyAdd(power, distance, coefficient);
  }
  const Tile tail = w.Let("tail", w.lowering().Exp2(w, power));
  return Select(x < 0.0, tail, 1.0 - tail);
}

}  // namespace

// Clamping uses Select, because Min and Max would drop a NaN.
Tile Activate(KernelWriter& w, const Activation& activation, const Tile& x,
              const std::string& prefix) {
  const auto alpha = [&] { return w.Scalar(prefix + "alpha", kF32, double{activation.alpha}); };
  switch (activation.kind) {
    case Activation::Kind::kIdentity:
      return x;
    case Activation::Kind::kRelu:
      return Select(x < 0.0, 0.0, x);
    case Activation::Kind::kClamp: {
      const Tile low = alpha();
      const Tile high = w.Scalar(prefix + "beta", kF32, double{activation.beta});
      return Select(x < low, low, Select(x > high, high, x));
    }
    case Activation::Kind::kLeakyRelu:
      return Select(x < 0.0, alpha() * x, x);
    case Activation::Kind::kLogistic:
      return 1.0 / (1.0 + Exp(-x));
    case Activation::Kind::kTanh:
      return Tanh(x);
    case Activation::Kind::kHardSwish:
      return x * (Clamp(x + 3.0, 0.0, 6.0) * (1.0 / 6));
    case Activation::Kind::kSwish:
      return x / (1.0 + Exp(-x));
    case Activation::Kind::kGelu:
      return x * NormalDistribution(w, x);
  }
  return Tile::Error("unknown activation");
}

}  // namespace tessera

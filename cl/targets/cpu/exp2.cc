#include "cl/targets/cpu/exp2.h"

namespace tessera {

using writer::Tile;

// 2^x = 2^n 2^f, where n is the nearest integer. The polynomial is the minimax one of degree 6 for
// |f| <= 1/2, and is within 1 ULP.
Tile Exp2ByPolynomial(writer::KernelWriter& w, const Tile& x) {
  // Adding this leaves n in the lowest bits.
  constexpr double kShifter = 0x1.8p23;
  const Tile given = w.Let("given", x);
  const Tile near = w.Let("near", Select(given > 128.0, 128.0, given));
  const Tile shifted = w.Let("shifted", near + kShifter);
  const Tile f = w.Let("fraction", near - (shifted - kShifter));
  Tile power = 0.00015353362;
  for (const double c : {0.0013398875, 0.00961843692, 0.0555033237, 0.240226477, 0.693147182, 1.0})
    power = MultiplyAdd(power, f, c);
  const Tile bits =
      Reinterpret(power, DataType::kU32) + (Reinterpret(shifted, DataType::kU32) << 23);
  return w.Let("power", Select(near >= -126.0, Reinterpret(bits, DataType::kF32),
                               Select(near < 0.0, 0.0, near)));
}

}  // namespace tessera

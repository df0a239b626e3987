// Affine quantization: real = scale * (q - zero_point).

#ifndef TESSERA_CORE_QUANTIZATION_H_
#define TESSERA_CORE_QUANTIZATION_H_

#include <cstdint>
#include <vector>

namespace tessera {

struct Quantization {
  // One scale for the tensor, or one for each output channel of a weights tensor.
  std::vector<float> scales = {1.0f};
  int32_t zero_point = 0;

  bool per_channel() const { return scales.size() > 1; }
  friend bool operator==(const Quantization&, const Quantization&) = default;
};

// real = multiplier * 2^(shift - 31), with the multiplier in [2^30, 2^31). A factor too small for
// the least shift becomes {0, 0}.
struct FixedPointFactor {
  int32_t multiplier = 0;
  int32_t shift = 0;  // Positive is to the left.
};

FixedPointFactor ToFixedPoint(double factor, int least_shift = -31);

}  // namespace tessera

#endif  // TESSERA_CORE_QUANTIZATION_H_

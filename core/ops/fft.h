// Discrete Fourier transforms of real or complex tensors, for f32 and f16.
//
// The last axis of src and dst holds the real and the imaginary part, or has size 1 if the tensor
// is real. It is not counted as an axis below, so axis -1 is the one before it. Along an axis of
// length N,
//   dst[f] = sum over t of src[t] * exp(-2 pi i f t / N).
// The inverse has the opposite sign and divides by N. Any length up to 2^24 takes O(N log N), but
// products of 2, 3, 5 and 7 are several times faster. dst may be src itself.

#ifndef TESSERA_CORE_OPS_FFT_H_
#define TESSERA_CORE_OPS_FFT_H_

#include <array>
#include <cstdint>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "fft1d".
struct Fft1d {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = -1;
  bool inverse = false;
  bool real_output = false;  // dst keeps only the real part.
};

// "fft2d": along two different axes.
struct Fft2d {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  std::array<int64_t, 2> axes = {-2, -1};
  bool inverse = false;
  bool real_output = false;  // dst keeps only the real part.
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_FFT_H_

// What Winograd's and the Fourier method share. Both transform tiles of src, and the weights, to a
// domain where the convolution is one matrix product at each point, and transform the result back.

#ifndef TESSERA_CL_OPS_CONVOLUTION_TRANSFORM_DOMAIN_H_
#define TESSERA_CL_OPS_CONVOLUTION_TRANSFORM_DOMAIN_H_

#include <cstdint>

#include "cl/kernels/contraction/contraction.h"
#include "cl/ops/convolution/description.h"

namespace tessera::convolution {

// Why neither method applies to a 2D convolution, if that is so.
absl::Status CheckTransformable(const Convolution& c);

// The transformed tensors. They are f32 whatever the convolution's type, as the transforms magnify
// both the values and their errors.
struct TransformDomain {
  // `parts` is 2 for complex values, and otherwise 1. Unimplemented if a tensor is too large.
  static absl::StatusOr<TransformDomain> Of(const Convolution& c, const DeviceInfo& device,
                                            int64_t points, int64_t tiles, int parts);

  // One for each point and group. Its start has the three tensors as temporaries.
  contraction::Contraction Product() const;

  TensorView src;      // [points, tiles, channels * parts]
  TensorView weights;  // [points, outputs * parts, channels / groups * parts]
  TensorView dst;      // [points, tiles, outputs * parts]
  int64_t groups = 1;
};

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_TRANSFORM_DOMAIN_H_

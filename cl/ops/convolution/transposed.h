// A transposed convolution as ordinary ones, so that no zero is ever inserted or multiplied.
//
// Along one axis, the outputs phase, phase + stride, ... meet only every few taps, and consecutive
// inputs. That is an ordinary convolution whose taps run backwards. Without dilation, neighbouring
// phases with equally many taps also read the same inputs, and form one part. So there is a single
// part if the strides divide the kernel.

#ifndef TESSERA_CL_OPS_CONVOLUTION_TRANSPOSED_H_
#define TESSERA_CL_OPS_CONVOLUTION_TRANSPOSED_H_

#include <vector>

#include "cl/ops/convolution/description.h"

namespace tessera::convolution {

// `transposed` has the operator's own strides, dilations and padding. The part with the most taps
// comes first.
absl::StatusOr<std::vector<Convolution>> SplitTransposed(const Convolution& transposed);

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_TRANSPOSED_H_

// Convolution (strictly, cross-correlation) with zero padding.

#ifndef TESSERA_CORE_OPS_CONVOLUTION_H_
#define TESSERA_CORE_OPS_CONVOLUTION_H_

#include <array>
#include <cstdint>

#include "absl/status/statusor.h"
#include "core/ops/activation.h"
#include "core/ops/operator.h"
#include "core/ops/precision.h"
#include "core/tensor_info.h"

namespace tessera {

// "conv2d", for f32 and f16: dst = activation(convolve(src, weights) + bias).
//            channels-last        channels-first
//   src      [n, h, w, c]         [n, c, h, w]
//   weights  [o, kh, kw, c]       [o, c, kh, kw]
//   bias     optional; [o]
//   dst      [n, oh, ow, o]       [n, o, oh, ow]
struct Conv2d {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> stride = {1, 1};     // Height, width. In text: stride=2,1 or stride=2.
  std::array<int64_t, 4> pad = {0, 0, 0, 0};  // Top, left, bottom, right.
  std::array<int64_t, 2> dilation = {1, 1};
  Activation activation;
  Precision precision = Precision::kFull;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_CONVOLUTION_H_

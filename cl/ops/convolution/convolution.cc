#include "cl/ops/convolution/convolution.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "cl/ops/convolution/dispatch.h"
#include "cl/ops/convolution/fft_method.h"
#include "cl/ops/convolution/operators.h"
#include "cl/ops/convolution/winograd_method.h"
#include "core/status.h"

namespace tessera {
namespace {

using convolution::CommonMethods;
using convolution::Convolution;
using convolution::Describe;
using convolution::Method;
using convolution::Operand;
using convolution::Parts;

Parts DescribeDepthwise(const Problem& problem) {
  Convolution c = Describe<DepthwiseConv2d>(problem);
  c.groups = c.src.channels();
  if (c.weights.channel_axis > c.weights.first_spatial_axis)
    std::swap(c.weights.outer_axis, c.weights.channel_axis);
  return Whole(c);
}

absl::Status Keep(Operand& operand, int spatial, int64_t first, int64_t step) {
  if (first == 0 && step == 1) return absl::OkStatus();
  const int64_t size = operand.size(spatial);
  absl::StatusOr<TensorInfo> slice =
      operand.info().Slice(operand.first_spatial_axis + spatial, std::min(first, size), size, step);
  if (!slice.ok())
    return WithContext(operand.view.source + " must be split by the stride", slice.status());
  operand.view.info = *std::move(slice);
  return absl::OkStatus();
}

// Along one axis of a transposed convolution, the outputs phase, phase + stride, ... meet only
// every few taps, and consecutive inputs. That is an ordinary convolution whose taps run backwards,
// so no zero is ever inserted or multiplied.
absl::StatusOr<Convolution> PhaseOf(Convolution c, int spatial, int64_t phase) {
  const auto [stride, dilation, pad] = c.axes[spatial];
  const int64_t common = std::gcd(stride, dilation);
  const int64_t taps = c.weights.size(spatial);
  int64_t first = 0;
  while (first < taps && (phase + pad - first * dilation) % stride != 0)
    first = first + 1 < stride ? first + 1 : taps;
  TESSERA_RETURN_IF_ERROR(Keep(c.weights, spatial, first, stride / common));
  TESSERA_RETURN_IF_ERROR(Keep(c.dst, spatial, phase, stride));
  if (c.residual) TESSERA_RETURN_IF_ERROR(Keep(*c.residual, spatial, phase, stride));
  c.axes[spatial] = {1, -dilation / common,
                     first < taps ? (first * dilation - phase - pad) / stride : 0};
  return c;
}

absl::StatusOr<Parts> DescribeTransposed(const Problem& problem) {
  Parts parts = Whole(Describe<TransposedConv2d>(problem));
  for (int spatial = 0; spatial < 2; ++spatial) {
    for (const Convolution& c : std::exchange(parts, {})) {
      for (int64_t phase = 0; phase < std::min(c.axes[spatial].stride, c.dst.size(spatial));
           ++phase) {
        TESSERA_ASSIGN_OR_RETURN(parts.emplace_back(), PhaseOf(c, spatial, phase));
      }
    }
  }
  // The variant is chosen for the first, and one that suits the most taps suits fewer.
  std::ranges::stable_sort(parts, std::greater(), [](const Convolution& c) {
    return std::pair(c.taps(), c.weights.size(1));
  });
  return parts;
}

}  // namespace

Implementation ImplementationOf(const Conv2d& /*op*/) {
  std::vector<Method> methods = CommonMethods();
  methods.insert(methods.end(), {convolution::WinogradMethod(), convolution::FftMethod()});
  return Implement([](const Problem& problem) { return Whole(Describe<Conv2d>(problem)); },
                   methods);
}

Implementation ImplementationOf(const DepthwiseConv2d& /*op*/) {
  return Implement(DescribeDepthwise, CommonMethods());
}

Implementation ImplementationOf(const TransposedConv2d& /*op*/) {
  return Implement(DescribeTransposed, CommonMethods());
}

}  // namespace tessera

#include "cl/ops/convolution/transposed.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "core/status.h"

namespace tessera::convolution {
namespace {

absl::Status KeepEvery(Operand& operand, int spatial, int64_t first, int64_t step) {
  if (first == 0 && step == 1) return absl::OkStatus();
  const int64_t size = operand.size(spatial);
  absl::StatusOr<TensorInfo> slice =
      operand.info().Slice(operand.first_spatial_axis + spatial, std::min(first, size), size, step);
  if (!slice.ok())
    return WithContext(operand.view.source + " must be split by the stride", slice.status());
  operand.view.info = *std::move(slice);
  return absl::OkStatus();
}

// `count` phases, of which the first has an output at `start`. That may lie before dst.
absl::StatusOr<Convolution> PhasesFrom(Convolution c, int spatial, int64_t start, int64_t count) {
  const Axis axis = c.axes[spatial];
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t taps = c.weights.size(spatial);
  int64_t first = 0;
  while (first < taps && (start + axis.pad - first * axis.dilation) % axis.stride != 0)
    first = first + 1 < axis.stride ? first + 1 : taps;
  // A single phase is a plain slice of each tensor.
  const int64_t period = count > 1 ? axis.stride : 1;
  const int64_t step = axis.stride / period;
  const int64_t crop = std::max<int64_t>(-start, 0);
  TESSERA_RETURN_IF_ERROR(KeepEvery(c.weights, spatial, first, step / common));
  TESSERA_RETURN_IF_ERROR(KeepEvery(c.dst, spatial, start + crop, step));
  if (c.residual) TESSERA_RETURN_IF_ERROR(KeepEvery(*c.residual, spatial, start + crop, step));
  c.axes[spatial] = {
      .dilation = -axis.dilation / common,
      .pad = first < taps ? (first * axis.dilation - start - axis.pad) / axis.stride : 0,
      .phases = {count, period, crop}};
  return c;
}

absl::Status SplitAlong(const Convolution& c, int spatial, std::vector<Convolution>& parts) {
  const Axis& axis = c.axes[spatial];
  const int64_t size = c.dst.size(spatial);
  const bool joins = axis.dilation == 1;
  // The phases whose first tap is below this have one tap more.
  const int64_t longer = c.weights.size(spatial) % axis.stride;
  // Beginning with the phase of tap 0 leaves no run of phases cut in two.
  int64_t start = joins && size >= axis.stride ? -(axis.pad % axis.stride) : 0;
  const int64_t end = start + std::min(axis.stride, size);
  while (start < end) {
    const int64_t tap = (start + axis.pad) % axis.stride;
    const int64_t count =
        joins ? std::min((tap < longer ? longer : axis.stride) - tap, end - start) : 1;
    TESSERA_ASSIGN_OR_RETURN(
        parts.emplace_back(),
        PhasesFrom(c, spatial, start + count > 0 ? start : start + axis.stride, count));
    start += count;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Convolution>> SplitTransposed(const Convolution& transposed) {
  std::vector<Convolution> parts;
  if (transposed.dst.info().elements() > 0) parts.push_back(transposed);
  for (int spatial = 0; spatial < transposed.rank(); ++spatial) {
    for (const Convolution& c : std::exchange(parts, {}))
      TESSERA_RETURN_IF_ERROR(SplitAlong(c, spatial, parts));
  }
  // The variant is chosen for the first, and one that suits the most taps suits fewer.
  std::ranges::stable_sort(parts, std::greater(), [](const Convolution& c) {
    return std::pair(c.taps(), c.taps(c.rank() - 1));
  });
  return parts;
}

}  // namespace tessera::convolution

#include "reference/coordinates.h"

#include <algorithm>
#include <numeric>

#include "core/math.h"

namespace tessera::reference {

Dims Unravel(int64_t index, const Dims& shape) {
  Dims coords(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    coords[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return coords;
}

int64_t Ravel(const Dims& coords, const Dims& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + coords[axis];
  return index;
}

int64_t BroadcastSource(int64_t index, const Dims& output, const Dims& shape) {
  int64_t source = 0;
  int64_t step = 1;
  auto whole = output.rbegin();
  for (auto own = shape.rbegin(); own != shape.rend(); ++own, ++whole) {
    source += index % *whole % *own * step;
    index /= *whole;
    step *= *own;
  }
  return source;
}

Indices Consecutive(int64_t first, int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

Indices RequestedIndices(const Request& request) {
  return Eigen::Map<const Indices>(request.indices.data(), std::ssize(request.indices));
}

Indices Coordinates(const Indices& indices, const Dims& shape, int axis) {
  const int64_t inner = SaturatingProduct(std::span(shape).subspan(axis + 1));
  return indices.unaryExpr([&](int64_t index) { return index / inner % shape[axis]; });
}

Pixel Pixel::At(int64_t index, const Dims& shape, Layout layout) {
  const Dims at = Unravel(index, shape);
  return layout == Layout::kChannelsLast ? Pixel{at[0], at[1], at[2], at[3]}
                                         : Pixel{at[0], at[2], at[3], at[1]};
}

int64_t Pixel::IndexIn(const Dims& shape, Layout layout) const {
  return layout == Layout::kChannelsLast
             ? ((image * shape[1] + y) * shape[2] + x) * shape[3] + channel
             : ((image * shape[1] + channel) * shape[2] + y) * shape[3] + x;
}

StridedRange StridedRange::ClippedTo(int64_t least, int64_t end) const {
  const auto below = [&](int64_t limit) {
    return std::min(CeilDiv(std::max<int64_t>(limit - first, 0), step), count);
  };
  return {first + below(least) * step, below(end) - below(least), step};
}

int64_t StridedBox::size() const {
  int64_t size = 1;
  for (const StridedRange& range : ranges) size *= range.count;
  return size;
}

Indices StridedBox::FlatIndices(int64_t first, int64_t count) const {
  Indices members = Indices::Zero(count);
  Indices rest = Consecutive(first, count);
  int64_t stride = 1;
  for (size_t axis = ranges.size(); axis-- > 0; stride *= shape[axis]) {
    const StridedRange& range = ranges[axis];
    members += range.first * stride;
    if (range.count == 1) continue;
    const Indices outer = rest / range.count;
    members += (rest - outer * range.count) * (range.step * stride);
    rest = outer;
  }
  return members;
}

}  // namespace tessera::reference

#include "reference/coordinates.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/math.h"

namespace tessera::reference {

Dims Unravel(int64_t index, const Dims& shape) {
  Dims place(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    place[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return place;
}

int64_t Ravel(const Dims& place, const Dims& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + place[axis];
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

Indices Wanted(const Request& request) {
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

Block::Side Block::Side::Within(int64_t least, int64_t end) const {
  const auto below = [&](int64_t limit) {
    return std::min(CeilDiv(std::max<int64_t>(limit - first, 0), step), count);
  };
  return {first + below(least) * step, below(end) - below(least), step};
}

int64_t Block::size() const {
  int64_t size = 1;
  for (const Side& side : sides) size *= side.count;
  return size;
}

Indices Block::Members(int64_t first, int64_t count) const {
  Indices members = Indices::Zero(count);
  Indices rest = Consecutive(first, count);
  int64_t stride = 1;
  for (size_t axis = sides.size(); axis-- > 0; stride *= shape[axis]) {
    const Side& side = sides[axis];
    members += side.first * stride;
    if (side.count == 1) continue;
    const Indices outer = rest / side.count;
    members += (rest - outer * side.count) * (side.step * stride);
    rest = outer;
  }
  return members;
}

Approximate ByElement(const Request& request, const std::function<Approximate(int64_t)>& result) {
  Approximate all = Zeros(std::ssize(request.indices));
  for (int64_t i = 0; i < all.size(); ++i) all.SetPart(i, result(request.indices[i]));
  return all;
}

Approximate ByGroup(const Request& request, const std::function<int64_t(int64_t)>& key,
                    const std::function<Approximate(int64_t, const Indices&)>& results) {
  const Indices wanted = Wanted(request);
  std::map<int64_t, Dims> groups;
  for (int64_t i = 0; i < wanted.size(); ++i) groups[key(wanted[i])].push_back(i);
  Approximate all = Zeros(wanted.size());
  for (const auto& [group, places] : groups) {
    const Approximate part = results(group, wanted(places));
    // One result stands for the whole group.
    const int64_t copies = std::ssize(places) / part.size();
    all.value(places) = part.value.replicate(copies, 1);
    all.error(places) = part.error.replicate(copies, 1);
  }
  return all;
}

Sets Sets::Along(const Dims& shape, const Dims& axes) {
  Sets sets = {shape, Dims(shape.size(), 1)};
  for (const int64_t listed : axes) {
    const int axis = AxisIndex(listed, static_cast<int>(shape.size()));
    sets.extents[axis] = shape[axis];
  }
  return sets;
}

Dims Sets::Reduced() const {
  Dims reduced;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    reduced.push_back(extents[axis] == 0 ? 1 : shape[axis] / extents[axis]);
  return reduced;
}

Approximate BySet(const Request& request, const Sets& sets, const Dims& output,
                  const std::function<Approximate(const Block&, const Indices&)>& results) {
  const Dims reduced = sets.Reduced();
  const auto set_of = [&](int64_t index) {
    Dims place = Unravel(index, output);
    for (size_t axis = 0; axis < place.size(); ++axis)
      place[axis] /= std::max<int64_t>(sets.extents[axis], 1);
    return Ravel(place, reduced);
  };
  return ByGroup(request, set_of, [&](int64_t set, const Indices& wanted) {
    const Dims place = Unravel(set, reduced);
    Block block = {sets.shape};
    for (size_t axis = 0; axis < place.size(); ++axis)
      block.sides.push_back({place[axis] * sets.extents[axis], sets.extents[axis]});
    return results(block, wanted);
  });
}

}  // namespace tessera::reference

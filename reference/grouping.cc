#include "reference/grouping.h"

#include <algorithm>
#include <map>

#include "core/math.h"

namespace tessera::reference {

Approximate ComputeByElement(const Request& request,
                             const std::function<Approximate(int64_t)>& result) {
  Approximate all = Zeros(std::ssize(request.indices));
  for (int64_t i = 0; i < all.size(); ++i) all.SetPart(i, result(request.indices[i]));
  return all;
}

Approximate ComputeByKey(const Request& request, const std::function<int64_t(int64_t)>& key,
                         const std::function<Approximate(int64_t, const Indices&)>& results) {
  const Indices wanted = RequestedIndices(request);
  std::map<int64_t, Dims> groups;
  for (int64_t i = 0; i < wanted.size(); ++i) groups[key(wanted[i])].push_back(i);
  Approximate all = Zeros(wanted.size());
  for (const auto& [group, positions] : groups) {
    const Approximate part = results(group, wanted(positions));
    // One result stands for the whole group.
    const int64_t copies = std::ssize(positions) / part.size();
    all.value(positions) = part.value.replicate(copies, 1);
    all.error(positions) = part.error.replicate(copies, 1);
  }
  return all;
}

ReductionGroups ReductionGroups::OverAxes(const Dims& shape, const Dims& axes) {
  ReductionGroups groups = {shape, Dims(shape.size(), 1)};
  for (const int64_t listed : axes) {
    const int axis = AxisIndex(listed, static_cast<int>(shape.size()));
    groups.extents[axis] = shape[axis];
  }
  return groups;
}

Dims ReductionGroups::ReducedShape() const {
  Dims reduced;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    reduced.push_back(extents[axis] == 0 ? 1 : shape[axis] / extents[axis]);
  return reduced;
}

Approximate ComputeByGroup(
    const Request& request, const ReductionGroups& groups, const Dims& output,
    const std::function<Approximate(const StridedBox&, const Indices&)>& results) {
  const Dims reduced = groups.ReducedShape();
  const auto group_of = [&](int64_t index) {
    Dims coords = Unravel(index, output);
    for (size_t axis = 0; axis < coords.size(); ++axis)
      coords[axis] /= std::max<int64_t>(groups.extents[axis], 1);
    return Ravel(coords, reduced);
  };
  return ComputeByKey(request, group_of, [&](int64_t group, const Indices& wanted) {
    const Dims coords = Unravel(group, reduced);
    StridedBox box = {groups.shape};
    for (size_t axis = 0; axis < coords.size(); ++axis)
      box.ranges.push_back({coords[axis] * groups.extents[axis], groups.extents[axis]});
    return results(box, wanted);
  });
}

}  // namespace tessera::reference

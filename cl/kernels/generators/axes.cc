#include "cl/kernels/generators/axes.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "core/math.h"

namespace tessera {

Axes AxesOf(const Views& views) {
  Axes axes;
  for (int axis = 0; axis < views.front().info.rank(); ++axis) {
    axes.push_back({views.front().info.dim(axis)});
    for (const TensorView& view : views)
      axes.back().strides.push_back(view.info.dim(axis) == 1 ? 0 : view.info.stride(axis));
  }
  return axes;
}

Axes InMemoryOrder(Axes axes, size_t tensor) {
  std::ranges::stable_sort(axes, std::greater(),
                           [&](const Axis& axis) { return axis.strides[tensor]; });
  return axes;
}

Axes Merged(const Axes& axes, size_t tensors) {
  Axes merged;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    bool merges = !merged.empty() && merged.back().size * axis.size <= kMostMerged;
    for (size_t i = 0; merges && i < tensors; ++i)
      merges = merged.back().strides[i] == axis.strides[i] * axis.size;
    if (!merges) merged.emplace_back();
    merged.back() = {merged.back().size * axis.size, axis.strides};
  }
  if (merged.empty()) merged.push_back({1, Dims(tensors, 1)});
  return merged;
}

Axes Joined(Axes first, const Axes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Dims SizesOf(const Axes& axes) {
  Dims sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

int64_t CountOf(const Axes& axes) { return SaturatingProduct(SizesOf(axes)); }

Views WithAxes(Views views, const Axes& axes) {
  for (size_t i = 0; i < views.size(); ++i) {
    TensorInfo& info = views[i].info;
    const bool empty = info.elements() == 0;
    info.shape = SizesOf(axes);
    info.strides.clear();
    for (const Axis& axis : axes) info.strides.push_back(axis.strides[i]);
    // A tensor with no elements has no memory, so it must not seem to gain any.
    if (empty && info.elements() > 0) info.shape.front() = 0;
  }
  return views;
}

TensorView WithAxisInserted(TensorView view, int axis, int64_t size) {
  view.info.shape.insert(view.info.shape.begin() + axis, size);
  view.info.strides.insert(view.info.strides.begin() + axis, 0);
  return view;
}

TensorView WithAxisSplit(TensorView view, int axis, const Dims& sizes) {
  Dims& shape = view.info.shape;
  Dims& strides = view.info.strides;
  Dims steps = TensorInfo(view.info.dtype, sizes).strides;
  for (int64_t& step : steps) step *= strides[axis];
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  strides.insert(strides.erase(strides.begin() + axis), steps.begin(), steps.end());
  return view;
}

TensorView WithAxisLast(TensorView view, int axis) {
  for (Dims* list : {&view.info.shape, &view.info.strides})
    std::rotate(list->begin() + axis, list->begin() + axis + 1, list->end());
  return view;
}

TensorView Permuted(TensorView view, const std::vector<int>& axes) {
  view.info = view.info.Permute(axes).value();
  return view;
}

TensorView Broadcast(TensorView view, const Dims& shape) {
  view.info = view.info.BroadcastTo(shape).value();
  return view;
}

TensorView AlongAxis(TensorView vector, int axis, int rank) {
  Dims sizes(rank, 1);
  sizes[axis] = vector.info.dim(0);
  return WithAxisSplit(std::move(vector), 0, sizes);
}

TensorView Part(TensorView view, int axis, int64_t start, int64_t count, int64_t step) {
  if (count > 0) view.info.offset += start * view.info.stride(axis);
  if (count > 1) view.info.strides[axis] *= step;
  view.info.shape[axis] = count;
  return view;
}

std::vector<int> MemoryOrder(const TensorInfo& info) {
  std::vector<int> axes(info.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return info.stride(axis); });
  return axes;
}

int FastestAxis(const TensorInfo& info) {
  int fastest = info.rank() - 1;
  for (int axis = fastest - 1; axis >= 0; --axis) {
    if (info.dim(axis) > 1 && (info.dim(fastest) <= 1 || info.stride(axis) < info.stride(fastest)))
      fastest = axis;
  }
  return fastest;
}

}  // namespace tessera

#include "graph/import/onnx/ops/window.h"

#include <algorithm>

#include "core/math.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

// No operator takes a length near this, and sums of a few cannot overflow.
constexpr int64_t kBeyondAnyLength = int64_t{1} << 40;

int64_t Spread(int64_t count, int64_t step) {
  return std::min(SaturatingMultiply(std::max<int64_t>(count - 1, 0), step), kBeyondAnyLength);
}

}  // namespace

int64_t Window::DilatedKernel(size_t axis) const {
  return Spread(kernel[axis], dilation[axis]) + 1;
}

int64_t Window::Extent(size_t axis, int64_t count) const {
  return Spread(count, stride[axis]) + DilatedKernel(axis);
}

void Window::SplitPadding(size_t axis, int64_t total) {
  before[axis] = padding == Padding::kSameUpper ? total / 2 : total - total / 2;
  after[axis] = total - before[axis];
}

Dims Window::Pads() const {
  Dims pads = before;
  for (const int64_t pad : after) pads.push_back(pad);
  return pads;
}

Dims ReadSizes(Translation& t, const std::string& name, size_t count, int64_t least) {
  Dims sizes = t.Integers(name);
  Require(t, sizes.empty() || sizes.size() == count, name, " has ", sizes.size(),
          " numbers, but needs ", count);
  for (const int64_t size : sizes) {
    Require(t, size >= least && size < kDimensionLimit, name, " has ", size, ", but must be from ",
            least, " to ", kDimensionLimit - 1);
  }
  if (sizes.empty() || !t.ok()) sizes.assign(count, least);
  return sizes;
}

Window ReadWindow(Translation& t, size_t axes, const Dims& kernel) {
  // An empty name stands for the first.
  const size_t padding =
      ChoiceOf(t, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""}) % 4;
  Window window = {.padding = static_cast<Window::Padding>(padding),
                   .kernel = ReadSizes(t, "kernel_shape", axes, 1),
                   .stride = ReadSizes(t, "strides", axes, 1),
                   .dilation = ReadSizes(t, "dilations", axes, 1)};
  const bool listed = !t.Integers("kernel_shape").empty();
  if (kernel.empty()) {
    Require(t, listed, "kernel_shape is missing");
  } else {
    Require(t, !listed || window.kernel == kernel, "kernel_shape is ", FormatDims(window.kernel),
            ", but the weights' is ", FormatDims(kernel));
    window.kernel = kernel;
  }
  Dims pads = ReadSizes(t, "pads", 2 * axes, 0);
  // Some exporters list pads beside auto_pad, which overrules them.
  if (window.padding != Window::Padding::kExplicit) pads.assign(2 * axes, 0);
  window.before.assign(pads.begin(), pads.begin() + axes);
  window.after.assign(pads.begin() + axes, pads.end());
  return window;
}

Window ReadSlidingWindow(Translation& t, const Dims& sizes, const Dims& kernel) {
  Window window = ReadWindow(t, sizes.size(), kernel);
  if (!window.same()) return window;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t extent = window.Extent(i, CeilDiv(sizes[i], window.stride[i]));
    window.SplitPadding(i, std::max<int64_t>(extent - sizes[i], 0));
  }
  return window;
}

Dims SpatialSizes(const Dims& shape) {
  return shape.size() > 2 ? Dims(shape.begin() + 2, shape.end()) : Dims();
}

}  // namespace tessera::graph::onnx

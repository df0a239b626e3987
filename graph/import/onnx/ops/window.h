// The attributes that ONNX's convolutions and pools share.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_OPS_WINDOW_H_
#define TESSERA_GRAPH_IMPORT_ONNX_OPS_WINDOW_H_

#include <cstdint>
#include <string>

#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {

// Each list has a number for each spatial axis, even after an error.
struct Window {
  enum class Padding { kExplicit, kValid, kSameUpper, kSameLower };

  bool same() const { return padding == Padding::kSameUpper || padding == Padding::kSameLower; }
  int64_t DilatedKernel(size_t axis) const;
  // The input length that `count` consecutive windows cover.
  int64_t Extent(size_t axis, int64_t count) const;
  // Splits `total` between both sides. An odd element goes after with kSameUpper, and otherwise
  // before.
  void SplitPadding(size_t axis, int64_t total);
  Dims Pads() const;  // Before each axis, then after each.

  Padding padding = Padding::kExplicit;
  Dims kernel;
  Dims stride;
  Dims dilation;
  Dims before;
  Dims after;
};

// An attribute of `count` sizes. Without it, each is `least`.
Dims ReadSizes(Translation& t, const std::string& name, size_t count, int64_t least);

// `kernel` is the weights', or empty if only the attribute gives it. Leaves automatic padding at 0.
Window ReadWindow(Translation& t, size_t axes, const Dims& kernel = {});
// The same, with the padding that it needs to slide over an image of `sizes`.
Window ReadSlidingWindow(Translation& t, const Dims& sizes, const Dims& kernel = {});

// The sizes of the axes after the batch and the channels.
Dims SpatialSizes(const Dims& shape);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_OPS_WINDOW_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/ops/convolution.h"
#include "core/ops/movement.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

bool AddsRealZeros(const Pad& pad, const TensorInfo& src) {
  return pad.mode == Pad::Mode::kConstant && pad.value == src.quantization.zero_point &&
         std::ranges::all_of(pad.between, [](int64_t count) { return count == 0; });
}

template <typename Convolution>
bool Absorb(const Pad& pad, Convolution& convolution) {
  const int spatial_rank = static_cast<int>(convolution.stride.size());
  for (int axis = 0; axis < spatial_rank + 2; ++axis) {
    const int64_t before = pad.before.empty() ? 0 : pad.before[axis];
    const int64_t after = pad.after.empty() ? 0 : pad.after[axis];
    if (before == 0 && after == 0) continue;
    const int spatial = axis - FirstSpatialAxis(convolution.layout);
    if (before < 0 || after < 0 || spatial < 0 || spatial >= spatial_rank) return false;
    convolution.pad[spatial] += before;
    convolution.pad[spatial_rank + spatial] += after;
  }
  return true;
}

bool FoldPad(Rewriter& rewriter, const Node& node) {
  const Node* producer = rewriter.Producer(node.inputs.at("src"));
  const Pad* pad = producer == nullptr ? nullptr : producer->op.As<Pad>();
  if (pad == nullptr || !AddsRealZeros(*pad, rewriter.Info(node.inputs.at("src")))) return false;
  const std::optional<Operator> padded =
      Edited<Conv2d, DepthwiseConv2d, Conv3d>(node.op, [&](auto& op) { return Absorb(*pad, op); });
  if (!padded) return false;
  ValueIds inputs = node.inputs;
  inputs["src"] = producer->inputs.at("src");
  return rewriter.TryReplace(node, node.name, *padded, inputs);
}

}  // namespace

absl::Status FoldPadding(Rewriter& rewriter) {
  return rewriter.Apply<Conv2d, DepthwiseConv2d, Conv3d>(&FoldPad);
}

}  // namespace tessera::graph

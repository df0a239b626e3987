#include "graph/passes/fold/movement.h"

#include <cstdint>

#include "core/ops/indexing.h"
#include "core/ops/reduction.h"
#include "graph/passes/passes.h"

namespace tessera::graph {
namespace {

std::optional<Slice> SliceOfIndices(const Gather& op, const HostTensor& indices, int64_t size) {
  const auto position = [&](int64_t i) {
    const double index = indices.Get(i);
    return index < 0 && op.out_of_range != OutOfRange::kStrict ? index + static_cast<double>(size)
                                                               : index;
  };
  const int64_t count = indices.elements();
  const double first = position(0);
  const double last = position(count - 1);
  const double step = count > 1 ? position(1) - first : 1;
  if (first < 0 || last >= static_cast<double>(size) || step <= 0) return std::nullopt;
  for (int64_t i = 2; i < count; ++i) {
    if (position(i) - position(i - 1) != step) return std::nullopt;
  }
  return Slice{.starts = {static_cast<int64_t>(first)},
               .ends = {static_cast<int64_t>(last) + 1},
               .steps = {static_cast<int64_t>(step)},
               .axes = {op.axis}};
}

// Whether the node gives the elements of its src, in their order.
bool OnlyReshapes(const Rewriter& rewriter, const Node& node) {
  const TensorInfo& src = rewriter.Info(node.inputs.at("src"));
  const TensorInfo& dst = rewriter.Info(node.outputs.at("dst"));
  if (src.elements() != dst.elements() || src.elements() == 0 || src.dtype != dst.dtype ||
      src.quantization != dst.quantization)
    return false;
  if (const auto* reduce = node.op.As<Reduce>())
    return reduce->function <= Reduce::Function::kProduct;
  return AsForwardSlice(rewriter, node).has_value();
}

bool SimplifyNode(Rewriter& rewriter, const Node& node) {
  ValueId src = node.inputs.at("src");
  const ValueId dst = node.outputs.at("dst");
  if (!OnlyReshapes(rewriter, node)) {
    const auto slice = node.op.As<Gather>() ? AsForwardSlice(rewriter, node) : std::nullopt;
    if (!slice) return false;
    const absl::StatusOr<ValueId> sliced = rewriter.AddNode(*slice, src);
    if (!sliced.ok()) return false;
    src = *sliced;
  }
  if (rewriter.Info(src) != rewriter.Info(dst))
    return rewriter.TryReplace(node, node.name, Reshape{rewriter.Info(dst).shape}, {{"src", src}});
  rewriter.Replace(dst, src);
  return true;
}

}  // namespace

std::optional<Slice> AsForwardSlice(const Rewriter& rewriter, const Node& node) {
  if (const auto* slice = node.op.As<Slice>()) {
    for (const int64_t step : slice->steps) {
      if (step < 0) return std::nullopt;
    }
    return *slice;
  }
  const auto* gather = node.op.As<Gather>();
  if (gather == nullptr) return std::nullopt;
  const SharedTensor& indices = rewriter.value(node.inputs.at("indices")).constant;
  // Large indices would have to be loaded for every shape.
  if (indices == nullptr || indices->elements() == 0 ||
      indices->elements() > ConstantCache::kSmallElements)
    return std::nullopt;
  const absl::StatusOr<SharedTensor> data = HostTensor::Load(indices);
  if (!data.ok()) return std::nullopt;  // It fails again when it is uploaded.
  const TensorInfo& src = rewriter.Info(node.inputs.at("src"));
  return SliceOfIndices(*gather, **data, src.dim(static_cast<int>(gather->axis)));
}

absl::Status SimplifyMovement(Rewriter& rewriter) {
  return rewriter.Apply<Gather, Slice, Reduce>(&SimplifyNode);
}

}  // namespace tessera::graph

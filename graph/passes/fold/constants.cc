#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <ranges>
#include <set>

#include "core/math.h"
#include "core/ops/attention.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/status.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/views.h"
#include "graph/passes/fold/movement.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/passes.h"
#include "graph/passes/precision/range_analysis.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

// A result of this many elements is worth keeping, however small its inputs.
constexpr int64_t kAlwaysFolded = int64_t{1} << 16;

int64_t Elements(const Rewriter& rewriter, const ValueIds& ids) {
  int64_t elements = 0;
  for (const auto& [slot, id] : ids)
    elements = SaturatingAdd(elements, rewriter.Info(id).elements());
  return elements;
}

// Whether an f16 result overflowed or underflowed. Such a node is not folded yet: the
// mixed-precision pass moves it to f32, and a later folding computes it there.
absl::StatusOr<bool> LosesRange(const Rewriter& rewriter, const Node& node,
                                const SharedTensor& result) {
  if (result->dtype() != DataType::kF16 || IsDataMovement(node) ||
      node.op.As<TypeCast>() != nullptr)
    return false;
  TESSERA_ASSIGN_OR_RETURN(const Magnitudes sizes, MagnitudesOf(result, rewriter.constants()));
  return std::isinf(sizes.greatest) ||
         (GrowsRange(rewriter, node) && sizes.least < kLeastNormalF16);
}

// The values that some reader wants as constants of their own, as a layer does its weights. The
// others are read only by elementwise kernels, which can convert them on the way, or as a mask or
// an addend.
ValueSet WantedAsConstants(const Rewriter& rewriter) {
  const auto any_in = [](const ValueIds& ids, const ValueSet& set) {
    return std::ranges::any_of(ids, [&](const auto& entry) { return set.contains(entry.second); });
  };
  ValueSet varying;
  for (const auto& [name, id] : rewriter.inputs()) varying.insert(id);
  for (const Node* node : rewriter.nodes()) {
    if (!any_in(node->inputs, varying)) continue;
    for (const auto& [slot, id] : node->outputs) varying.insert(id);
  }
  ValueSet wanted;
  for (const auto& [name, id] : rewriter.outputs()) wanted.insert(id);
  for (const Node* node : std::views::reverse(rewriter.nodes())) {
    const bool runs = any_in(node->inputs, varying);
    const bool takes_views =
        runs ? IsOneOf<Binary, Where, Attention>(node->op)
             : IsOneOf<Reshape, Relabel, TypeCast, Dequantize, Unary>(node->op) &&
                   !any_in(node->outputs, wanted);
    for (const auto& [slot, id] : node->inputs) {
      if (!takes_views && !(runs && (slot == "c" || slot == "residual"))) wanted.insert(id);
    }
  }
  return wanted;
}

// Models slice tables of positions and masks by the length of a sequence. To fold that would read
// the table, and upload a part of it, for every shape.
bool SlicesTable(const Rewriter& rewriter, const Node& node) {
  if (!IsOneOf<Slice, Gather>(node.op)) return false;
  return rewriter.Info(node.inputs.at("src")).elements() > ConstantCache::kSmallElements &&
         rewriter.Info(node.outputs.at("dst")).elements() > 1 && AsForwardSlice(rewriter, node);
}

absl::StatusOr<bool> FoldNode(Rewriter& rewriter, const Node& node) {
  // The same value in several slots counts once, or a chain of concats could double without end.
  std::set<ValueId> distinct;
  int64_t read = 0;
  for (const auto& [slot, id] : node.inputs)
    read += distinct.insert(id).second ? rewriter.Info(id).elements() : 0;
  if (Elements(rewriter, node.outputs) > std::max(read, kAlwaysFolded)) return false;

  Computation computation = {node.name, node.op, rewriter.InfosOf(node.inputs)};
  computation.tensors.merge(rewriter.InfosOf(node.outputs));
  for (const auto& [slot, id] : node.inputs) computation.inputs[slot] = rewriter.value(id).constant;
  SharedTensors outputs;
  for (const auto& [slot, id] : node.outputs) {
    TESSERA_ASSIGN_OR_RETURN(outputs[slot], rewriter.Derive(computation, slot));
    TESSERA_ASSIGN_OR_RETURN(const bool loses_range, LosesRange(rewriter, node, outputs[slot]));
    if (loses_range) return false;
  }
  for (const auto& [slot, id] : node.outputs) rewriter.ReplaceWithConstant(id, outputs.at(slot));
  return true;
}

}  // namespace

absl::Status FoldConstants(Rewriter& rewriter) {
  std::optional<ValueSet> wanted;  // Few graphs need it.
  return rewriter.Apply([&](Rewriter& /*same*/, const Node& node) -> absl::StatusOr<bool> {
    const auto is_constant = [&](const auto& input) { return rewriter.IsConstant(input.second); };
    if (!std::ranges::all_of(node.inputs, is_constant)) return false;
    if (SlicesTable(rewriter, node)) {
      if (!wanted) wanted = WantedAsConstants(rewriter);
      if (!wanted->contains(node.outputs.at("dst"))) return false;
    }
    return FoldNode(rewriter, node);
  });
}

}  // namespace tessera::graph

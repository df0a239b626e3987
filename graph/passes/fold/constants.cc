#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>

#include "core/math.h"
#include "core/ops/conversion.h"
#include "core/status.h"
#include "graph/ir/eval/evaluate.h"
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

absl::StatusOr<bool> FoldNode(Rewriter& rewriter, const Node& node) {
  const auto is_constant = [&](const auto& input) { return rewriter.IsConstant(input.second); };
  if (!std::ranges::all_of(node.inputs, is_constant)) return false;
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

absl::Status FoldConstants(Rewriter& rewriter) { return rewriter.Apply(&FoldNode); }

}  // namespace tessera::graph

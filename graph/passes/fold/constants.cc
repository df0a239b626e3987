#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>

#include "core/math.h"
#include "core/ops/conversion.h"
#include "core/status.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/passes/passes.h"
#include "graph/passes/precision/range_analysis.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

// A result of this many elements is worth keeping, however small its inputs.
constexpr int64_t kSmallElements = int64_t{1} << 16;

int64_t Elements(const Graph& graph, const ValueIds& ids) {
  int64_t elements = 0;
  for (const auto& [slot, id] : ids)
    elements = SaturatingAdd(elements, graph.value(id).info.elements());
  return elements;
}

// Whether an f16 result overflowed or underflowed. Such a node is not folded yet: the
// mixed-precision pass moves it to f32, and a later folding computes it there.
bool LosesRange(const Graph& graph, const Node& node, const SharedTensors& outputs) {
  if (IsDataMovement(node) || node.op.As<TypeCast>() != nullptr) return false;
  const double least = GrowsRange(graph, node) ? kLeastNormalF16 : 0;
  return std::ranges::any_of(outputs, [&](const auto& output) {
    const HostTensor& result = *output.second;
    return result.dtype() == DataType::kF16 &&
           AnyMagnitude(result, [&](double size) { return std::isinf(size) || size < least; });
  });
}

absl::StatusOr<bool> FoldNode(Rewriter& rewriter, const Node& node, const Evaluator& evaluator) {
  const Graph& from = rewriter.from();
  SharedTensors inputs;
  // The same value in several slots counts once, or a chain of concats could double without end.
  std::map<ValueId, int64_t> distinct;
  for (const auto& [slot, id] : node.inputs) {
    const ValueId mapped = rewriter.Mapped(id);
    inputs[slot] = rewriter.to().value(mapped).constant;
    if (inputs[slot] == nullptr) return false;
    distinct[id] = inputs[slot]->elements();
  }
  int64_t read = 0;
  for (const auto& [id, elements] : distinct) read += elements;
  if (Elements(from, node.outputs) > std::max(read, kSmallElements)) return false;

  TESSERA_ASSIGN_OR_RETURN(const SharedTensors outputs,
                           EvaluateNode(from, node, inputs, evaluator));
  if (LosesRange(from, node, outputs)) return false;
  for (const auto& [slot, id] : node.outputs) {
    rewriter.Replace(id, rewriter.to().AddConstant(from.value(id).name, outputs.at(slot),
                                                   rewriter.Info(id).quantization));
  }
  return true;
}

}  // namespace

absl::StatusOr<Graph> FoldConstants(const Graph& graph, const Evaluator& evaluator) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, const Node& node) {
    return FoldNode(rewriter, node, evaluator);
  });
}

}  // namespace tessera::graph

#include "graph/passes/precision/range_analysis.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "core/ops/catalogue.h"
#include "core/ops/known_operators.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

using enum DataType;

// Attention masks are filled with such numbers, and adding two of them overflows.
bool IsNearTheLimit(double size) { return std::isfinite(size) && size > kLargestF16 / 2; }

bool HasFunction(const Node& node, std::initializer_list<Binary::Function> functions) {
  const auto* op = node.op.As<Binary>();
  return op != nullptr && std::ranges::count(functions, op->function) > 0;
}

bool HasFunction(const Node& node, std::initializer_list<Unary::Function> functions) {
  const auto* op = node.op.As<Unary>();
  return op != nullptr && std::ranges::count(functions, op->function) > 0;
}

// Whether the result has about the magnitude of the operands.
bool KeepsMagnitude(const Node& node) {
  using enum Binary::Function;
  using enum Unary::Function;
  return IsDataMovement(node) || HasFunction(node, {kAdd, kSubtract, kMin, kMax}) ||
         HasFunction(node, {kIdentity, kAbs, kNegate}) || node.op.As<Where>() != nullptr ||
         FamilyOf(node.op) == "pooling";
}

bool IsReduction(const Node& node) { return FamilyOf(node.op) == "reduction"; }

// Whether the node brings a square or a sum back to the magnitude of its terms.
bool ScalesBack(const Graph& graph, const Node& node) {
  using enum Unary::Function;
  return HasFunction(node, {kSqrt, kRsqrt, kReciprocal, kLog}) ||
         HasFunction(node, {Binary::Function::kPower}) ||
         (HasFunction(node, {Binary::Function::kDivide}) &&
          graph.value(node.inputs.at("b")).constant == nullptr);
}

// A backward dataflow analysis: the values that reach a slot for which `goal` holds, through nodes
// for which `passes_on` holds.
std::set<ValueId> Reaching(const std::vector<const Node*>& nodes,
                           absl::FunctionRef<bool(const Node&, const std::string& slot)> goal,
                           absl::FunctionRef<bool(const Node&)> passes_on) {
  std::set<ValueId> reaching;
  const auto reaches = [&](const auto& output) { return reaching.contains(output.second); };
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    const bool goes_on = std::ranges::any_of(node.outputs, reaches) && passes_on(node);
    for (const auto& [slot, id] : node.inputs) {
      if (goes_on || goal(node, slot)) reaching.insert(id);
    }
  }
  return reaching;
}

// How values are used later. One that is scaled down later may overflow f16 even though the graph's
// results are in range.
struct DownstreamUses {
  DownstreamUses(const Graph& graph, const std::vector<const Node*>& nodes) {
    using enum Binary::Function;
    scaled = Reaching(
        nodes,
        [&](const Node& node, const std::string&) {
          return HasFunction(node, {kMultiply, kDivide}) || GrowsRange(graph, node) ||
                 ScalesBack(graph, node) || IsReduction(node) || node.op.As<Softmax>() != nullptr;
        },
        &KeepsMagnitude);
    scaled_back = Reaching(
        nodes, [&](const Node& node, const std::string&) { return ScalesBack(graph, node); },
        [](const Node& node) {
          return KeepsMagnitude(node) || IsReduction(node) ||
                 HasFunction(node, {kMultiply, kDivide});
        });
    scores = Reaching(
        nodes,
        [](const Node& node, const std::string& slot) {
          return node.op.As<Softmax>() != nullptr ||
                 (node.op.As<Attention>() != nullptr && (slot == "mask" || slot == "bias"));
        },
        &KeepsMagnitude);
  }

  std::set<ValueId> scaled;       // Reaches a multiplication, a reduction or a softmax.
  std::set<ValueId> scaled_back;  // Reaches a root, a logarithm or a division.
  std::set<ValueId> scores;       // Reaches a softmax, or attention's mask or bias.
};

// These are too common to keep in f32 unless they are scaled later. A product with trained weights
// is not among them, but attention's scores are.
bool GrowsRangeIfScaledLater(const Node& node, bool has_constant) {
  using enum Binary::Function;
  const auto* reduce = node.op.As<Reduce>();
  return HasFunction(node, {kMultiply, kDivide}) || (AsGemm(node.op) && !has_constant) ||
         (reduce != nullptr && reduce->function > Reduce::Function::kMax);
}

// Whether the result is a square, an exponential or a product that has not been scaled back yet.
// Multiplying by a wide value that is not unscaled itself, such as an inverse root, scales it back.
bool IsUnscaled(const Node& node, bool starts_wide, bool reads_wide, bool reads_unscaled) {
  using enum Binary::Function;
  if (HasFunction(node, {kDivide}) || HasFunction(node, {Unary::Function::kReciprocal}))
    return false;
  if (HasFunction(node, {kMultiply}) && node.inputs.at("a") != node.inputs.at("b"))
    return reads_unscaled || (starts_wide && !reads_wide);
  return KeepsMagnitude(node) || IsReduction(node) ? reads_unscaled : starts_wide;
}

void ExamineConstant(const Graph& graph, const Node& node, const std::string& slot,
                     RangeAnalysis& wide) {
  const ValueId id = node.inputs.at(slot);
  const HostTensor& data = *graph.value(id).constant;
  const bool in_arithmetic = RoleOf(graph, node) == PrecisionRole::kArithmetic;
  if (data.dtype() != kF32 && !(data.dtype() == kF16 && in_arithmetic)) return;
  // The small elements of a tensor hardly count beside the others, but an epsilon does.
  const bool is_weights = !in_arithmetic && (slot == "weights" || slot == "b");
  const bool tiny = (is_weights || data.elements() == 1) &&
                    !AnyMagnitude(data, [](double size) { return size >= kLeastNormalF16; }) &&
                    AnyMagnitude(data, [](double size) { return size > 0; });
  if (!tiny && !AnyMagnitude(data, &IsNearTheLimit)) return;
  wide.all.insert(id);
  const auto overflows = [](double size) { return std::isfinite(size) && size > kLargestF16; };
  if ((tiny && is_weights) || AnyMagnitude(data, overflows)) wide.unrepresentable.insert(id);
}

}  // namespace

PrecisionRole RoleOf(const Graph& graph, const Node& node) {
  const std::string family = FamilyOf(node.op);
  // Exporters compute the angles of a rotary embedding as an outer product, which needs f32.
  const bool outer_product =
      node.op.As<MatMul>() != nullptr && graph.value(node.inputs.at("a")).info.dim(-1) == 1;
  if (family == "elementwise" || outer_product) return PrecisionRole::kArithmetic;
  if (IsDataMovement(node) || family == "reduction" || family == "pooling")
    return PrecisionRole::kPassThrough;
  // A logarithm of a softmax has the range of its scores.
  if (const auto* softmax = node.op.As<Softmax>(); softmax != nullptr && softmax->log)
    return PrecisionRole::kPassThrough;
  return family == "normalization" ? PrecisionRole::kNormalizer : PrecisionRole::kLayer;
}

bool IsDataMovement(const Node& node) {
  const std::string family = FamilyOf(node.op);
  return family == "movement" || family == "indexing";
}

bool GrowsRange(const Graph& graph, const Node& node) {
  if (const auto* op = node.op.As<Unary>()) {
    using enum Unary::Function;
    return std::set{kSquare, kExp, kSinh, kCosh, kReciprocal}.contains(op->function);
  }
  if (const auto* op = node.op.As<Binary>()) {
    using enum Binary::Function;
    return op->function == kPower || op->function == kSquaredDifference ||
           (op->function == kMultiply && node.inputs.at("a") == node.inputs.at("b"));
  }
  if (const auto* op = node.op.As<Reduce>()) {
    using enum Reduce::Function;
    return std::set{kSum, kProduct, kSumOfSquares, kL1}.contains(op->function);
  }
  if (const auto* op = node.op.As<Sequence>())
    return op->step != 0 || IsNearTheLimit(std::abs(op->value));
  if (const auto* op = node.op.As<Pad>()) return IsNearTheLimit(std::abs(op->value));
  if (node.op.As<TypeCast>() != nullptr)
    return SizeOf(graph.value(node.inputs.at("src")).info.dtype) > 1;
  return node.op.As<CumulativeSum>() != nullptr;
}

bool AnyMagnitude(const HostTensor& data, absl::FunctionRef<bool(double)> holds) {
  std::array<double, 1024> buffer;
  for (int64_t first = 0, count = data.elements(); first < count; first += std::ssize(buffer)) {
    const std::span run(buffer.data(), std::min(count - first, std::ssize(buffer)));
    data.GetRun(first, 1, run);
    if (std::ranges::any_of(run, [&](double x) { return holds(std::abs(x)); })) return true;
  }
  return false;
}

RangeAnalysis RangeAnalysis::Of(const Graph& graph) {
  const std::vector<const Node*> nodes = graph.NodesFor(graph.outputs());
  const DownstreamUses uses(graph, nodes);
  RangeAnalysis wide;
  for (const auto& [name, id] : graph.inputs()) {
    if (graph.value(id).info.dtype == kF32 && uses.scores.contains(id)) wide.all.insert(id);
  }
  std::set<ValueId> unscaled;  // Squares, exponentials and products, and their sums.
  for (const Node* node : nodes) {
    size_t constants = 0;
    bool reads_wide = false;
    bool reads_unscaled = false;
    for (const auto& [slot, id] : node->inputs) {
      const bool constant = graph.value(id).constant != nullptr;
      if (constant) ExamineConstant(graph, *node, slot, wide);
      constants += constant || wide.constant_results.contains(id) ? 1 : 0;
      reads_wide |= wide.all.contains(id);
      reads_unscaled |= unscaled.contains(id);
    }
    const PrecisionRole role = RoleOf(graph, *node);
    const bool carries =
        reads_wide && (role == PrecisionRole::kArithmetic || role == PrecisionRole::kPassThrough);
    for (const auto& [slot, id] : node->outputs) {
      if (constants == node->inputs.size()) wide.constant_results.insert(id);
      const DataType type = graph.value(id).info.dtype;
      if (!IsFloat(type)) continue;
      if (type == kF16 && node->op.As<TypeCast>() != nullptr) {
        if (uses.scaled_back.contains(id)) wide.early_casts.insert(id);
        continue;
      }
      const bool sums_unscaled =
          role == PrecisionRole::kLayer && reads_unscaled && uses.scaled_back.contains(id);
      const bool starts =
          GrowsRange(graph, *node) || sums_unscaled ||
          (uses.scaled.contains(id) && GrowsRangeIfScaledLater(*node, constants > 0));
      if (starts) wide.sources.insert(id);
      if (sums_unscaled) wide.unscaled_layer_results.insert(id);
      // Any reduction counts as wide, since even a maximum is often used to compute scales.
      if (starts || carries || node->op.As<Reduce>() != nullptr) wide.all.insert(id);
      if (IsUnscaled(*node, starts, reads_wide, reads_unscaled)) unscaled.insert(id);
    }
  }
  return wide;
}

}  // namespace tessera::graph

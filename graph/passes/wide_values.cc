#include "graph/passes/wide_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "core/ops/catalogue.h"
#include "core/ops/known_operators.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

using enum DataType;

// Masks are filled with such numbers, and two of them may be added.
bool IsNearTheLimit(double size) { return std::isfinite(size) && size > kLargestHalf / 2; }

bool HasFunction(const Node& node, const std::set<Binary::Function>& functions) {
  const auto* op = node.op.As<Binary>();
  return op != nullptr && functions.contains(op->function);
}

// The values that are scaled, summed or given to a softmax later, with only movements, sums and
// selections on the way. The graph's results may be in range though these are not.
std::set<ValueId> ScaledLater(const Graph& graph, const std::vector<const Node*>& nodes) {
  using enum Binary::Function;
  std::set<ValueId> scaled;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    const bool scales = HasFunction(node, {kMultiply, kDivide}) || Widens(graph, node) ||
                        node.op.As<Softmax>() != nullptr || FamilyOf(node.op) == "reduction";
    const bool passes_on =
        OnlyMoves(node) || HasFunction(node, {kAdd, kSubtract}) || node.op.As<Where>() != nullptr;
    const auto is_scaled = [&](const auto& output) { return scaled.contains(output.second); };
    if (!scales && !(passes_on && std::ranges::any_of(node.outputs, is_scaled))) continue;
    for (const auto& [slot, id] : node.inputs) scaled.insert(id);
  }
  return scaled;
}

// These are too common to keep in f32 unless they are scaled later. A product with trained weights
// is not among them, but attention's scores are.
bool WidensIfScaledLater(const Node& node, bool has_constant) {
  using enum Binary::Function;
  const auto* reduce = node.op.As<Reduce>();
  return HasFunction(node, {kMultiply, kDivide}) || (AsGemm(node.op) && !has_constant) ||
         (reduce != nullptr && reduce->function > Reduce::Function::kMax);
}

void ExamineConstant(const Graph& graph, const Node& node, const std::string& slot,
                     WideValues& wide) {
  const ValueId id = node.inputs.at(slot);
  const HostTensor& data = *graph.value(id).constant;
  const bool in_arithmetic = RoleOf(graph, node) == Role::kArithmetic;
  if (data.dtype() != kF32 && !(data.dtype() == kF16 && in_arithmetic)) return;
  // The small elements of a tensor hardly count beside the others, but an epsilon does.
  const bool is_weights = !in_arithmetic && (slot == "weights" || slot == "b");
  const bool tiny = (is_weights || data.elements() == 1) &&
                    !AnyMagnitude(data, [](double size) { return size >= kLeastNormalHalf; }) &&
                    AnyMagnitude(data, [](double size) { return size > 0; });
  if (!tiny && !AnyMagnitude(data, &IsNearTheLimit)) return;
  wide.all.insert(id);
  const auto overflows = [](double size) { return std::isfinite(size) && size > kLargestHalf; };
  if ((tiny && is_weights) || AnyMagnitude(data, overflows)) wide.unfit.insert(id);
}

}  // namespace

Role RoleOf(const Graph& graph, const Node& node) {
  const std::string family = FamilyOf(node.op);
  // The way in which exporters multiply positions with frequencies.
  const bool outer_product =
      node.op.As<MatMul>() != nullptr && graph.value(node.inputs.at("a")).info.dim(-1) == 1;
  if (family == "elementwise" || outer_product) return Role::kArithmetic;
  if (OnlyMoves(node) || family == "reduction" || family == "pooling") return Role::kCarrier;
  return family == "normalization" ? Role::kNormalizer : Role::kLayer;
}

bool OnlyMoves(const Node& node) {
  const std::string family = FamilyOf(node.op);
  return family == "movement" || family == "indexing";
}

bool Widens(const Graph& graph, const Node& node) {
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

bool AnyMagnitude(const HostTensor& floats, absl::FunctionRef<bool(double)> holds) {
  std::array<double, 1024> buffer;
  for (int64_t first = 0, count = floats.elements(); first < count; first += std::ssize(buffer)) {
    const std::span run(buffer.data(), std::min(count - first, std::ssize(buffer)));
    floats.GetRun(first, 1, run);
    if (std::ranges::any_of(run, [&](double x) { return holds(std::abs(x)); })) return true;
  }
  return false;
}

WideValues WideValues::Of(const Graph& graph) {
  const std::vector<const Node*> nodes = graph.NodesFor(graph.outputs());
  const std::set<ValueId> scaled_later = ScaledLater(graph, nodes);
  WideValues wide;
  for (const Node* node : nodes) {
    size_t constants = 0;
    bool reads_wide = false;
    for (const auto& [slot, id] : node->inputs) {
      if (graph.value(id).constant != nullptr) ExamineConstant(graph, *node, slot, wide);
      const bool constant = graph.value(id).constant != nullptr || wide.of_constants.contains(id);
      constants += constant ? 1 : 0;
      reads_wide |= wide.all.contains(id);
    }
    const Role role = RoleOf(graph, *node);
    const bool carries = reads_wide && (role == Role::kArithmetic || role == Role::kCarrier);
    for (const auto& [slot, id] : node->outputs) {
      if (constants == node->inputs.size()) wide.of_constants.insert(id);
      const DataType type = graph.value(id).info.dtype;
      // A cast to f16 is the graph's own word that its result fits.
      if (!IsFloat(type) || (type == kF16 && node->op.As<TypeCast>() != nullptr)) continue;
      const bool starts = Widens(graph, *node) ||
                          (scaled_later.contains(id) && WidensIfScaledLater(*node, constants > 0));
      if (starts) wide.sources.insert(id);
      // A statistic, such as a maximum, goes on to make scales.
      if (starts || carries || node->op.As<Reduce>() != nullptr) wide.all.insert(id);
    }
  }
  return wide;
}

}  // namespace tessera::graph

#include "graph/passes/precision/range_analysis.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <string>
#include <vector>

#include "core/ops/catalogue.h"
#include "core/ops/known_operators.h"
#include "core/status.h"
#include "graph/passes/magnitudes.h"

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
bool ScalesBack(const Rewriter& rewriter, const Node& node) {
  using enum Unary::Function;
  return HasFunction(node, {kSqrt, kRsqrt, kReciprocal, kLog}) ||
         HasFunction(node, {Binary::Function::kPower}) ||
         (HasFunction(node, {Binary::Function::kDivide}) &&
          rewriter.value(node.inputs.at("b")).constant == nullptr);
}

// A backward dataflow analysis: the values that reach a slot for which `goal` holds, through nodes
// for which `passes_on` holds.
ValueSet Reaching(const std::vector<const Node*>& nodes,
                  absl::FunctionRef<bool(const Node&, const std::string& slot)> goal,
                  absl::FunctionRef<bool(const Node&)> passes_on) {
  ValueSet reaching;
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
  DownstreamUses(const Rewriter& rewriter, const std::vector<const Node*>& nodes) {
    using enum Binary::Function;
    scaled = Reaching(
        nodes,
        [&](const Node& node, const std::string&) {
          return HasFunction(node, {kMultiply, kDivide}) || GrowsRange(rewriter, node) ||
                 ScalesBack(rewriter, node) || IsReduction(node) ||
                 node.op.As<Softmax>() != nullptr;
        },
        &KeepsMagnitude);
    scaled_back = Reaching(
        nodes, [&](const Node& node, const std::string&) { return ScalesBack(rewriter, node); },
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

  ValueSet scaled;       // Reaches a multiplication, a reduction or a softmax.
  ValueSet scaled_back;  // Reaches a root, a logarithm or a division.
  ValueSet scores;       // Reaches a softmax, or attention's mask or bias.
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

absl::Status ExamineConstant(const Rewriter& rewriter, PrecisionRole role, const std::string& slot,
                             ValueId id, RangeAnalysis& wide) {
  const SharedTensor& data = rewriter.value(id).constant;
  const bool in_arithmetic = role == PrecisionRole::kArithmetic;
  if (data->dtype() != kF32 && !(data->dtype() == kF16 && in_arithmetic)) return absl::OkStatus();
  TESSERA_ASSIGN_OR_RETURN(const Magnitudes sizes, MagnitudesOf(data, rewriter.constants()));
  // The small elements of a tensor hardly count beside the others, but an epsilon does.
  const bool is_weights = !in_arithmetic && (slot == "weights" || slot == "b");
  const bool tiny = (is_weights || data->elements() == 1) && sizes.greatest < kLeastNormalF16 &&
                    sizes.greatest > 0;
  if (tiny || IsNearTheLimit(sizes.greatest_finite)) wide.all.insert(id);
  if ((tiny && is_weights) || sizes.greatest_finite > kLargestF16) wide.unrepresentable.insert(id);
  return absl::OkStatus();
}

bool TouchesF16(const Rewriter& rewriter, const Node& node) {
  const auto is_f16 = [&](const auto& entry) { return rewriter.Info(entry.second).dtype == kF16; };
  return std::ranges::any_of(node.inputs, is_f16) || std::ranges::any_of(node.outputs, is_f16);
}

}  // namespace

PrecisionRole RoleOf(const Rewriter& rewriter, const Node& node) {
  const std::string family = FamilyOf(node.op);
  // Exporters compute the angles of a rotary embedding as an outer product, which needs f32.
  const bool outer_product =
      node.op.As<MatMul>() != nullptr && rewriter.Info(node.inputs.at("a")).dim(-1) == 1;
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

bool GrowsRange(const Rewriter& rewriter, const Node& node) {
  if (node.op.As<Unary>() != nullptr) {
    using enum Unary::Function;
    return HasFunction(node, {kSquare, kExp, kSinh, kCosh, kReciprocal});
  }
  if (const auto* op = node.op.As<Binary>()) {
    using enum Binary::Function;
    return op->function == kPower || op->function == kSquaredDifference ||
           (op->function == kMultiply && node.inputs.at("a") == node.inputs.at("b"));
  }
  if (const auto* op = node.op.As<Reduce>()) {
    using enum Reduce::Function;
    return std::ranges::count(std::array{kSum, kProduct, kSumOfSquares, kL1}, op->function) > 0;
  }
  if (const auto* op = node.op.As<Sequence>())
    return op->step != 0 || IsNearTheLimit(std::abs(op->value));
  if (const auto* op = node.op.As<Pad>()) return IsNearTheLimit(std::abs(op->value));
  if (node.op.As<TypeCast>() != nullptr)
    return SizeOf(rewriter.Info(node.inputs.at("src")).dtype) > 1;
  return node.op.As<CumulativeSum>() != nullptr;
}

absl::StatusOr<RangeAnalysis> RangeAnalysis::Of(const Rewriter& rewriter, bool narrowed) {
  const std::vector<const Node*>& nodes = rewriter.nodes();
  const DownstreamUses uses(rewriter, nodes);
  RangeAnalysis wide;
  for (const auto& [name, id] : rewriter.inputs()) {
    if (rewriter.Info(id).dtype == kF32 && uses.scores.contains(id)) wide.all.insert(id);
  }
  ValueSet unscaled;  // Squares, exponentials and products, and their sums.
  for (const Node* node : nodes) {
    const PrecisionRole role = RoleOf(rewriter, *node);
    const bool examines = narrowed || role != PrecisionRole::kLayer || TouchesF16(rewriter, *node);
    size_t constants = 0;
    bool reads_wide = false;
    bool reads_unscaled = false;
    for (const auto& [slot, id] : node->inputs) {
      const bool constant = rewriter.IsConstant(id);
      if (constant && examines)
        TESSERA_RETURN_IF_ERROR(ExamineConstant(rewriter, role, slot, id, wide));
      constants += constant || wide.constant_results.contains(id) ? 1 : 0;
      reads_wide |= wide.all.contains(id);
      reads_unscaled |= unscaled.contains(id);
    }
    const bool carries =
        reads_wide && (role == PrecisionRole::kArithmetic || role == PrecisionRole::kPassThrough);
    for (const auto& [slot, id] : node->outputs) {
      if (constants == node->inputs.size()) wide.constant_results.insert(id);
      const DataType type = rewriter.Info(id).dtype;
      if (!IsFloat(type)) continue;
      if (type == kF16 && node->op.As<TypeCast>() != nullptr) {
        if (uses.scaled_back.contains(id)) wide.early_casts.insert(id);
        continue;
      }
      const bool sums_unscaled =
          role == PrecisionRole::kLayer && reads_unscaled && uses.scaled_back.contains(id);
      const bool starts =
          GrowsRange(rewriter, *node) || sums_unscaled ||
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

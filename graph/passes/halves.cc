// f16 has little range, and cannot even count to 2049. So values that may not suit it are marked
// as wide, and stay f32 until they reach a layer.

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/ops/catalogue.h"
#include "core/ops/known_operators.h"
#include "core/status.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

using enum DataType;

constexpr double kLargestHalf = 65504;
constexpr double kLeastNormalHalf = 0x1p-14;

enum class Role {
  kArithmetic,  // Works in f32 on any wide value.
  kCarrier,     // Moves or combines elements, which stay as wide as they were.
  kNormalizer,  // Brings a wide value back into range.
  kLayer,       // Is worth rounding its operands for.
};

Role RoleOf(const Graph& graph, const Node& node) {
  const std::string family = FamilyOf(node.op);
  // The way in which exporters multiply positions with frequencies.
  const bool outer_product =
      node.op.As<MatMul>() != nullptr && graph.value(node.inputs.at("a")).info.dim(-1) == 1;
  if (family == "elementwise" || outer_product) return Role::kArithmetic;
  if (family == "movement" || family == "indexing" || family == "reduction") return Role::kCarrier;
  return family == "normalization" ? Role::kNormalizer : Role::kLayer;
}

// Whether operands that suit f16 may well give a result that does not.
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
  if (const auto* op = node.op.As<Sequence>()) return op->step != 0;
  if (node.op.As<TypeCast>() != nullptr)
    return SizeOf(graph.value(node.inputs.at("src")).info.dtype) > 1;
  return node.op.As<CumulativeSum>() != nullptr;
}

// Coordinates need f32's digits, and variances its range.
bool WantsExact(const Node& node, const std::string& slot) {
  return slot == "rois" || (node.op.As<BatchNorm>() != nullptr && slot != "src");
}

bool Overflows(const HostTensor& floats) {
  for (int64_t i = 0, count = floats.elements(); i < count; ++i) {
    const double size = std::abs(floats.Get(i));
    if (size > kLargestHalf && std::isfinite(size)) return true;
  }
  return false;
}

// Such as an epsilon. The small elements of larger tensors hardly count beside the others.
bool IsTinyScalar(const HostTensor& floats) {
  return floats.elements() == 1 && floats.Get(0) != 0 && std::abs(floats.Get(0)) < kLeastNormalHalf;
}

std::shared_ptr<const HostTensor> ToHalves(const HostTensor& floats) {
  auto halves = std::make_shared<HostTensor>(kF16, floats.shape());
  for (int64_t i = 0, count = floats.elements(); i < count; ++i) halves->Set(i, floats.Get(i));
  return halves;
}

absl::StatusOr<ValueId> Cast(Graph& graph, ValueId id, DataType type) {
  const std::string name = graph.value(id).name;
  TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs, graph.Add(name, TypeCast(), {{"src", id}},
                                                             {{"dst", TensorInfo(type, {})}}));
  return outputs.at("dst");
}

// The rewriter's mapping always gives a value in its own type, by a cast that is mostly dropped.
class Halver {
 public:
  absl::StatusOr<bool> Convert(Rewriter& rewriter, const Node& node) {
    const Inputs inputs = Survey(rewriter, node);
    const bool gives_floats = std::ranges::any_of(node.outputs, [&](const auto& output) {
      return rewriter.Info(output.second).dtype == kF32;
    });
    if (inputs.constant) {
      for (const auto& [slot, id] : node.outputs) constant_.insert(id);
    }
    if (!gives_floats && !inputs.floats) return false;

    const Role role = RoleOf(rewriter.from(), node);
    const bool widens = Widens(rewriter.from(), node);
    const bool carries = role == Role::kArithmetic || role == Role::kCarrier;
    // A statistic, such as a maximum, goes on to make scales.
    if (widens || (carries && inputs.wide) || node.op.As<Reduce>() != nullptr) {
      for (const auto& [slot, id] : node.outputs) wide_.insert(id);
    }
    const auto add = [&](Operands operands, DataType type) {
      return TryAdd(rewriter, node, operands, type);
    };
    const bool in_floats =
        widens || inputs.constant || !gives_floats || (role == Role::kArithmetic && inputs.wide) ||
        (role == Role::kCarrier && (inputs.wide_floats || (inputs.unrounded && !inputs.halves)));
    if (in_floats) return add(Operands::kAsStored, kF32) || add(Operands::kFloats, kF32);
    const bool may_round = !inputs.overflow && (role == Role::kLayer || !inputs.wide_floats);
    return add(Operands::kHalvesUnlessWide, kF16) || (may_round && add(Operands::kHalves, kF16)) ||
           add(Operands::kFloats, kF32);
  }

 private:
  enum class Operands { kHalves, kHalvesUnlessWide, kAsStored, kFloats };

  // What holds of any of a node's f32 inputs.
  struct Inputs {
    bool floats = false;
    bool halves = false;     // Stored in f16.
    bool unrounded = false;  // Stored in f32, and not a constant.
    bool wide = false;
    bool wide_floats = false;  // Wide, and not stored in f16.
    bool overflow = false;     // A constant that f16 cannot hold.
    bool constant = true;      // This one holds of all inputs.
  };

  Inputs Survey(const Rewriter& rewriter, const Node& node) {
    Inputs inputs;
    for (const auto& [slot, id] : node.inputs) {
      const Value& value = rewriter.from().value(id);
      inputs.constant &= value.constant != nullptr || constant_.contains(id);
      if (value.info.dtype != kF32) continue;
      const bool overflows = value.constant != nullptr && Overflows(*value.constant);
      if (overflows || (value.constant != nullptr && IsTinyScalar(*value.constant)))
        wide_.insert(id);
      const bool halves = stored_halves_.contains(id);
      inputs.floats = true;
      inputs.halves |= halves;
      inputs.unrounded |= !halves && value.constant == nullptr;
      inputs.overflow |= overflows;
      inputs.wide |= wide_.contains(id);
      inputs.wide_floats |= wide_.contains(id) && !halves;
    }
    return inputs;
  }

  absl::StatusOr<ValueId> Rounded(Rewriter& rewriter, ValueId id) {
    if (rounded_.contains(id)) return rounded_.at(id);
    if (const Value& value = rewriter.from().value(id); value.constant != nullptr)
      return rounded_[id] = rewriter.to().AddConstant(value.name, ToHalves(*value.constant));
    TESSERA_ASSIGN_OR_RETURN(const ValueId rounded, Cast(rewriter.to(), rewriter.Mapped(id), kF16));
    return rounded_[id] = rounded;
  }

  absl::StatusOr<ValueId> Operand(Rewriter& rewriter, ValueId id, Operands operands, bool exact) {
    if (rewriter.Info(id).dtype != kF32) return rewriter.Mapped(id);
    if (const auto stored = stored_halves_.find(id); stored != stored_halves_.end()) {
      // A cast of its own can join its reader's expression.
      return operands == Operands::kFloats ? Cast(rewriter.to(), stored->second, kF32)
                                           : stored->second;
    }
    const bool rounds = operands == Operands::kHalves ||
                        (operands == Operands::kHalvesUnlessWide && !exact && !wide_.contains(id));
    return rounds ? Rounded(rewriter, id) : rewriter.Mapped(id);
  }

  // With `type` in place of f32 results. False if the operator's rules do not allow that.
  bool TryAdd(Rewriter& rewriter, const Node& node, Operands operands, DataType type) {
    ValueIds inputs;
    for (const auto& [slot, id] : node.inputs) {
      const absl::StatusOr<ValueId> input = Operand(rewriter, id, operands, WantsExact(node, slot));
      if (!input.ok()) return false;
      inputs[slot] = *input;
    }
    // Further results, such as a norm's statistics, may be f32 whatever dst is.
    TensorInfos infos = rewriter.from().InfosOf(node.outputs);
    std::erase_if(infos, [](const auto& entry) {
      return entry.second.dtype == kF32 && entry.first != "dst";
    });
    if (const auto dst = infos.find("dst"); dst != infos.end() && dst->second.dtype == kF32)
      dst->second.dtype = type;
    const absl::StatusOr<ValueIds> outputs = rewriter.to().Add(node.name, node.op, inputs, infos);
    if (!outputs.ok()) return false;
    for (const auto& [slot, id] : node.outputs) {
      absl::StatusOr<ValueId> result = outputs->at(slot);
      if (rewriter.to().value(*result).info.dtype != rewriter.Info(id).dtype) {
        stored_halves_[id] = *result;
        result = Cast(rewriter.to(), *result, kF32);
      }
      if (!result.ok()) return false;
      rewriter.Replace(id, *result);
    }
    return true;
  }

  // By the values of from().
  std::set<ValueId> wide_;
  std::set<ValueId> constant_;  // Results of constants alone, which were too large to fold.
  std::map<ValueId, ValueId> stored_halves_;
  std::map<ValueId, ValueId> rounded_;
};

}  // namespace

absl::StatusOr<Graph> ComputeInHalves(const Graph& graph) {
  Halver halver;
  TESSERA_ASSIGN_OR_RETURN(const Graph halved,
                           Rewriter::Apply(graph, [&](Rewriter& rewriter, const Node& node) {
                             return halver.Convert(rewriter, node);
                           }));
  return DropDeadNodes(halved);
}

}  // namespace tessera::graph

// Chooses between f16 and f32 for each value whose type is free: those of f16, and on request those
// of f32. A change of type is an identity, which fusion may merge away, and not a cast, which
// rounds.

#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/normalization.h"
#include "core/status.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/wide_values.h"

namespace tessera::graph {
namespace {

using enum DataType;

// Where f16 is used, if the values are not wide.
enum class Halves { kNowhere, kAsDeclared, kEverywhere };

// Coordinates need f32's digits, and variances its range.
bool WantsExact(const Node& node, const std::string& slot) {
  return slot == "rois" || (node.op.As<BatchNorm>() != nullptr && slot != "src");
}

std::shared_ptr<const HostTensor> ToHalves(const HostTensor& floats) {
  auto halves = std::make_shared<HostTensor>(kF16, floats.shape());
  for (int64_t i = 0, count = floats.elements(); i < count; ++i) halves->Set(i, floats.Get(i));
  return halves;
}

// The rewriter's mapping always gives a value in its declared type, by a node that is mostly
// dropped.
class TypeChooser {
 public:
  TypeChooser(const Graph& graph, Halves halves) : halves_(halves), wide_(WideValues::Of(graph)) {}

  bool Convert(Rewriter& rewriter, const Node& node) {
    const auto any = [](const ValueIds& ids, const auto& holds) {
      return std::ranges::any_of(ids, [&](const auto& entry) { return holds(entry.second); });
    };
    const auto is_free = [&](ValueId id) { return IsFree(rewriter.Info(id).dtype); };
    const auto add = [&](Operands operands, DataType type) {
      return TryAdd(rewriter, node, operands, type);
    };
    if (!any(node.inputs, is_free) && !any(node.outputs, is_free)) return false;
    if (node.op.As<TypeCast>() != nullptr && rewriter.Info(node.outputs.at("dst")).dtype == kF16)
      return add(Operands::kAsStored, kF16);
    if (halves_ == Halves::kNowhere) return add(Operands::kFloats, kF32);

    const auto is_float = [&](ValueId id) { return StoredType(rewriter, id) == kF32; };
    const auto is_wide = [&](ValueId id) { return wide_.all.contains(id); };
    const auto is_wide_float = [&](ValueId id) { return is_wide(id) && is_float(id); };
    const auto varies_in = [&](DataType type) {
      return any(node.inputs, [&](ValueId id) {
        return is_free(id) && !rewriter.IsConstant(id) && StoredType(rewriter, id) == type;
      });
    };
    const Role role = RoleOf(rewriter.from(), node);
    const bool may_round = !any(node.inputs, [&](ValueId id) {
      return wide_.unfit.contains(id);
    }) && (role == Role::kLayer || !any(node.inputs, is_wide_float));
    if (any(node.outputs, [&](ValueId id) { return wide_.of_unscaled.contains(id); }))
      return add(Operands::kFloats, kF32);
    if (any(node.outputs, [&](ValueId id) { return wide_.sources.contains(id); })) {
      return (role == Role::kLayer && may_round && add(Operands::kHalves, kF32)) ||
             add(Operands::kAsStored, kF32) || add(Operands::kFloats, kF32);
    }
    const bool stays_f32 = any(node.outputs, [&](ValueId id) {
      return wide_.of_constants.contains(id) && rewriter.Info(id).dtype == kF32;
    });
    const bool in_floats = stays_f32 || !any(node.outputs, is_free) ||
                           (role == Role::kArithmetic && any(node.inputs, is_wide)) ||
                           (role == Role::kCarrier && (any(node.inputs, is_wide_float) ||
                                                       (varies_in(kF32) && !varies_in(kF16))));
    if (in_floats) return add(Operands::kAsStored, kF32) || add(Operands::kFloats, kF32);
    return add(Operands::kHalvesUnlessWide, kF16) || (may_round && add(Operands::kHalves, kF16)) ||
           add(Operands::kFloats, kF32);
  }

 private:
  enum class Operands { kHalves, kHalvesUnlessWide, kAsStored, kFloats };

  bool IsFree(DataType declared) const {
    return declared == kF16 || (declared == kF32 && halves_ == Halves::kEverywhere);
  }

  // The value of to() that holds one of from() as it was computed.
  ValueId Stored(Rewriter& rewriter, ValueId id) const {
    return retyped_.contains(id) ? retyped_.at(id) : rewriter.Mapped(id);
  }

  DataType StoredType(Rewriter& rewriter, ValueId id) const {
    return retyped_.contains(id) ? rewriter.to().value(retyped_.at(id)).info.dtype
                                 : rewriter.Info(id).dtype;
  }

  absl::StatusOr<ValueId> InType(Graph& graph, ValueId id, DataType type) const {
    const Value value = graph.value(id);
    if (value.info.dtype == type) return id;
    if (value.constant != nullptr && type == kF16)
      return graph.AddConstant(value.name, ToHalves(*value.constant));
    // Where f16 is used nowhere, only outputs are rounded, and they may overflow as a cast may.
    const Operator op = halves_ == Halves::kNowhere ? Operator(TypeCast()) : Operator(Unary());
    TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs, graph.Add(value.name, op, {{"src", id}},
                                                               {{"dst", TensorInfo(type, {})}}));
    return outputs.at("dst");
  }

  absl::StatusOr<ValueId> Operand(Rewriter& rewriter, ValueId id, Operands operands, bool exact) {
    const ValueId stored = Stored(rewriter, id);
    if (!IsFree(rewriter.Info(id).dtype) || operands == Operands::kAsStored) return stored;
    // A widening of its own can join its reader's expression.
    if (operands == Operands::kFloats) return InType(rewriter.to(), stored, kF32);
    if (operands == Operands::kHalvesUnlessWide && (exact || wide_.all.contains(id))) return stored;
    if (rounded_.contains(id)) return rounded_.at(id);
    TESSERA_ASSIGN_OR_RETURN(const ValueId rounded, InType(rewriter.to(), stored, kF16));
    return rounded_[id] = rounded;
  }

  // With `type` for the results whose type is free. False if the operator's rules do not allow
  // that.
  bool TryAdd(Rewriter& rewriter, const Node& node, Operands operands, DataType type) {
    ValueIds inputs;
    for (const auto& [slot, id] : node.inputs) {
      const absl::StatusOr<ValueId> input = Operand(rewriter, id, operands, WantsExact(node, slot));
      if (!input.ok()) return false;
      inputs[slot] = *input;
    }
    // Further results, such as a norm's statistics, may be f32 whatever dst is.
    TensorInfos infos = rewriter.from().InfosOf(node.outputs);
    std::erase_if(infos, [&](const auto& entry) {
      return IsFree(entry.second.dtype) && entry.first != "dst";
    });
    if (const auto dst = infos.find("dst"); dst != infos.end() && IsFree(dst->second.dtype))
      dst->second.dtype = type;
    const absl::StatusOr<ValueIds> outputs = rewriter.to().Add(node.name, node.op, inputs, infos);
    if (!outputs.ok()) return false;
    for (const auto& [slot, id] : node.outputs) {
      const absl::StatusOr<ValueId> declared =
          InType(rewriter.to(), outputs->at(slot), rewriter.Info(id).dtype);
      if (!declared.ok()) return false;
      if (*declared != outputs->at(slot)) retyped_[id] = outputs->at(slot);
      rewriter.Replace(id, *declared);
    }
    return true;
  }

  Halves halves_;
  WideValues wide_;
  // By the values of from().
  std::map<ValueId, ValueId> retyped_;
  std::map<ValueId, ValueId> rounded_;
};

absl::StatusOr<Graph> ChooseTypes(const Graph& graph, Halves halves) {
  if (halves != Halves::kEverywhere && !graph.HasType(kF16)) return graph;
  TypeChooser chooser(graph, halves);
  TESSERA_ASSIGN_OR_RETURN(const Graph chosen,
                           Rewriter::Apply(graph, [&](Rewriter& rewriter, const Node& node) {
                             return chooser.Convert(rewriter, node);
                           }));
  return DropDeadNodes(chosen);
}

}  // namespace

absl::StatusOr<Graph> RelaxEarlyCasts(const Graph& graph) {
  if (!graph.HasType(kF16)) return graph;
  const WideValues wide = WideValues::Of(graph);
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, const Node& node) -> absl::StatusOr<bool> {
    if (node.op.As<TypeCast>() == nullptr || !wide.early_casts.contains(node.outputs.at("dst")))
      return false;
    const ValueId src = node.inputs.at("src");
    const TensorInfo& info = rewriter.Info(src);
    const bool may_not_fit =
        wide.all.contains(src) || (IsInteger(info.dtype) && SizeOf(info.dtype) > 1);
    if (!may_not_fit) return false;
    TESSERA_ASSIGN_OR_RETURN(
        const ValueIds floats,
        rewriter.to().Add(node.name, TypeCast(), {{"src", rewriter.Mapped(src)}},
                          {{"dst", TensorInfo(kF32, {})}}));
    return rewriter.TryReplace(node, node.name, Unary(), {{"src", floats.at("dst")}});
  });
}

absl::StatusOr<Graph> KeepHalvesInRange(const Graph& graph) {
  return ChooseTypes(graph, Halves::kAsDeclared);
}

absl::StatusOr<Graph> ComputeInHalves(const Graph& graph) {
  return ChooseTypes(graph, Halves::kEverywhere);
}

absl::StatusOr<Graph> ComputeInFloats(const Graph& graph) {
  return ChooseTypes(graph, Halves::kNowhere);
}

}  // namespace tessera::graph

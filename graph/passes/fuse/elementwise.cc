#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/math.h"
#include "core/ops/expression.h"
#include "core/status.h"
#include "graph/ir/views.h"
#include "graph/passes/passes.h"
#include "graph/passes/precision/range_analysis.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

using Step = Expression::Step;
using Nodes = std::vector<const Node*>;  // In the graph's order. Only the last has other readers.

template <typename... Ops>
std::optional<Step::Function> AsOneOf(const Operator& op, const std::variant<Ops...>* /*choices*/) {
  std::optional<Step::Function> function;
  const auto take = [&](const auto* found) {
    if (found != nullptr) function = *found;
  };
  (take(op.As<Ops>()), ...);
  return function;
}

std::optional<Step::Function> FunctionOf(const Node& node) {
  return AsOneOf(node.op, static_cast<const Step::Function*>(nullptr));
}

bool IsRelabel(const Node* node) { return node->op.As<Relabel>() != nullptr; }

// A quantize step has only one scale, and no step takes or gives f64.
bool CanBeSteps(const Graph& graph, const Node& node) {
  if (!FunctionOf(node)) return false;
  const TensorInfo& dst = graph.value(node.outputs.at("dst")).info;
  return !dst.quantization.per_channel() && dst.dtype != DataType::kF64 &&
         std::ranges::none_of(node.inputs, [&](const auto& input) {
           return graph.value(input.second).info.dtype == DataType::kF64;
         });
}

// A run-time error names one node, so a fusion group holds at most one node that can raise it.
bool MayDivideByZero(const Graph& graph, const Node& node) {
  using enum Binary::Function;
  const auto* op = node.op.As<Binary>();
  if (op == nullptr || op->quantized || !std::set{kDivide, kFmod, kModulo}.contains(op->function))
    return false;
  const Value& divisor = graph.value(node.inputs.at("b"));
  return IsInteger(divisor.info.dtype) &&
         (divisor.constant == nullptr ||
          AnyMagnitude(*divisor.constant, [](double size) { return size == 0; }));
}

// Turns the nodes of a fusion group into the steps of one Expression.
class ExpressionBuilder {
 public:
  // An input of the expression. With `scale_axis`, it is not the value itself but its per-channel
  // scales.
  struct Input {
    ValueId value;
    std::optional<int> scale_axis;
    friend bool operator==(const Input&, const Input&) = default;
  };

  ExpressionBuilder(const Graph& graph, const Nodes& nodes) : graph_(graph) {
    for (const Node* node : nodes)
      names_[node->outputs.at("dst")] =
          IsRelabel(node) ? NameOf(node->inputs.at("src")) : AddNode(*node);
  }

  bool fit() const {
    return inputs_.size() <= Expression::kMaxInputs && steps_.size() <= Expression::kMaxSteps;
  }
  const std::vector<Input>& inputs() const { return inputs_; }
  Expression expression() const { return {Expression::Format(steps_)}; }

 private:
  std::string Read(const Input& input) {
    if (std::ranges::count(inputs_, input) == 0) inputs_.push_back(input);
    return Expression::InputName(std::ranges::find(inputs_, input) - inputs_.begin());
  }

  std::string NameOf(ValueId id) { return names_.contains(id) ? names_.at(id) : Read({id}); }

  std::string Add(Step step) {
    steps_.push_back(std::move(step));
    return Expression::ResultName(steps_.size() - 1);
  }

  std::string RealsOf(ValueId id, int64_t axis) {
    const TensorInfo& info = graph_.value(id).info;
    if (IsFloat(info.dtype)) return NameOf(id);
    Step step = {Dequantize(), {NameOf(id)}, DataType::kF32, info.quantization};
    if (!info.quantization.per_channel()) return Add(step);
    step.quantization.scales = {1};
    return Add({Binary{Binary::Function::kMultiply},
                {Add(step), Read({id, AxisIndex(axis, info.rank())})}});
  }

  // A quantized operator becomes dequantize, the float operator, and quantize.
  std::string AddNode(const Node& node) {
    const TensorInfo& dst = graph_.value(node.outputs.at("dst")).info;
    Step step = {FunctionOf(node).value(), {}, dst.dtype};
    bool on_reals = false;
    std::optional<int64_t> conversion_axis;
    std::visit(
        [&](auto& op) {
          if constexpr (requires { op.quantized; }) on_reals = std::exchange(op.quantized, false);
          if constexpr (requires { op.axis; }) conversion_axis = op.axis;
        },
        step.function);
    on_reals |= conversion_axis.has_value();
    for (const char* slot : {"condition", "src", "a", "b"}) {
      if (!node.inputs.contains(slot)) continue;
      const ValueId id = node.inputs.at(slot);
      step.operands.push_back(on_reals ? RealsOf(id, conversion_axis.value_or(0)) : NameOf(id));
    }
    const std::string result = conversion_axis ? step.operands[0] : Add(step);
    return on_reals && IsInteger(dst.dtype)
               ? Add({Quantize(), {result}, dst.dtype, dst.quantization})
               : result;
  }

  const Graph& graph_;
  std::vector<Input> inputs_;
  std::vector<Step> steps_;
  std::map<ValueId, std::string> names_;
};

// Returns the fusion groups, keyed by their last nodes. Going from the outputs back, a node joins a
// group only if that holds all of its readers. So nothing is computed twice, and no cycle forms.
std::map<const Node*, Nodes> FindGroups(const Graph& graph) {
  std::map<const Node*, Nodes> groups;
  std::map<ValueId, std::set<const Node*>>
      readers;  // The last node of each reader's group, or null if it has none.
  for (const auto& [name, id] : graph.outputs()) readers[id].insert(nullptr);
  const auto elements = [&](const Node* node) {
    return graph.value(node->outputs.at("dst")).info.elements();
  };
  const auto join = [&](const Node* node) -> const Node* {
    if (!IsRelabel(node) && !CanBeSteps(graph, *node)) return nullptr;
    const std::set<const Node*>& lasts = readers.at(node->outputs.at("dst"));
    // A node that the group broadcasts stays out, or it would be computed many times over.
    if (const Node* last = *lasts.begin();
        lasts.size() == 1 && last != nullptr && elements(node) == elements(last)) {
      Nodes& group = groups.at(last);
      group.insert(group.begin(), node);
      const auto divides = [&](const Node* member) { return MayDivideByZero(graph, *member); };
      if (std::ranges::count_if(group, divides) <= 1 && ExpressionBuilder(graph, group).fit())
        return last;
      group.erase(group.begin());
    }
    if (IsRelabel(node)) return nullptr;
    groups[node] = {node};
    return node;
  };
  Nodes nodes = graph.NodesFor(graph.outputs());
  std::ranges::reverse(nodes);
  for (const Node* node : nodes) {
    const Node* last = join(node);
    for (const auto& [slot, id] : node->inputs) readers[id].insert(last);
  }
  return groups;
}

absl::StatusOr<ValueId> AddExpressionInput(Rewriter& rewriter,
                                           const ExpressionBuilder::Input& input) {
  if (!input.scale_axis) return rewriter.to().WithQuantization(rewriter.Mapped(input.value), {});
  const TensorInfo& info = rewriter.Info(input.value);
  const std::vector<double> scales(info.quantization.scales.begin(),
                                   info.quantization.scales.end());
  Dims shape(info.rank() - *input.scale_axis, 1);
  shape.front() = std::ssize(scales);
  return rewriter.to().AddConstant("scales",
                                   std::make_shared<HostTensor>(DataType::kF32, shape, scales));
}

absl::StatusOr<bool> FuseGroup(Rewriter& rewriter, const Nodes& group) {
  if (std::ssize(group) - std::ranges::count_if(group, IsRelabel) < 2) return false;
  const ExpressionBuilder steps(rewriter.from(), group);
  ValueIds inputs;
  for (size_t i = 0; i < steps.inputs().size(); ++i) {
    TESSERA_ASSIGN_OR_RETURN(inputs[Expression::InputName(i)],
                             AddExpressionInput(rewriter, steps.inputs()[i]));
  }
  const ValueId dst = group.back()->outputs.at("dst");
  const TensorInfo& info = rewriter.Info(dst);
  const Node* named = *std::find_if(group.begin(), group.end() - 1, [&](const Node* member) {
    return MayDivideByZero(rewriter.from(), *member);
  });
  TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs,
                           rewriter.to().Add(named->name, steps.expression(), inputs,
                                             {{"dst", TensorInfo(info.dtype, {})}}));
  TESSERA_ASSIGN_OR_RETURN(const ValueId result,
                           rewriter.to().WithQuantization(outputs.at("dst"), info.quantization));
  rewriter.Replace(dst, result);
  return true;
}

}  // namespace

absl::StatusOr<Graph> FuseElementwise(const Graph& graph) {
  const std::map<const Node*, Nodes> groups = FindGroups(graph);
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, const Node& node) {
    return groups.contains(&node) ? FuseGroup(rewriter, groups.at(&node)) : false;
  });
}

}  // namespace tessera::graph

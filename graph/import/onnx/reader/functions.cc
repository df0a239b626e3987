#include "graph/import/onnx/reader/functions.h"

#include <algorithm>
#include <ranges>
#include <type_traits>
#include <utility>
#include <variant>

#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/reader/subgraphs.h"

namespace tessera::graph::onnx {
namespace {

// Roughly the memory that a copy takes.
template <typename T>
size_t BytesOf(const T& value) {
  size_t bytes = sizeof(T);
  if constexpr (std::is_same_v<T, Attribute>) {
    bytes += std::visit([](const auto& held) { return BytesOf(held); }, value);
  } else if constexpr (std::is_same_v<T, Node>) {
    bytes += value.name.size() + value.type.size() + BytesOf(value.inputs) + BytesOf(value.outputs);
    for (const auto& [name, held] : value.attributes) bytes += BytesOf(name) + BytesOf(held);
  } else if constexpr (std::is_same_v<T, Port>) {
    bytes += value.name.size() + (value.shape ? BytesOf(*value.shape) : 0);
  } else if constexpr (std::is_same_v<T, Dimension>) {
    bytes += value.symbol.size();
  } else if constexpr (std::is_convertible_v<T, absl::string_view>) {
    bytes += value.size();
  } else if constexpr (std::ranges::range<T>) {
    for (const auto& element : value) bytes += BytesOf(element);
  }
  return bytes;
}

class Budget {
 public:
  absl::Status Spend(int64_t nodes, size_t bytes) {
    nodes_ += nodes;
    bytes_ += static_cast<int64_t>(bytes);
    if (nodes_ > kMostInlinedNodes) return Exceeded(kMostInlinedNodes, "nodes");
    if (bytes_ > kMostInlinedMebibytes << 20)
      return Exceeded(kMostInlinedMebibytes, "MiB of names and attributes");
    return absl::OkStatus();
  }

 private:
  static absl::Status Exceeded(int64_t limit, const char* unit) {
    return Unimplemented("the model's functions expand past the limit of ", limit, " ", unit);
  }

  int64_t nodes_ = 0;
  int64_t bytes_ = 0;
};

// One call of a function: what the body's names stand for in the model.
class Call {
 public:
  Call(const Node& caller, const Function& function, int64_t number, Budget& budget)
      : caller_(caller), function_(function), number_(number), budget_(budget) {}

  absl::Status BindValues() {
    TESSERA_RETURN_IF_ERROR(CheckCount("inputs", caller_.inputs, function_.inputs));
    TESSERA_RETURN_IF_ERROR(CheckCount("outputs", caller_.outputs, function_.outputs));
    for (size_t i = 0; i < function_.inputs.size(); ++i) {
      TESSERA_RETURN_IF_ERROR(
          Define(function_.inputs[i], i < caller_.inputs.size() ? caller_.inputs[i] : ""));
    }
    std::map<std::string, std::string> results;
    for (size_t i = 0; i < caller_.outputs.size(); ++i) {
      if (!caller_.outputs[i].empty()) results.emplace(function_.outputs[i], caller_.outputs[i]);
    }
    for (const Node& node : function_.nodes) {
      for (const std::string& name : node.outputs) {
        if (name.empty()) continue;
        TESSERA_RETURN_IF_ERROR(
            Define(name, results.contains(name) ? results.at(name) : Renamed(name)));
      }
    }
    return absl::OkStatus();
  }

  // Copies a node of the body. The budget is charged after each name and attribute, since one node
  // may repeat a long one many times.
  absl::StatusOr<Node> Instantiate(const Node& inner) {
    Node node = {.name = absl::StrCat(LabelOf(inner), " in ", LabelOf(caller_)),
                 .type = inner.type,
                 .opset = inner.opset};
    TESSERA_RETURN_IF_ERROR(budget_.Spend(1, BytesOf(node.name) + BytesOf(node.type)));
    for (const auto names : {&Node::inputs, &Node::outputs}) {
      for (const std::string& name : inner.*names) {
        TESSERA_ASSIGN_OR_RETURN(const absl::string_view value, Find(name));
        TESSERA_RETURN_IF_ERROR(budget_.Spend(0, BytesOf((node.*names).emplace_back(value))));
      }
    }
    const auto set = [&](const std::string& name, const Attribute& value) {
      node.attributes.emplace(name, value);
      return budget_.Spend(0, BytesOf(name) + BytesOf(value));
    };
    for (const auto& [name, value] : inner.attributes) {
      if (const auto* reference = std::get_if<AttributeReference>(&value)) {
        TESSERA_RETURN_IF_ERROR(budget_.Spend(0, BytesOf(name) + BytesOf(reference->name)));
        if (const Attribute* given = FindAttribute(reference->name))
          TESSERA_RETURN_IF_ERROR(set(name, *given));
      } else if (const auto* subgraph = std::get_if<Subgraph>(&value)) {
        TESSERA_ASSIGN_OR_RETURN(const Subgraph copy, Instantiate(**subgraph));
        TESSERA_RETURN_IF_ERROR(set(name, copy));
      } else {
        TESSERA_RETURN_IF_ERROR(set(name, value));
      }
    }
    return node;
  }

  // Identity nodes for the outputs that no node writes under the caller's name: those that are
  // inputs of the function, or are listed twice.
  absl::StatusOr<std::vector<Node>> Copies() const {
    std::vector<Node> copies;
    for (size_t i = 0; i < caller_.outputs.size(); ++i) {
      if (caller_.outputs[i].empty()) continue;
      TESSERA_ASSIGN_OR_RETURN(const absl::string_view value, Find(function_.outputs[i]));
      if (value == caller_.outputs[i]) continue;
      TESSERA_RETURN_IF_ERROR(budget_.Spend(1, BytesOf(value) + BytesOf(caller_.outputs[i])));
      copies.push_back(
          {.type = "Identity", .inputs = {std::string(value)}, .outputs = {caller_.outputs[i]}});
    }
    return copies;
  }

 private:
  std::string Renamed(const std::string& name) const {
    return absl::StrCat(name, " (call ", number_, ")");
  }

  // A subgraph's own values are renamed too, so that they cannot hide the caller's.
  absl::StatusOr<Subgraph> Instantiate(const Model& inner) {
    auto& scope = scopes_.emplace_back();
    for (const Port& port : inner.inputs) scope[port.name] = Renamed(port.name);
    for (const Node& node : inner.nodes) {
      for (const std::string& name : node.outputs) scope[name] = Renamed(name);
    }
    auto graph = std::make_shared<Model>(Model{.inputs = inner.inputs, .outputs = inner.outputs});
    for (std::vector<Port>* ports : {&graph->inputs, &graph->outputs}) {
      for (Port& port : *ports) {
        TESSERA_ASSIGN_OR_RETURN(const absl::string_view name, Find(port.name));
        port.name = std::string(name);
        TESSERA_RETURN_IF_ERROR(budget_.Spend(0, BytesOf(port)));
      }
    }
    for (const Node& node : inner.nodes) {
      TESSERA_ASSIGN_OR_RETURN(graph->nodes.emplace_back(), Instantiate(node));
    }
    scopes_.pop_back();
    return graph;
  }

  static absl::Status CheckCount(const char* kind, const std::vector<std::string>& given,
                                 const std::vector<std::string>& declared) {
    if (given.size() <= declared.size()) return absl::OkStatus();
    return InvalidArgument("it has ", given.size(), " ", kind, ", but its function has only ",
                           declared.size());
  }

  absl::Status Define(const std::string& name, const std::string& value) {
    if (values_.emplace(name, value).second)
      return budget_.Spend(0, BytesOf(name) + BytesOf(value));
    return InvalidArgument("its function defines the value ", Quote(name), " twice");
  }

  absl::StatusOr<absl::string_view> Find(const std::string& name) const {
    if (name.empty()) return name;
    for (const auto& scope : std::views::reverse(scopes_)) {
      if (scope.contains(name)) return scope.at(name);
    }
    if (values_.contains(name)) return values_.at(name);
    return InvalidArgument("its function never defines the value ", Quote(name));
  }

  // Null if it is not given and has no default, which leaves it out of the nodes that take it.
  const Attribute* FindAttribute(const std::string& name) const {
    for (const Attributes* source : {&caller_.attributes, &function_.defaults}) {
      if (source->contains(name)) return &source->at(name);
    }
    return nullptr;
  }

  const Node& caller_;
  const Function& function_;
  int64_t number_;
  Budget& budget_;
  std::map<std::string, std::string> values_;
  std::vector<std::map<std::string, std::string>> scopes_;  // Of the subgraphs being copied.
};

class Inliner {
 public:
  explicit Inliner(const Functions& functions) : functions_(functions) {}

  absl::Status InlineInto(Model& graph) {
    if (depth_++ > kMaxSubgraphDepth)
      return Unimplemented("subgraphs nest past the limit of ", kMaxSubgraphDepth);
    // A subgraph that is passed to a function is copied wherever the function uses it.
    if (!active_.empty()) {
      TESSERA_RETURN_IF_ERROR(
          budget_.Spend(1, BytesOf(graph.nodes) + BytesOf(graph.inputs) + BytesOf(graph.outputs)));
    }
    for (Node& node : std::exchange(graph.nodes, {}))
      TESSERA_RETURN_IF_ERROR(Add(std::move(node), graph.nodes));
    --depth_;
    return absl::OkStatus();
  }

 private:
  absl::Status Add(Node node, std::vector<Node>& nodes) {
    for (const auto& [name, value] : node.attributes) {
      if (const auto* reference = std::get_if<AttributeReference>(&value))
        return InvalidArgument(Describe(node), " refers to the attribute ", Quote(reference->name),
                               ", but is in no function");
    }
    const auto found = functions_.find(node.type);
    if (found == functions_.end()) {
      return RewriteSubgraphs(nodes.emplace_back(std::move(node)),
                              [&](Model& graph) { return InlineInto(graph); });
    }
    if (std::ranges::count(active_, &found->second) > 0)
      return InvalidArgument("the function ", Quote(node.type), " is recursive");
    if (std::ssize(active_) == kMaxCallDepth)
      return Unimplemented("the model's functions nest past the limit of ", kMaxCallDepth,
                           " calls");
    absl::StatusOr<std::vector<Node>> body = Body(node, found->second);
    TESSERA_RETURN_IF_ERROR(WithContext(Describe(node), body.status()));
    active_.push_back(&found->second);
    for (Node& inner : *body) TESSERA_RETURN_IF_ERROR(Add(std::move(inner), nodes));
    active_.pop_back();
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Node>> Body(const Node& caller,
                                         const absl::StatusOr<Function>& function) {
    TESSERA_RETURN_IF_ERROR(WithContext("its function", function.status()));
    Call call(caller, *function, ++calls_, budget_);
    TESSERA_RETURN_IF_ERROR(call.BindValues());
    TESSERA_ASSIGN_OR_RETURN(std::vector<Node> nodes, call.Copies());
    for (const Node& node : function->nodes) {
      TESSERA_ASSIGN_OR_RETURN(nodes.emplace_back(), call.Instantiate(node));
    }
    return nodes;
  }

  const Functions& functions_;
  std::vector<const absl::StatusOr<Function>*> active_;
  int depth_ = 0;
  int64_t calls_ = 0;
  Budget budget_;
};

}  // namespace

absl::Status InlineFunctions(const Functions& functions, Model& model) {
  return Inliner(functions).InlineInto(model);
}

}  // namespace tessera::graph::onnx

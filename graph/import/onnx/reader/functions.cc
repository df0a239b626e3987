#include "graph/import/onnx/reader/functions.h"

#include <algorithm>
#include <ranges>
#include <type_traits>
#include <utility>
#include <variant>

#include "core/status.h"
#include "core/text.h"

namespace tessera::graph::onnx {
namespace {

// Roughly the memory that a copy takes.
template <typename T>
size_t BytesOf(const T& value) {
  size_t bytes = sizeof(T);
  if constexpr (std::is_same_v<T, Attribute>) {
    bytes += std::visit([](const auto& held) { return BytesOf(held); }, value);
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
    for (const Function::Step& step : function_.steps) {
      for (const std::string& name : step.node.outputs) {
        if (name.empty()) continue;
        TESSERA_RETURN_IF_ERROR(Define(name, results.contains(name)
                                                 ? results.at(name)
                                                 : absl::StrCat(name, " (call ", number_, ")")));
      }
    }
    return absl::OkStatus();
  }

  // Copies a node of the body. The budget is charged after each name and attribute, since one node
  // may repeat a long one many times.
  absl::StatusOr<Node> Instantiate(const Function::Step& step) const {
    const Node& inner = step.node;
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
    for (const auto& [name, value] : inner.attributes) TESSERA_RETURN_IF_ERROR(set(name, value));
    for (const auto& [name, source] : step.references) {
      TESSERA_RETURN_IF_ERROR(budget_.Spend(0, BytesOf(name) + BytesOf(source)));
      if (const Attribute* value = FindAttribute(source))
        TESSERA_RETURN_IF_ERROR(set(name, *value));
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
};

class Inliner {
 public:
  Inliner(const Functions& functions, Model& model) : functions_(functions), model_(model) {}

  absl::Status Add(Node node) {
    const auto found = functions_.find(node.type);
    if (found == functions_.end()) {
      model_.nodes.push_back(std::move(node));
      return absl::OkStatus();
    }
    if (std::ranges::count(active_, &found->second) > 0)
      return InvalidArgument("the function ", Quote(node.type), " is recursive");
    if (std::ssize(active_) == kMaxCallDepth)
      return Unimplemented("the model's functions nest past the limit of ", kMaxCallDepth,
                           " calls");
    if (called_.insert(&found->second).second && found->second.ok()) {
      const std::set<std::string>& nested = found->second->nested_types;
      model_.nested_types.insert(nested.begin(), nested.end());
    }
    absl::StatusOr<std::vector<Node>> body = Body(node, found->second);
    TESSERA_RETURN_IF_ERROR(WithContext(Describe(node), body.status()));
    active_.push_back(&found->second);
    for (Node& inner : *body) TESSERA_RETURN_IF_ERROR(Add(std::move(inner)));
    active_.pop_back();
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<Node>> Body(const Node& caller,
                                         const absl::StatusOr<Function>& function) {
    TESSERA_RETURN_IF_ERROR(WithContext("its function", function.status()));
    Call call(caller, *function, ++calls_, budget_);
    TESSERA_RETURN_IF_ERROR(call.BindValues());
    TESSERA_ASSIGN_OR_RETURN(std::vector<Node> nodes, call.Copies());
    for (const Function::Step& step : function->steps) {
      TESSERA_ASSIGN_OR_RETURN(nodes.emplace_back(), call.Instantiate(step));
    }
    return nodes;
  }

  const Functions& functions_;
  Model& model_;
  std::vector<const absl::StatusOr<Function>*> active_;
  std::set<const absl::StatusOr<Function>*> called_;
  int64_t calls_ = 0;
  Budget budget_;
};

// Subgraphs are never translated, but what their calls need belongs in the list of operators.
void ReplaceNestedCalls(const Functions& functions, std::set<std::string>& types) {
  std::vector<std::string> pending(types.begin(), types.end());
  const auto add = [&](const std::string& type) {
    if (types.insert(type).second) pending.push_back(type);
  };
  while (!pending.empty()) {
    const auto found = functions.find(pending.back());
    pending.pop_back();
    if (found == functions.end() || !found->second.ok()) continue;
    for (const Function::Step& step : found->second->steps) add(step.node.type);
    for (const std::string& type : found->second->nested_types) add(type);
  }
  std::erase_if(types, [&](const std::string& type) { return functions.contains(type); });
}

}  // namespace

absl::Status InlineFunctions(const Functions& functions, Model& model) {
  Inliner inliner(functions, model);
  for (Node& node : std::exchange(model.nodes, {})) {
    TESSERA_RETURN_IF_ERROR(inliner.Add(std::move(node)));
  }
  ReplaceNestedCalls(functions, model.nested_types);
  return absl::OkStatus();
}

}  // namespace tessera::graph::onnx

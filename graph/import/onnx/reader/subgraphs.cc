#include "graph/import/onnx/reader/subgraphs.h"

#include <queue>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::graph::onnx {
namespace {

// For each value, the node that gives it, if a node does.
using Producers = absl::flat_hash_map<std::string, std::optional<size_t>>;

absl::StatusOr<Producers> FindProducers(const Model& model) {
  Producers producers;
  const auto define = [&](const std::string& name, std::optional<size_t> node) {
    if (name.empty())
      return node ? absl::OkStatus() : InvalidArgument("an input or initializer has no name");
    if (producers.emplace(name, node).second) return absl::OkStatus();
    return InvalidArgument("the value ", Quote(name), " is defined twice");
  };
  for (const Port& port : model.inputs) TESSERA_RETURN_IF_ERROR(define(port.name, {}));
  for (const auto& [name, data] : model.initializers) TESSERA_RETURN_IF_ERROR(define(name, {}));
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    for (const std::string& name : model.nodes[i].outputs) TESSERA_RETURN_IF_ERROR(define(name, i));
  }
  return producers;
}

// `captures` gets the names that the graph reads but does not define. It is null for the outermost
// graph, which may have none.
absl::Status SortGraph(Model& model, std::set<std::string>* captures) {
  TESSERA_ASSIGN_OR_RETURN(const Producers producers, FindProducers(model));
  for (const Port& port : model.outputs) {
    if (producers.contains(port.name)) continue;
    if (captures == nullptr)
      return InvalidArgument("the output ", Quote(port.name), " is never defined");
    captures->insert(port.name);
  }
  std::vector<std::vector<size_t>> readers(model.nodes.size());
  std::vector<int> awaited(model.nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    Node& node = model.nodes[i];
    std::set<std::string> read(node.inputs.begin(), node.inputs.end());
    TESSERA_RETURN_IF_ERROR(
        RewriteSubgraphs(node, [&](Model& body) { return SortGraph(body, &read); }));
    read.erase("");
    for (const std::string& name : read) {
      if (const auto found = producers.find(name); found == producers.end()) {
        if (captures == nullptr)
          return InvalidArgument(Describe(node), " reads ", Quote(name),
                                 ", which is never defined");
        captures->insert(name);
      } else if (found->second) {
        readers[*found->second].push_back(i);
        ++awaited[i];
      }
    }
    if (awaited[i] == 0) ready.push(i);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(model.nodes[next]));
    for (const size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < awaited.size(); ++i) {
    if (awaited[i] > 0) return InvalidArgument(Describe(model.nodes[i]), " depends on a cycle");
  }
  model.nodes = std::move(sorted);
  return absl::OkStatus();
}

}  // namespace

absl::Status RewriteSubgraphs(Node& node, const std::function<absl::Status(Model&)>& rewrite) {
  for (auto& [name, attribute] : node.attributes) {
    const auto* subgraph = std::get_if<Subgraph>(&attribute);
    if (subgraph == nullptr) continue;
    auto copy = std::make_shared<Model>(**subgraph);
    TESSERA_RETURN_IF_ERROR(WithContext(Describe(node), rewrite(*copy)));
    attribute = Subgraph(std::move(copy));
  }
  return absl::OkStatus();
}

void ForEachGraph(const Model& model, const std::function<void(const Model&)>& visit) {
  visit(model);
  for (const Node& node : model.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) ForEachGraph(**subgraph, visit);
    }
  }
}

absl::Status SortNodes(Model& model) { return SortGraph(model, nullptr); }

}  // namespace tessera::graph::onnx

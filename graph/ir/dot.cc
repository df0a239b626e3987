#include "graph/ir/dot.h"

#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace tessera::graph {
namespace {

using absl::StrAppend;
using absl::StrCat;

// Shown as in C. Within a label, Graphviz gives a meaning to quotes, backslashes and entities.
std::string Escaped(const std::string& name) {
  return absl::StrReplaceAll(absl::CHexEscape(name),
                             {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

std::string TypeOf(const Value& value) {
  return StrCat(NameOf(value.info.dtype), " ", FormatDims(value.info.shape));
}

class DotWriter {
 public:
  explicit DotWriter(const Graph& graph) : graph_(graph) {}

  void AddVertex(absl::string_view shape, std::string label, const ValueIds& inputs,
                 const ValueIds& outputs) {
    const int vertex = vertices_++;
    for (const auto& [slot, id] : inputs) {
      const std::string type = TypeOf(graph_.value(id));
      if (sources_.contains(id)) {
        StrAppend(&text_, "  n", sources_.at(id), " -> n", vertex, " [label=\"", type, "\"];\n");
      } else {
        StrAppend(&label, "\\n", slot, ": ", type);
      }
    }
    for (const auto& [slot, id] : outputs) sources_[id] = vertex;
    StrAppend(&text_, "  n", vertex, " [shape=", shape, ", label=\"", label, "\"];\n");
  }

  const std::string& text() const { return text_; }

 private:
  const Graph& graph_;
  std::map<ValueId, int> sources_;
  int vertices_ = 0;
  std::string text_;
};

}  // namespace

std::string FormatDot(const Graph& graph) {
  DotWriter writer(graph);
  for (const auto& [name, id] : graph.inputs())
    writer.AddVertex("oval", Escaped(name), {}, {{name, id}});
  for (const Node& node : graph.nodes()) {
    writer.AddVertex("box", StrCat(node.op.name(), "\\n", Escaped(node.name)), node.inputs,
                     node.outputs);
  }
  for (const auto& [name, id] : graph.outputs())
    writer.AddVertex("oval", Escaped(name), {{"constant", id}}, {});
  return StrCat("digraph {\n", writer.text(), "}\n");
}

}  // namespace tessera::graph

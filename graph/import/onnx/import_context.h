// The state that all translations of one import share: the graph that is being built, and a symbol
// table from the model's value names to its values.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_IMPORT_CONTEXT_H_
#define TESSERA_GRAPH_IMPORT_ONNX_IMPORT_CONTEXT_H_

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/graph.h"

namespace tessera::graph::onnx {

class ImportContext {
 public:
  // `fallback` computes what the host cannot.
  ImportContext(int64_t opset, const std::set<std::string>& static_values,
                const Evaluator& fallback);

  Graph& graph() { return graph_; }
  int64_t opset() const { return opset_; }

  void Define(const std::string& name, ValueId value) { values_[name] = value; }
  bool Defines(const std::string& name) const { return values_.contains(name); }
  absl::StatusOr<ValueId> Find(const std::string& name) const;
  // Whether StaticData can evaluate it.
  bool IsStatic(const std::string& name) const { return static_values_.contains(name); }
  // Evaluates the value, which is a constant from then on.
  absl::StatusOr<std::shared_ptr<const HostTensor>> StaticData(const std::string& name);

 private:
  int64_t opset_;
  const std::set<std::string>& static_values_;
  Evaluator evaluator_;
  Graph graph_;
  ValueIds values_;
};

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_IMPORT_CONTEXT_H_

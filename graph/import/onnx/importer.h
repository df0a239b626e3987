// The graph that an import builds, and the model's values in it by name.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_IMPORTER_H_
#define TESSERA_GRAPH_IMPORT_ONNX_IMPORTER_H_

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "graph/ir/evaluate.h"
#include "graph/ir/graph.h"

namespace tessera::graph::onnx {

class Importer {
 public:
  // `fallback` computes what the host cannot.
  Importer(int64_t opset, const std::set<std::string>& deciding, const Evaluator& fallback);

  Graph& graph() { return graph_; }
  int64_t opset() const { return opset_; }

  void Define(const std::string& name, ValueId value) { values_[name] = value; }
  bool Defines(const std::string& name) const { return values_.contains(name); }
  absl::StatusOr<ValueId> Find(const std::string& name) const;
  // Whether Data can evaluate it.
  bool IsDeciding(const std::string& name) const { return deciding_.contains(name); }
  // Evaluates the value, which is a constant from then on.
  absl::StatusOr<std::shared_ptr<const HostTensor>> Data(const std::string& name);

 private:
  int64_t opset_;
  const std::set<std::string>& deciding_;
  Evaluator evaluator_;
  Graph graph_;
  ValueIds values_;
};

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_IMPORTER_H_

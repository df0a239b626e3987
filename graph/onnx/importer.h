// The graph that an import builds, and the model's values in it by name.

#ifndef TESSERA_GRAPH_ONNX_IMPORTER_H_
#define TESSERA_GRAPH_ONNX_IMPORTER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "graph/evaluate.h"
#include "graph/graph.h"

namespace tessera::graph::onnx {

class Importer {
 public:
  Importer(int64_t opset, const Evaluator& evaluator) : opset_(opset), evaluator_(evaluator) {}

  Graph& graph() { return graph_; }
  int64_t opset() const { return opset_; }

  // Whether the nodes that follow compute f32 tensors in f16.
  void set_f16(bool f16) { f16_ = f16; }
  DataType Computed(DataType type) const {
    return f16_ && type == DataType::kF32 ? DataType::kF16 : type;
  }

  void Define(const std::string& name, ValueId value) { values_[name] = value; }
  bool Defines(const std::string& name) const { return values_.contains(name); }
  absl::StatusOr<ValueId> Exact(const std::string& name) const;
  // In the Computed type.
  absl::StatusOr<ValueId> Rounded(ValueId exact);
  // Evaluates the value, which is a constant from then on.
  absl::StatusOr<std::shared_ptr<const HostTensor>> Data(const std::string& name);

  absl::StatusOr<ValueId> Cast(const std::string& name, ValueId value, DataType type);

 private:
  int64_t opset_;
  const Evaluator& evaluator_;
  bool f16_ = false;
  Graph graph_;
  ValueIds values_;
  std::map<ValueId, ValueId> rounded_;
};

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_ONNX_IMPORTER_H_

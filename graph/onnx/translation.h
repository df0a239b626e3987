// What the translation of one ONNX node works with.
//
// No call fails by itself. After the first mistake, calls return harmless values: a scalar, an
// empty list or the fallback. So a translation reads straight through, but must check sizes before
// it indexes.

#ifndef TESSERA_GRAPH_ONNX_TRANSLATION_H_
#define TESSERA_GRAPH_ONNX_TRANSLATION_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graph/graph.h"
#include "graph/onnx/model.h"

namespace tessera::graph::onnx {

class Importer;

class Translation {
 public:
  Translation(Importer& importer, const Node& node) : importer_(importer), node_(node) {}

  const Node& node() const { return node_; }
  int64_t opset() const;
  // The type in which the graph holds the model's `type`.
  DataType Computed(DataType type) const;

  bool ok() const { return status_.ok(); }
  void Fail(const absl::Status& status) { status_.Update(status); }
  // Also Unimplemented if the node has an attribute that was never read, or an output that was not
  // set.
  absl::Status Finish() const;

  bool HasAttribute(const std::string& name);
  int64_t Integer(const std::string& name, std::optional<int64_t> fallback = {});
  float Real(const std::string& name, std::optional<float> fallback = {});
  std::string Text(const std::string& name, const std::string& fallback);
  // Empty, or null, if there is none.
  Dims Integers(const std::string& name);
  std::vector<float> Reals(const std::string& name);
  std::vector<std::string> Texts(const std::string& name);
  std::shared_ptr<const HostTensor> Tensor(const std::string& name);

  bool HasInput(size_t index) const;
  ValueId Input(size_t index);
  TensorInfo Info(ValueId value) const;
  // Of an input that the translator lists as deciding. Empty if it is left out.
  Dims InputIntegers(size_t index);
  std::vector<double> InputNumbers(size_t index);

  ValueId Constant(const HostTensor& data);
  ValueId Scalar(DataType type, double value);
  // As Graph::Add. Apply returns "dst", of src's type unless `dst` says otherwise.
  ValueIds Add(const Operator& op, const ValueIds& inputs, const TensorInfos& outputs = {});
  ValueId Apply(const Operator& op, const ValueIds& inputs,
                const std::optional<TensorInfo>& dst = {});
  ValueId WithQuantization(ValueId value, const Quantization& quantization);
  // These add nothing if they would change nothing.
  ValueId Reshaped(ValueId value, const Dims& shape);
  ValueId Permuted(ValueId value, const Dims& axes);
  ValueId Cast(ValueId value, DataType type);

  bool WantsOutput(size_t index) const;
  // Does nothing for one that is not wanted.
  void SetOutput(size_t index, ValueId value);

 private:
  Importer& importer_;
  const Node& node_;
  std::set<std::string> read_attributes_;
  absl::Status status_;
};

struct Translator {
  std::function<void(Translation&)> translate;
  std::vector<size_t> deciding_inputs;  // Those whose data it reads.
  bool reads_only_shapes = false;
};

// By ONNX operator.
using Translators = std::map<std::string, Translator, std::less<>>;

void AddElementwiseTranslators(Translators& all);
void AddShapeTranslators(Translators& all);
void AddReductionTranslators(Translators& all);
void AddLayerTranslators(Translators& all);
void AddQuantizedTranslators(Translators& all);
void AddRecurrentTranslators(Translators& all);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_ONNX_TRANSLATION_H_

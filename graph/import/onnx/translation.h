// What the translation of one ONNX node works with.
//
// No call fails by itself. After the first mistake, calls return harmless values: a scalar, an
// empty list or the fallback. So a translation reads straight through, but must check sizes before
// it indexes. It should check its settings before it returns early, so that loading names them.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_TRANSLATION_H_
#define TESSERA_GRAPH_IMPORT_ONNX_TRANSLATION_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/ops/elementwise.h"
#include "graph/import/onnx/model.h"
#include "graph/ir/graph.h"

namespace tessera::graph::onnx {

class Importer;

class Translation {
 public:
  Translation(Importer& importer, const Node& node) : importer_(importer), node_(node) {}

  const Node& node() const { return node_; }
  int64_t opset() const;
  // From an attribute that holds a TensorProto.DataType.
  DataType Type(int64_t code) { return Type(DataTypeOf(code)); }
  DataType Type(const absl::StatusOr<DataType>& type);
  // Checked, and counted from the outermost.
  int Axis(int64_t axis, int rank);

  bool ok() const { return status_.ok(); }
  void Fail(const absl::Status& status) { status_.Update(status); }
  // For a refusal that the node alone decides, whatever its inputs' shapes and data. It is noted
  // even after a mistake, so a translation that has no inputs finds it when the model loads.
  void FailForAnyInputs(const absl::Status& status);
  // The Unimplemented ones among those.
  const std::vector<std::string>& unsupported_settings() const { return unsupported_settings_; }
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
  // Null unless the value is a constant already.
  std::shared_ptr<const HostTensor> Known(ValueId value) const;
  // Whether the input is left out, or has data that the next two can read.
  bool IsDecided(size_t index) const;
  // Of an input that is Known, or listed as deciding. Empty if it is left out.
  Dims InputIntegers(size_t index);
  std::vector<double> InputNumbers(size_t index);
  // The attribute before `since_opset`, and the deciding input from then on.
  Dims Listed(const std::string& attribute, size_t index, int64_t since_opset);

  ValueId Constant(const HostTensor& data);
  ValueId Constant(std::shared_ptr<const HostTensor> data);
  ValueId Scalar(DataType type, double value);
  // As Graph::Add. Apply returns "dst", of src's type unless `dst` says otherwise.
  ValueIds Add(const Operator& op, const ValueIds& inputs, const TensorInfos& outputs = {});
  ValueId Apply(const Operator& op, const ValueIds& inputs,
                const std::optional<TensorInfo>& dst = {});
  ValueId WithQuantization(ValueId value, const Quantization& quantization);
  ValueId Combine(Binary::Function function, ValueId a, ValueId b);
  // These add nothing if they would change nothing.
  ValueId Reshaped(ValueId value, const Dims& shape);
  ValueId Permuted(ValueId value, const Dims& axes);
  ValueId Cast(ValueId value, DataType type);
  // As Cast, for a result that was computed in another type. If it may not fit f16, it can stay
  // f32.
  ValueId Declared(ValueId value, DataType type);
  ValueId Expanded(ValueId value, const Dims& shape);  // Each is broadcast against the other.
  ValueId Joined(const std::vector<ValueId>& values, int64_t axis);
  // Fails if no tensor can have so many axes.
  void CheckRank(int64_t rank);

  bool WantsOutput(size_t index) const;
  // Does nothing for one that is not wanted.
  void SetOutput(size_t index, ValueId value);

 private:
  template <typename T>
  std::optional<T> Find(const std::string& name, const char* kind, bool required = false);
  template <typename T>
  T Take(absl::StatusOr<T> result);
  std::shared_ptr<const HostTensor> InputData(size_t index);
  ValueId Placeholder();

  Importer& importer_;
  const Node& node_;
  std::set<std::string> read_attributes_;
  absl::Status status_;
  std::vector<std::string> unsupported_settings_;
};

struct Translator {
  std::function<void(Translation&)> translate;
  std::vector<size_t> deciding_inputs;  // Those whose data it reads.
  bool reads_only_shapes = false;
  std::vector<size_t> type_inputs;  // Those of which it reads nothing but the type.
  // A deciding input that the model computes from its data then stays on the device.
  bool takes_results = false;
};

// By ONNX operator.
using Translators = std::map<std::string, Translator, std::less<>>;

void AddElementwiseTranslators(Translators& all);
void AddExperimentalTranslators(Translators& all);
void AddShapeTranslators(Translators& all);
void AddIndexingTranslators(Translators& all);
void AddReductionTranslators(Translators& all);
void AddLayerTranslators(Translators& all);
void AddAttentionTranslators(Translators& all);
void AddConvolutionTranslators(Translators& all);
void AddEinsumTranslators(Translators& all);
void AddNormalizationTranslators(Translators& all);
void AddPoolingTranslators(Translators& all);
void AddQuantizedTranslators(Translators& all);
void AddRecurrentTranslators(Translators& all);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_TRANSLATION_H_

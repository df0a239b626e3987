// How an ONNX operator is translated. Its translator is a function that gets a Translation: a
// GraphBuilder that also knows the node's attributes, inputs and outputs.
//
//   void TranslateScale(Translation& t) {
//     t.SetOutput(0, Scaled(t, FloatInput(t, 0), t.Real("scale", 1)));
//   }
//
//   all["Scale"] = {TranslateScale};  // In the Add...Translators function of its file in ops/.
//
// Errors are sticky. After the first, calls return placeholders: a scalar, an empty list or the
// fallback. So a translator reads straight through, but must check sizes before it indexes.
//
// Loading a model dry-runs each translator without inputs, to list the settings that are not
// supported. So check the attributes before any early return.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_TRANSLATION_H_
#define TESSERA_GRAPH_IMPORT_ONNX_TRANSLATION_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "core/status.h"
#include "graph/flow/program.h"
#include "graph/import/builder.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/ir/graph.h"

namespace tessera::graph::onnx {

// What a value of the model is in the graph: nothing, which is an empty optional or an input that
// is left out; a tensor; or a sequence of tensors.
using NoValue = std::monostate;
using Imported = std::variant<NoValue, ValueId, std::vector<ValueId>>;

class Translation : public GraphBuilder {
 public:
  // `inputs` has one for each of the node's, or else none. `opset` is the model's.
  Translation(FoldingGraph& graph, const Node& node, int64_t opset,
              std::span<const Imported> inputs = {}, std::span<const size_t> static_inputs = {});

  const Node& node() const { return node_; }
  int64_t opset() const { return opset_; }
  // From an attribute that holds a TensorProto.DataType.
  DataType Type(int64_t code) { return Type(DataTypeOf(code)); }
  DataType Type(const absl::StatusOr<DataType>& type);

  // As Fail, for an error that follows from the node alone, whatever its inputs' shapes and data.
  // It is recorded even after another error, so that the dry run finds it.
  void FailForAnyInputs(const absl::Status& status);
  // The Unimplemented ones among those.
  const std::vector<std::string>& unsupported_settings() const { return unsupported_settings_; }
  // The first error. It is also Unimplemented if the node has an attribute that was never read.
  absl::Status CheckAttributes() const;
  // After that check, the outputs, each of which must have been set. If `counted`, their counts
  // follow, and then their axes.
  absl::StatusOr<std::vector<Imported>> Finish(bool counted);

  // Attributes. Each call marks its attribute as read. Without a fallback, Integer and Real require
  // it.
  bool HasAttribute(const std::string& name);
  int64_t Integer(const std::string& name, std::optional<int64_t> fallback = {});
  float Real(const std::string& name, std::optional<float> fallback = {});
  std::string Text(const std::string& name, const std::string& fallback);
  // Empty, or null, if there is none.
  Dims Integers(const std::string& name);
  std::vector<float> Reals(const std::string& name);
  std::vector<std::string> Texts(const std::string& name);
  std::shared_ptr<const HostTensor> Tensor(const std::string& name);
  // A subgraph, which is required. After an error it is an empty one.
  Subgraph Body(const std::string& name);

  bool HasInput(size_t index) const;
  ValueId Input(size_t index);  // It must be a tensor.
  const Imported& AnyInput(size_t index) const;
  // Whether the input is left out, or has data that the next two can read.
  bool IsStatic(size_t index) const;
  // The data of an input that is constant, or among the translator's static_inputs. Empty if the
  // input is left out.
  Dims InputIntegers(size_t index);
  std::vector<double> InputNumbers(size_t index);
  // A list that was an attribute before `since_opset`, and is a static input from then on.
  Dims AttributeOrInput(const std::string& attribute, size_t index, int64_t since_opset);

  bool WantsOutput(size_t index) const;
  // Does nothing for one that is not wanted.
  void SetOutput(size_t index, ValueId value) { SetAnyOutput(index, value); }
  void SetAnyOutput(size_t index, Imported value);
  // For an output whose size depends on data: it is the first `count` slices of `padded` along
  // `axis`. `count` has one element. The host reads it, which cuts the model there.
  void SetCountedOutput(size_t index, ValueId padded, int64_t axis, ValueId count);

 private:
  template <typename T>
  std::optional<T> Find(const std::string& name, const char* kind, bool required = false);
  std::shared_ptr<const HostTensor> InputData(size_t index);

  struct Output {
    std::optional<Imported> value;
    std::optional<ValueId> count;
    int64_t axis = 0;
  };

  const Node& node_;
  int64_t opset_;
  std::span<const Imported> inputs_;
  std::span<const size_t> static_inputs_;
  std::vector<Output> outputs_;
  std::vector<const Attribute*> read_attributes_;
  std::vector<std::string> unsupported_settings_;
};

// As Supports, where `handled` follows from the node alone, and not from its inputs' shapes, types
// or data. Such a refusal is reported when the model loads.
template <typename... Parts>
bool SupportsSetting(Translation& t, bool handled, const Parts&... what) {
  if (!handled) t.FailForAnyInputs(Unimplemented(what..., " is not supported"));
  return t.ok();
}

// The position of a string attribute among `names`, of which the first is the default.
size_t ChoiceOf(Translation& t, const std::string& attribute,
                const std::vector<std::string>& names);

// An input that must have one of `types`. Any other is Unimplemented, and not invalid, since ONNX
// allows many more types than the kernels have.
ValueId TypedInput(Translation& t, size_t index, const std::vector<DataType>& types);
ValueId FloatInput(Translation& t, size_t index);
// These check an input, as Require does.
bool RequireRank(Translation& t, size_t index, int least, int most = kMaxRank);
bool RequireShape(Translation& t, size_t index, const Dims& shape);

// What an operator with subgraphs is: either other nodes, or itself with these bodies.
struct Lowered {
  std::vector<Node> nodes;
  std::vector<Subgraph> bodies;
};

// The first slices of a tensor, from the tensor, their count and an axis. Without an axis, all.
inline constexpr char kTrimOperator[] = "tessera.Trim";

// A translator, and what it needs to know of its node's inputs.
struct Translator {
  std::function<void(Translation&)> translate;
  std::vector<size_t> static_inputs;  // Those whose data it reads.
  bool reads_only_shapes = false;     // Its result does not depend on its inputs' data.
  std::vector<size_t> type_inputs;    // Those of which it reads nothing but the type.
  // If one of static_inputs is computed from the model's inputs, it stays on the device. The
  // translator must then ask IsStatic.
  bool allows_dynamic = false;
  bool random = false;    // Each run gives another result, so it is never folded or merged.
  bool counted = false;   // It may call SetCountedOutput.
  bool measures = false;  // It gives a count, which the host reads instead of its inputs.
  bool compound = false;  // It may give a sequence or an optional, or an element of one.
  // How the interpreter runs it, where a segment cannot.
  std::optional<flow::Instruction::Kind> instruction;
  // Called at load, without inputs, in place of `translate`.
  std::function<Lowered(Translation&)> lower;
  // If set, `lower` is called only where this input may change from one iteration to the next.
  std::optional<size_t> lowered_if_varies;
};

// By ONNX operator.
using Translators = std::map<std::string, Translator, std::less<>>;

const Translators& AllTranslators();

void AddControlFlowTranslators(Translators& all);
void AddScanTranslators(Translators& all);
void AddSequenceTranslators(Translators& all);
void AddElementwiseTranslators(Translators& all);
void AddExperimentalTranslators(Translators& all);
void AddShapeTranslators(Translators& all);
void AddMovingSliceTranslators(Translators& all);
void AddIndexingTranslators(Translators& all);
void AddCompactionTranslators(Translators& all);
void AddReductionTranslators(Translators& all);
void AddMatrixTranslators(Translators& all);
void AddAttentionTranslators(Translators& all);
void AddConvolutionTranslators(Translators& all);
void AddEinsumTranslators(Translators& all);
void AddNormalizationTranslators(Translators& all);
void AddPoolingTranslators(Translators& all);
void AddQuantizedTranslators(Translators& all);
void AddFusedTranslators(Translators& all);
void AddFusedAttentionTranslators(Translators& all);
void AddRandomTranslators(Translators& all);
void AddRecurrentTranslators(Translators& all);
void AddSignalTranslators(Translators& all);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_TRANSLATION_H_

#include "graph/import/onnx/import.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/dataflow.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {

const Translators& AllTranslators() {
  static const Translators kAll = [] {
    Translators all;
    AddControlFlowTranslators(all);
    AddScanTranslators(all);
    AddSequenceTranslators(all);
    AddElementwiseTranslators(all);
    AddExperimentalTranslators(all);
    AddShapeTranslators(all);
    AddMovingSliceTranslators(all);
    AddIndexingTranslators(all);
    AddCompactionTranslators(all);
    AddReductionTranslators(all);
    AddMatrixTranslators(all);
    AddAttentionTranslators(all);
    AddConvolutionTranslators(all);
    AddEinsumTranslators(all);
    AddNormalizationTranslators(all);
    AddPoolingTranslators(all);
    AddQuantizedTranslators(all);
    AddFusedTranslators(all);
    AddFusedAttentionTranslators(all);
    AddRandomTranslators(all);
    AddRecurrentTranslators(all);
    AddSignalTranslators(all);
    return all;
  }();
  return kAll;
}

namespace {

absl::Status CheckOperators(const Model& model) {
  std::set<std::string> types;
  ForEachGraph(model, [&](const Model& graph) {
    for (const Node& node : graph.nodes) types.insert(node.type);
  });
  std::erase_if(types, [](const std::string& type) { return AllTranslators().contains(type); });
  if (types.empty()) return absl::OkStatus();
  return Unimplemented("unsupported operators: ", absl::CHexEscape(absl::StrJoin(types, ", ")));
}

// A dry run. A translation that has failed from the start adds no operator and evaluates nothing,
// but still reads its attributes.
std::vector<std::string> UnsupportedSettings(const Node& node, int64_t opset) {
  const auto found = AllTranslators().find(node.type);
  if (found == AllTranslators().end() || !found->second.translate) return {};
  FoldingGraph unused(nullptr);
  Translation translation(unused, node, opset);
  translation.Fail(absl::FailedPreconditionError("the inputs are not known yet"));
  found->second.translate(translation);
  return translation.unsupported_settings();
}

// For as long as the caller keeps the model.
absl::StatusOr<Program> BorrowingProgram(const Model& model) {
  return MakeProgram({std::shared_ptr<void>(), &model});
}

}  // namespace

absl::Status CheckSupported(const Model& model) {
  std::vector<std::string> causes;
  if (const absl::Status status = CheckOperators(model); !status.ok())
    causes.emplace_back(status.message());
  std::set<std::pair<std::string, std::string>> listed;  // So that each refusal is listed once.
  ForEachGraph(model, [&](const Model& graph) {
    for (const Node& node : graph.nodes) {
      for (const std::string& setting : UnsupportedSettings(node, model.opset)) {
        if (listed.emplace(node.type, setting).second)
          causes.push_back(absl::StrCat(Describe(node), ": ", setting));
      }
    }
  });
  return causes.empty() ? absl::OkStatus() : Unimplemented(absl::StrJoin(causes, "; "));
}

std::set<std::string> TypeOnlyInputs(const Model& model) {
  std::set<absl::string_view> read;
  ForEachGraph(model, [&](const Model& graph) {
    for (const Port& port : graph.outputs) read.insert(port.name);
    for (const Node& node : graph.nodes) {
      const auto found = AllTranslators().find(node.type);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (found == AllTranslators().end() ||
            std::ranges::count(found->second.type_inputs, i) == 0)
          read.insert(node.inputs[i]);
      }
    }
  });
  std::set<std::string> inputs;
  for (const Port& port : model.inputs) {
    if (!read.contains(port.name)) inputs.insert(port.name);
  }
  return inputs;
}

absl::StatusOr<Program> MakeProgram(std::shared_ptr<const Model> model) {
  TESSERA_RETURN_IF_ERROR(CheckOperators(*model));
  TESSERA_ASSIGN_OR_RETURN(dataflow::Dataflow graph, dataflow::Resolve(std::move(model)));
  dataflow::Schedule(graph);
  return dataflow::Partition(std::make_shared<const dataflow::Dataflow>(std::move(graph)));
}

std::set<std::string> StaticInputs(const Model& model) {
  const absl::StatusOr<Program> program = BorrowingProgram(model);
  return program.ok() ? program->whole.static_inputs : std::set<std::string>();
}

absl::StatusOr<Graph> Import(const Model& model, const TensorInfos& inputs,
                             const HostTensors& static_data, const Evaluator& evaluator) {
  TESSERA_ASSIGN_OR_RETURN(const Program program, BorrowingProgram(model));
  return program.whole.import(inputs, static_data, evaluator);
}

}  // namespace tessera::graph::onnx

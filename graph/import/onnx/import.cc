#include "graph/import/onnx/import.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/import_context.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

const Translators& AllTranslators() {
  static const Translators kAll = [] {
    Translators all;
    AddElementwiseTranslators(all);
    AddExperimentalTranslators(all);
    AddShapeTranslators(all);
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
    AddRandomTranslators(all);
    AddRecurrentTranslators(all);
    AddSignalTranslators(all);
    return all;
  }();
  return kAll;
}

bool HasAny(const std::set<std::string>& values, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return values.contains(name); });
}

// The results of nodes that depend on the data of the model's inputs.
std::set<std::string> DynamicValues(const Model& model) {
  std::set<std::string> values;
  for (const Port& port : model.inputs) values.insert(port.name);
  for (const Node& node : model.nodes) {
    const auto found = AllTranslators().find(node.type);
    if (found != AllTranslators().end() && !found->second.reads_only_shapes &&
        HasAny(values, node.inputs))
      values.insert(node.outputs.begin(), node.outputs.end());
    values.erase("");
  }
  for (const Port& port : model.inputs) values.erase(port.name);
  return values;
}

// The values whose data a translator reads, and all that their data depends on.
std::set<std::string> StaticValues(const Model& model) {
  const std::set<std::string> dynamic = DynamicValues(model);
  std::set<std::string> values;
  for (const Node& node : std::views::reverse(model.nodes)) {
    const auto found = AllTranslators().find(node.type);
    if (found == AllTranslators().end()) continue;
    const Translator& translator = found->second;
    const bool evaluated = !translator.reads_only_shapes && HasAny(values, node.outputs);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool read = std::ranges::count(translator.static_inputs, i) > 0 &&
                        !(translator.allows_dynamic && dynamic.contains(node.inputs[i]));
      const bool is_static =
          read || (evaluated && std::ranges::count(translator.type_inputs, i) == 0);
      if (is_static && !node.inputs[i].empty()) values.insert(node.inputs[i]);
    }
  }
  return values;
}

absl::Status DefineInput(ImportContext& context, const std::string& name, bool is_static,
                         const TensorInfos& inputs, const HostTensors& static_data) {
  if (is_static ? !static_data.contains(name) : !inputs.contains(name))
    return InvalidArgument(is_static ? "its data" : "it", " is missing");
  if (is_static) {
    context.Define(name, context.graph().AddConstant(
                             name, std::make_shared<const HostTensor>(static_data.at(name))));
    return absl::OkStatus();
  }
  TESSERA_ASSIGN_OR_RETURN(const ValueId value, context.graph().AddInput(name, inputs.at(name)));
  context.Define(name, value);
  return absl::OkStatus();
}

absl::Status DefineOutput(ImportContext& context, const Port& port) {
  if (context.graph().outputs().contains(port.name)) return absl::OkStatus();
  TESSERA_ASSIGN_OR_RETURN(const ValueId value, context.Find(port.name));
  const DataType type = context.graph().value(value).info.dtype;
  if (port.has_dtype && type != port.dtype)
    return InvalidArgument("it is declared as ", NameOf(port.dtype), ", but is ", NameOf(type));
  return context.graph().AddOutput(port.name, value);
}

absl::Status CheckOperators(const Model& model) {
  std::set<std::string> types = model.nested_types;
  for (const Node& node : model.nodes) types.insert(node.type);
  std::erase_if(types, [](const std::string& type) { return AllTranslators().contains(type); });
  if (types.empty()) return absl::OkStatus();
  return Unimplemented("unsupported operators: ", absl::CHexEscape(absl::StrJoin(types, ", ")));
}

// A dry run. A translation that has failed from the start adds no operator and evaluates nothing,
// but still reads its attributes.
std::vector<std::string> UnsupportedSettings(const Node& node, int64_t opset) {
  const auto found = AllTranslators().find(node.type);
  if (found == AllTranslators().end()) return {};
  const std::set<std::string> no_values;
  const Evaluator no_evaluator;
  ImportContext context(opset, no_values, no_evaluator);
  Translation translation(context, node);
  translation.Fail(absl::FailedPreconditionError("the inputs are not known yet"));
  found->second.translate(translation);
  return translation.unsupported_settings();
}

}  // namespace

absl::Status CheckSupported(const Model& model) {
  std::vector<std::string> causes;
  if (const absl::Status status = CheckOperators(model); !status.ok())
    causes.emplace_back(status.message());
  std::set<std::pair<std::string, std::string>> listed;  // So that each refusal is listed once.
  for (const Node& node : model.nodes) {
    for (const std::string& setting : UnsupportedSettings(node, model.opset)) {
      if (listed.emplace(node.type, setting).second)
        causes.push_back(absl::StrCat(Describe(node), ": ", setting));
    }
  }
  return causes.empty() ? absl::OkStatus() : Unimplemented(absl::StrJoin(causes, "; "));
}

std::set<std::string> StaticInputs(const Model& model) {
  const std::set<std::string> values = StaticValues(model);
  std::set<std::string> inputs;
  for (const std::vector<Port>* ports : {&model.inputs, &model.optional_inputs}) {
    for (const Port& port : *ports) {
      if (values.contains(port.name)) inputs.insert(port.name);
    }
  }
  return inputs;
}

std::set<std::string> TypeOnlyInputs(const Model& model) {
  std::set<std::string> read;
  for (const Port& port : model.outputs) read.insert(port.name);
  for (const Node& node : model.nodes) {
    const auto found = AllTranslators().find(node.type);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool only_type =
          found != AllTranslators().end() && std::ranges::count(found->second.type_inputs, i) > 0;
      if (!only_type) read.insert(node.inputs[i]);
    }
  }
  std::set<std::string> inputs;
  for (const Port& port : model.inputs) {
    if (!read.contains(port.name)) inputs.insert(port.name);
  }
  return inputs;
}

absl::StatusOr<Graph> Import(const Model& model, const TensorInfos& inputs,
                             const HostTensors& static_data, const Evaluator& evaluator) {
  TESSERA_RETURN_IF_ERROR(CheckOperators(model));
  const std::set<std::string> static_values = StaticValues(model);
  ImportContext context(model.opset, static_values, evaluator);
  std::vector<Port> given = model.inputs;
  for (const Port& port : model.optional_inputs) {
    if (inputs.contains(port.name) && std::ranges::count(given, port.name, &Port::name) == 0)
      given.push_back(port);
  }
  for (const Port& port : given) {
    TESSERA_RETURN_IF_ERROR(WithContext(
        "input " + Quote(port.name),
        DefineInput(context, port.name, static_values.contains(port.name), inputs, static_data)));
  }
  for (const auto& [name, data] : model.initializers) {
    if (!context.Defines(name)) context.Define(name, context.graph().AddConstant(name, data));
  }
  for (const Node& node : model.nodes) {
    Translation translation(context, node);
    AllTranslators().at(node.type).translate(translation);
    TESSERA_RETURN_IF_ERROR(WithContext(Describe(node), translation.Finish()));
  }
  for (const Port& port : model.outputs) {
    TESSERA_RETURN_IF_ERROR(WithContext("output " + Quote(port.name), DefineOutput(context, port)));
  }
  return std::move(context.graph());
}

absl::StatusOr<Program> MakeProgram(std::shared_ptr<const Model> model) {
  Program program;
  program.whole.static_inputs = StaticInputs(*model);
  program.whole.import = std::bind_front(
      [](const std::shared_ptr<const Model>& from, const TensorInfos& inputs,
         const HostTensors& data,
         const Evaluator& evaluator) { return Import(*from, inputs, data, evaluator); },
      std::move(model));
  return program;
}

}  // namespace tessera::graph::onnx

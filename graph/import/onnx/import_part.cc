// Translates one segment's steps for one set of shapes. This runs for every new shape, and most of
// a transformer's nodes are the same shape arithmetic in each layer. So a step whose form and
// inputs were seen before takes the results of that one, and is not translated.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/folding_graph.h"
#include "graph/import/onnx/dataflow.h"

namespace tessera::graph::onnx::dataflow {
namespace {

class PartImporter {
 public:
  PartImporter(const Dataflow& source, const TensorInfos& inputs, const HostTensors& static_data,
               const Evaluator& evaluator)
      : source_(source), inputs_(inputs), static_data_(static_data), graph_(evaluator) {}

  absl::StatusOr<Graph> Import(const Part& part) {
    values_.reserve(part.steps.size());
    for (const Part::Border& input : part.inputs) {
      if (const absl::Status status = AddInput(input, part.whole); !status.ok())
        return WithContext("input " + Quote(source_.variables[input.variable].name), status);
    }
    TESSERA_RETURN_IF_ERROR(AddSteps(part.steps));
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      const Part::Border& output = part.outputs[i];
      if (!part.whole) {
        TESSERA_RETURN_IF_ERROR(AddResult(output));
      } else if (const absl::Status status = AddOutput(output.variable, source_.model->outputs[i]);
                 !status.ok()) {
        return WithContext("output " + Quote(output.name), status);
      }
    }
    return std::move(graph_.graph());
  }

 private:
  using Key = absl::InlinedVector<int64_t, 8>;

  absl::Status AddInput(const Part::Border& input, bool whole) {
    const std::string& name = input.name;
    const SharedTensor& fallback = source_.variables[input.variable].constant;
    if (fallback != nullptr && !inputs_.contains(name)) return absl::OkStatus();
    Imported& value = values_[input.variable] = NoValue();
    if (input.is_static && static_data_.contains(name)) {
      value = graph_.AddConstant(name, std::make_shared<const HostTensor>(static_data_.at(name)));
    } else if (input.is_static && (whole || inputs_.contains(name))) {
      return InvalidArgument("its data is missing");
    } else if (inputs_.contains(name)) {
      TESSERA_ASSIGN_OR_RETURN(value, graph_.graph().AddInput(name, inputs_.at(name)));
    } else if (whole) {
      return InvalidArgument("it is missing");
    } else if (inputs_.contains(flow::ElementName(name, {}))) {
      auto& elements = value.emplace<std::vector<ValueId>>();
      for (size_t i = 0; inputs_.contains(flow::ElementName(name, i)); ++i) {
        const std::string element = flow::ElementName(name, i);
        TESSERA_ASSIGN_OR_RETURN(elements.emplace_back(),
                                 graph_.graph().AddInput(element, inputs_.at(element)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddOutput(VariableId id, const Port& port) {
    if (graph_.graph().outputs().contains(port.name)) return absl::OkStatus();
    const Imported result = Find(id);
    const auto* value = std::get_if<ValueId>(&result);
    if (value == nullptr) return Unimplemented("it is not a tensor");
    const DataType type = graph_.graph().value(*value).info.dtype;
    if (port.has_dtype && type != port.dtype)
      return InvalidArgument("it is declared as ", NameOf(port.dtype), ", but is ", NameOf(type));
    return graph_.graph().AddOutput(port.name, *value);
  }

  absl::Status AddResult(const Part::Border& output) {
    Imported result = Find(output.variable);
    if (auto* value = std::get_if<ValueId>(&result)) {
      if (output.is_static) {
        TESSERA_ASSIGN_OR_RETURN(*value, graph_.Evaluate(*value));
      }
      return graph_.graph().AddOutput(output.name, *value);
    }
    const auto* elements = std::get_if<std::vector<ValueId>>(&result);
    if (elements == nullptr) return absl::OkStatus();
    for (size_t i = 0; i < elements->size(); ++i) {
      TESSERA_RETURN_IF_ERROR(
          graph_.graph().AddOutput(flow::ElementName(output.name, i), (*elements)[i]));
    }
    return graph_.graph().AddOutput(
        flow::ElementName(output.name, {}),
        graph_.AddConstant(output.name, std::make_shared<HostTensor>(DataType::kS64, Dims{0})));
  }

  // A constant enters the graph when it is first read.
  Imported Find(VariableId id) {
    if (id == kLeftOut) return NoValue();
    const auto [entry, is_new] = values_.try_emplace(id, NoValue());
    if (const Variable& variable = source_.variables[id]; is_new && variable.constant != nullptr)
      entry->second = graph_.AddConstant(variable.name, variable.constant);
    if (auto* value = std::get_if<ValueId>(&entry->second)) return graph_.Simplest(*value);
    return entry->second;
  }

  absl::Status AddSteps(const std::vector<StepId>& steps) {
    for (const StepId id : steps) {
      const Step& step = source_.steps[id];
      const absl::Status status = step.inlined() ? AddBranch(step) : AddStep(step);
      if (!status.ok()) return WithContext(Describe(*step.origin), status);
    }
    return absl::OkStatus();
  }

  absl::Status AddBranch(const Step& step) {
    const Imported given = Find(step.inputs[0]);
    if (!std::holds_alternative<ValueId>(given))
      return InvalidArgument("the condition is not a tensor");
    TESSERA_ASSIGN_OR_RETURN(const ValueId known, graph_.Evaluate(std::get<ValueId>(given)));
    const HostTensor& condition = *graph_.graph().value(known).constant;
    if (condition.dtype() != DataType::kBool || condition.elements() != 1) {
      return InvalidArgument("the condition is ", NameOf(condition.dtype()), " ",
                             FormatDims(condition.shape()), ", but must be one bool");
    }
    const Block& taken = step.bodies[condition.Get(0) != 0 ? 0 : 1];
    TESSERA_RETURN_IF_ERROR(AddSteps(taken.steps));
    for (size_t i = 0; i < step.outputs.size(); ++i)
      Define(step.outputs[i], Find(taken.outputs[i]));
    return absl::OkStatus();
  }

  void Define(VariableId id, Imported value) {
    if (id != kLeftOut) values_.insert_or_assign(id, std::move(value));
  }

  // Empty if the step's results are not worth keeping.
  Key KeyOf(const Step& step) {
    if (!step.form) return {};
    Key key = {*step.form};
    for (size_t i = 0; i < operands_.size(); ++i) {
      const auto* value = std::get_if<ValueId>(&operands_[i]);
      if (value == nullptr && step.inputs[i] != kLeftOut) return {};
      if (value == nullptr || ReadsData(step, i)) {
        key.push_back(value == nullptr ? -1 : static_cast<int64_t>(*value));
        continue;
      }
      const TensorInfo& info = graph_.graph().value(*value).info;
      key.insert(key.end(), {static_cast<int64_t>(info.dtype), info.rank()});
      key.insert(key.end(), info.shape.begin(), info.shape.end());
    }
    return key;
  }

  absl::Status AddStep(const Step& step) {
    operands_.clear();
    for (const VariableId id : step.inputs) operands_.push_back(Find(id));
    if (Key key = KeyOf(step); !key.empty()) {
      const auto [entry, is_new] = translated_.try_emplace(std::move(key), &step);
      if (!is_new) {
        for (size_t i = 0; i < step.outputs.size(); ++i)
          Define(step.outputs[i], Find(entry->second->outputs[i]));
        return absl::OkStatus();
      }
    }
    Translation translation(graph_, *step.node, source_.model->opset, operands_,
                            step.static_inputs);
    step.translator->translate(translation);
    TESSERA_ASSIGN_OR_RETURN(std::vector<Imported> results,
                             translation.Finish(step.translator->counted));
    for (size_t i = 0; i < results.size(); ++i) Define(step.outputs[i], std::move(results[i]));
    return absl::OkStatus();
  }

  const Dataflow& source_;
  const TensorInfos& inputs_;
  const HostTensors& static_data_;
  FoldingGraph graph_;
  absl::flat_hash_map<VariableId, Imported> values_;
  absl::flat_hash_map<Key, const Step*> translated_;
  std::vector<Imported> operands_;  // Of the step at hand.
};

}  // namespace

absl::StatusOr<Graph> ImportPart(const Dataflow& graph, const Part& part, const TensorInfos& inputs,
                                 const HostTensors& static_data, const Evaluator& evaluator) {
  return PartImporter(graph, inputs, static_data, evaluator).Import(part);
}

}  // namespace tessera::graph::onnx::dataflow

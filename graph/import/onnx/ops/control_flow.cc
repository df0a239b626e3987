// If and Loop are only checked here, since the importer and the interpreter know them. SequenceMap
// is rewritten as a Loop.

#include <algorithm>
#include <utility>

#include "graph/import/onnx/ops/lowering.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

Lowered LowerIf(Translation& t) {
  Lowered lowered = {.bodies = {t.Body("then_branch"), t.Body("else_branch")}};
  Require(t, t.HasInput(0) && t.node().inputs.size() == 1, "it must have one input");
  for (const Subgraph& body : lowered.bodies) RequirePorts(t, *body, 0, t.node().outputs.size());
  return lowered;
}

Lowered LowerLoop(Translation& t) {
  const Subgraph body = t.Body("body");
  const size_t inputs = std::max<size_t>(t.node().inputs.size(), 2);
  RequirePorts(t, *body, inputs, std::max(inputs - 2, t.node().outputs.size()) + 1);
  return {.bodies = {body}};
}

Lowered LowerSequenceMap(Translation& t) {
  const Subgraph function = t.Body("body");
  t.Fail(t.HasInput(0) ? absl::OkStatus() : InvalidArgument("input 0 is missing"));
  if (!RequirePorts(t, *function, t.node().inputs.size(), t.node().outputs.size())) return {};
  NodeWriter writer(t.node());
  std::vector<Node> nodes;
  const std::vector<std::string> inputs = writer.Inputs(nodes);
  std::vector<std::string> operands = {writer.Add(nodes, "SequenceLength", {inputs[0]}), ""};
  Model body = writer.LoopBody();
  for (size_t i = 0; i < inputs.size(); ++i) {
    writer.AddGiving(body.nodes, "tessera.AtOrSame", {inputs[i], body.inputs[0].name},
                     {function->inputs[i].name});
  }
  AppendBody(*function, body);
  for (size_t i = 0; i < t.node().outputs.size(); ++i) {
    operands.push_back(writer.Add(nodes, "SequenceEmpty", {}));
    body.inputs.push_back({writer.Name()});
    body.outputs.push_back({writer.Add(body.nodes, "SequenceInsert",
                                       {body.inputs.back().name, function->outputs[i].name})});
  }
  writer.AddGiving(nodes, "Loop", operands, t.node().outputs,
                   {{"body", std::make_shared<const Model>(std::move(body))}});
  return {.nodes = std::move(nodes)};
}

}  // namespace

void AddControlFlowTranslators(Translators& all) {
  using Kind = flow::Instruction::Kind;
  all["If"] = {.static_inputs = {0}, .instruction = Kind::kIf, .lower = LowerIf};
  all["Loop"] = {.static_inputs = {0, 1}, .instruction = Kind::kLoop, .lower = LowerLoop};
  all["SequenceMap"] = {.lower = LowerSequenceMap};
  all["tessera.AtOrSame"] = {.instruction = Kind::kAtOrSame};
}

}  // namespace tessera::graph::onnx

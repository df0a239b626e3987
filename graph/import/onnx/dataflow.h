// A model with its names resolved, which is the first of the steps that run once, at load:
//
//   Model  ->  Dataflow  ->  Dataflow  ->  Program
//        Resolve      Schedule      Partition
//
// Each value of the model or of a subgraph is a Variable, and each node is a Step with its
// translator. Identity and Constant nodes and dead nodes are gone, and operators such as Scan are
// expanded. A segment's import then only translates a list of steps.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_DATAFLOW_H_
#define TESSERA_GRAPH_IMPORT_ONNX_DATAFLOW_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/flow/program.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx::dataflow {

using VariableId = flow::Register;
using StepId = int;
using flow::kLeftOut;

// What decides a variable's data, from what changes least to what changes most. All but kData can
// be computed during an import.
enum class Level {
  kConstant,   // Initializers, also those that a run may replace.
  kShapes,     // Shapes too.
  kSetting,    // Also small integer inputs that are never computed with. It may decide a branch.
  kParameter,  // Also other small inputs, and iteration numbers. It may decide a shape.
  kData,
};

struct Variable {
  std::string name;
  SharedTensor constant;
  bool is_input = false;  // Of the model. With a constant, it is optional.
  std::optional<StepId> producer;

  // Schedule fills in the rest.
  Level level = Level::kData;
  int stage = 0;  // The first segment of its block that can use it.
  // The first that can have it as a static input, and before which the host can use it.
  int host_stage = 0;
};

struct Block {
  const Model* source = nullptr;
  std::vector<VariableId> inputs;
  std::vector<StepId> steps;
  std::vector<VariableId> outputs;
};

struct Step {
  bool inlined() const { return !bodies.empty() && !interpreted; }

  const Node* node = nullptr;
  const Node* origin = nullptr;  // The model's node, for errors. `node` may be a part of it.
  const Translator* translator = nullptr;
  std::vector<VariableId> inputs;
  std::vector<VariableId> outputs;
  std::vector<Block> bodies;
  std::vector<VariableId> captures;  // What the bodies read of the blocks around them.

  // Schedule fills in the rest.
  std::vector<size_t> static_inputs;
  bool interpreted = false;  // It runs before the segment `stage`, and not in it.
  int stage = 0;
  Level level = Level::kData;
  // Steps of one form give the same results for the same inputs. Unset for those that read data.
  std::optional<int> form;
};

struct Dataflow {
  std::shared_ptr<const Model> model;
  std::deque<Node> expansions;
  std::vector<Variable> variables;
  std::vector<Step> steps;  // In topological order, each after those of its bodies. Some are dead.
  Block main;               // Its inputs include the optional ones.
};

absl::StatusOr<Dataflow> Resolve(std::shared_ptr<const Model> model);

// Makes 0 / 0 give 0 in each Div of two parts of one spectrum. Resolve calls it.
void KeepPhasesFinite(Dataflow& graph);

// Decides which steps the interpreter runs, and puts each other one in the earliest segment that
// knows its static inputs.
void Schedule(Dataflow& graph);

Program Partition(const std::shared_ptr<const Dataflow>& graph);

// Whether the step's results depend on the elements of this input.
bool ReadsData(const Step& step, size_t input);

// What one segment translates.
struct Part {
  struct Border {
    std::string name;
    VariableId variable = kLeftOut;
    bool is_static = false;
  };

  std::vector<Border> inputs;
  std::vector<StepId> steps;
  std::vector<Border> outputs;  // A static one is evaluated, so a later segment need not wait.
  bool whole = false;           // Its inputs and outputs are the model's.
};

absl::StatusOr<Graph> ImportPart(const Dataflow& graph, const Part& part, const TensorInfos& inputs,
                                 const HostTensors& static_data, const Evaluator& evaluator);

}  // namespace tessera::graph::onnx::dataflow

#endif  // TESSERA_GRAPH_IMPORT_ONNX_DATAFLOW_H_

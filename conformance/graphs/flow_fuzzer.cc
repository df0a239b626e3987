#include "conformance/graphs/flow_fuzzer.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "conformance/graphs/noise_tolerance.h"
#include "conformance/graphs/patterns.h"
#include "core/status.h"
#include "graph/model/model.h"

namespace tessera::conformance {
namespace {

// Draws a model of blocks. Each takes a float tensor of rank 4 with any batch size, and returns
// another with elements from -1 to 1, so that any number of them can follow each other.
class FlowDrawer {
 public:
  explicit FlowDrawer(Random& random)
      : random_(random),
        dice_(random, ModelBuilder::Floats::kF32),
        floats_(dice_.Pick({Floats::kF32, Floats::kF32, Floats::kF32, Floats::kStoredInF16,
                            Floats::kComputedInF16})),
        type_(floats_ == Floats::kStoredInF16 ? DataType::kF16 : DataType::kF32) {}

  FlowCase Draw() {
    const Flowing x = {"x", {2, dice_.Between(1, 4), dice_.Between(1, 5), dice_.Pick({1, 3, 8})}};
    root_.inputs.push_back({x.name, type_});
    Flowing y = x;
    for (int64_t blocks = dice_.Between(2, 3); blocks > 0; --blocks) {
      y = Block(root_, y, /*depth=*/0);
      if (blocks == 1 || dice_.OneIn(2)) root_.outputs.push_back({y.name, type_});
    }
    FlowCase c = {.f16 = floats_ == Floats::kComputedInF16,
                  .cached_executables = dice_.Pick({1, 2, 8})};
    root_.opset = ModelBuilder::kOpset;
    c.model = root_;
    // A run is invalid if, say, it selects a row that an earlier block dropped.
    for (int tries = 0; tries < 20 && c.runs.size() < 5; ++tries) {
      HostTensors inputs = DrawInputs(x);
      if (c.Unrolled(inputs).Expected().ok()) c.runs.push_back(std::move(inputs));
    }
    if (!c.runs.empty()) c.runs.push_back(c.runs.front());
    return c;
  }

 private:
  using Floats = ModelBuilder::Floats;
  using Body = graph::onnx::Model;

  struct Flowing {
    std::string name;
    Dims shape;  // Runs differ in the first dimension.
  };
  // An input that steers a node, with whole numbers from 0 to `most`.
  struct Control {
    Dims shape;
    int64_t most;
  };

  std::string NewName() { return absl::StrCat("f", count_++); }

  std::string Apply(Body& body, const char* type, std::vector<std::string> inputs,
                    graph::onnx::Attributes attributes = {}, std::string control = "") {
    body.nodes.push_back(
        {std::move(control), type, std::move(inputs), {NewName()}, std::move(attributes)});
    return body.nodes.back().outputs[0];
  }

  std::string Cast(Body& body, const std::string& value, DataType type) {
    const std::string like = Constant(body, HostTensor(type, {}));
    return Apply(body, "CastLike", {value, like});
  }

  // A subgraph has constants of its own, and reads those around it.
  std::string Constant(Body& body, const HostTensor& data) {
    Body& owner = dice_.OneIn(2) ? body : root_;
    return owner.initializers.emplace(NewName(), std::make_shared<HostTensor>(data)).first->first;
  }

  // The input's name, and a value that equals it. A device may have to compute that.
  std::pair<std::string, std::string> Steer(Body& body, const Control& control) {
    const std::string name = NewName();
    root_.inputs.push_back({name, DataType::kF32});
    controls_[name] = control;
    return {name, dice_.OneIn(3) ? name : Apply(body, "Relu", {name})};
  }

  Flowing Block(Body& body, const Flowing& x, int depth) {
    switch (depth < 2 ? dice_.Between(0, 5 + depth * 3) : -1) {
      case 0:
      case 1:
        return Branch(body, x, depth);
      case 2:
      case 3:
        return Loop(body, x, depth);
      case 4:
        return SelectRows(body, x);
      default:
        return Layer(body, x, /*keep_shape=*/depth > 0);
    }
  }

  Flowing Branch(Body& body, const Flowing& x, int depth) {
    graph::onnx::Attributes branches;
    for (const char* name : {"then_branch", "else_branch"}) {
      Body branch;
      const std::string y =
          dice_.OneIn(5) ? Apply(branch, "Identity", {x.name}) : Block(branch, x, depth + 1).name;
      branch.outputs = {{y, type_}};
      branches[name] = std::make_shared<const Body>(std::move(branch));
    }
    const auto [control, value] = Steer(body, {{}, 1});
    return {Apply(body, "If", {Cast(body, value, DataType::kBool)}, branches, control), x.shape};
  }

  // It ends by its trip count, or else by its condition. Its state may grow in each iteration.
  Flowing Loop(Body& body, const Flowing& x, int depth) {
    const auto [control, trips] = Steer(body, {{}, 3});
    Body inner = {.inputs = {{NewName(), DataType::kS64, std::vector<graph::Dimension>()},
                             {NewName(), DataType::kBool, std::vector<graph::Dimension>()},
                             {NewName(), type_}}};
    const std::string counter = inner.inputs[0].name;
    std::string state = Block(inner, {inner.inputs[2].name, x.shape}, depth + 1).name;
    if (dice_.OneIn(2))
      state = Apply(inner, "Tanh", {Apply(inner, "Sub", {state, Cast(inner, counter, type_)})});
    if (dice_.OneIn(3)) state = Apply(inner, "Concat", {state, x.name}, {{"axis", int64_t{0}}});

    std::vector<std::string> inputs = {"", "", x.name};
    std::string goes_on = Apply(inner, "Identity", {inner.inputs[1].name});
    if (dice_.OneIn(2)) {
      inputs[0] = Cast(body, trips, DataType::kS64);
    } else {
      inputs[1] = Cast(body, trips, DataType::kBool);
      const std::string left = Apply(inner, "Sub", {trips, Cast(inner, counter, DataType::kF32)});
      const HostTensor limit(DataType::kF32, {}, std::vector{1.5});
      goes_on = Apply(inner, "Greater", {left, Constant(inner, limit)});
    }
    inner.outputs = {{goes_on, DataType::kBool}, {state, type_}};
    const auto shared = std::make_shared<const Body>(std::move(inner));
    return {Apply(body, "Loop", inputs, {{"body", shared}}, control), x.shape};
  }

  Flowing SelectRows(Body& body, const Flowing& x) {
    const auto [control, mask] = Steer(body, {{dice_.Between(1, 3)}, 1});
    const std::string places = Apply(body, "NonZero", {mask}, {}, control);
    const std::string rows =
        Apply(body, "Squeeze", {places, Constant(body, HostTensor(DataType::kS64, {1}))});
    return {Apply(body, "Gather", {x.name, rows}), x.shape};
  }

  // One of the usual patterns, which is drawn alone and then moved into the body.
  Flowing Layer(Body& body, const Flowing& x, bool keep_shape) {
    for (int tries = 0; tries < 10; ++tries) {
      ModelBuilder b(random_, floats_);
      const auto motif =
          b.Pick({patterns::Convolution, patterns::Dense, patterns::Pooling, patterns::Norm,
                  patterns::ElementwiseChain, patterns::Rearrangement});
      const std::string from = b.Input(b.Uniform(x.shape, -1, 1));
      const std::string to = b.Apply("Tanh", {motif(b, from)});
      if (!b.ok() || b.DataOf(to).elements() > 500 || (keep_shape && b.ShapeOf(to) != x.shape))
        continue;
      const GraphCase piece = b.Finish({to});
      if (TakesAnyBatch(piece, from, b.ShapeOf(to)))
        return {Splice(body, piece, {{from, x.name}}), b.ShapeOf(to)};
    }
    return {Apply(body, "Tanh", {x.name}), x.shape};
  }

  static bool TakesAnyBatch(GraphCase piece, const std::string& from, Dims result) {
    if (piece.inputs.size() != 1 || !piece.inputs.contains(from) || result[0] != 2) return false;
    HostTensor& input = piece.inputs.at(from);
    Dims shape = input.shape();
    shape[0] = result[0] = 7;
    input = HostTensor(input.dtype(), shape);
    piece.model.inputs[0].shape.reset();
    const absl::StatusOr<graph::Graph> graph = piece.Import();
    return graph.ok() && graph->InfosOf(graph->outputs()).begin()->second.shape == result;
  }

  std::string Splice(Body& body, const GraphCase& piece, std::map<std::string, std::string> names) {
    for (const auto& [name, data] : piece.model.initializers) names[name] = Constant(body, *data);
    for (graph::onnx::Node node : piece.model.nodes) {
      for (std::string& input : node.inputs) input = names[input];  // "" stays as it is.
      for (std::string& output : node.outputs) output = names[output] = NewName();
      body.nodes.push_back(std::move(node));
    }
    return names.at(piece.model.outputs[0].name);
  }

  HostTensors DrawInputs(Flowing x) {
    x.shape[0] = dice_.Between(1, 5);
    HostTensors inputs = {{x.name, dice_.Uniform(x.shape, -1, 1, type_)}};
    for (const auto& [name, control] : controls_) {
      HostTensor& data = inputs[name] = HostTensor(DataType::kF32, control.shape);
      for (int64_t i = 0; i < data.elements(); ++i)
        data.Set(i, static_cast<double>(dice_.Between(0, control.most)));
    }
    return inputs;
  }

  Random& random_;
  ModelBuilder dice_;  // Only for its ways of drawing.
  Floats floats_;
  DataType type_;
  Body root_;
  std::map<std::string, Control> controls_;
  int count_ = 0;
};

absl::StatusOr<Tensors> EnqueueRun(graph::Model& model, const Context& context,
                                   const HostTensors& inputs) {
  Tensors tensors;
  for (const auto& [name, data] : inputs) {
    TESSERA_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Copy(context, data));
    tensors.emplace(name, std::move(tensor));
  }
  return model.RunOnDevice(tensors);
}

absl::StatusOr<HostTensors> DownloadAll(const absl::StatusOr<Tensors>& tensors) {
  TESSERA_RETURN_IF_ERROR(tensors.status());
  HostTensors outputs;
  for (const auto& [name, tensor] : *tensors) {
    TESSERA_ASSIGN_OR_RETURN(outputs[name], tensor.Download());
  }
  return outputs;
}

}  // namespace

FlowCase DrawFlow(uint64_t seed) {
  Random random(Random(seed).Next());
  while (true) {
    if (FlowCase c = FlowDrawer(random).Draw(); !c.runs.empty()) return c;
  }
}

FlowRunner ModelRunner(const Context& context) {
  return [context](const FlowCase& c) -> absl::StatusOr<RunResults> {
    TESSERA_ASSIGN_OR_RETURN(const std::string bytes, graph::onnx::SerializeModel(c.model));
    TESSERA_ASSIGN_OR_RETURN(graph::Model model,
                             graph::Model::LoadBytes(context, std::as_bytes(std::span(bytes)),
                                                     {.compile = {.f16 = c.f16},
                                                      .cached_executables = c.cached_executables}));
    // Every other run leaves its outputs on the device, where the later runs must not touch them.
    // An overflow of f16 would then be reported to the wrong run.
    const bool may_overflow = c.f16 || c.model.inputs[0].dtype == DataType::kF16;
    RunResults results(c.runs.size());
    std::map<size_t, absl::StatusOr<Tensors>> on_device;
    for (size_t i = 0; i < c.runs.size(); ++i) {
      if (i % 2 == 0 && !may_overflow) {
        on_device[i] = EnqueueRun(model, context, c.runs[i]);
      } else {
        results[i] = model.Run(c.runs[i]);
      }
    }
    for (const auto& [i, tensors] : on_device) results[i] = DownloadAll(tensors);
    return results;
  };
}

absl::Status CheckFlow(const FlowCase& c, const FlowRunner& runner) {
  TESSERA_ASSIGN_OR_RETURN(const RunResults results, runner(c));
  for (size_t i = 0; i < c.runs.size(); ++i) {
    const GraphCase flat = c.Unrolled(c.runs[i]);
    TESSERA_ASSIGN_OR_RETURN(const graph::Graph graph, flat.Import());
    TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("test_data_set_", i),
                                        CheckWithinNoise(graph, flat.inputs, c.f16, results[i])));
  }
  return absl::OkStatus();
}

FlowCase ShrinkGraph(FlowCase c, absl::FunctionRef<bool(const FlowCase&)> fails) {
  for (auto i = std::ssize(c.runs); i-- > 0;) {
    FlowCase fewer = c;
    fewer.runs.erase(fewer.runs.begin() + i);
    if (fails(fewer)) c = std::move(fewer);
  }
  return c;
}

}  // namespace tessera::conformance

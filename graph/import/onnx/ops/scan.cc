// Scan is rewritten as a Loop that gathers its slices, with the help of a few operators of the
// domain "tessera".

#include <utility>

#include "core/ops/movement.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/ops/lowering.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

// A list with a number for each of `count` tensors, which are 0 by default.
Dims ScanSetting(Translation& t, const std::string& name, size_t count) {
  Dims values = t.Integers(name);
  Require(t, values.empty() || values.size() == count, name, " has ", values.size(),
          " numbers, but must have ", count);
  values.resize(count);
  return values;
}

// In opset 8, the first axis of every tensor is a batch, and each sample may have its own length.
// That is a Scan over the batch, around one over the time.
Lowered LowerBatchedScan(Translation& t, const Subgraph& step, size_t states, size_t scans) {
  const Dims directions = ScanSetting(t, "directions", scans);
  NodeWriter writer(t.node());
  Model sample;
  const bool has_lengths = t.HasInput(0);
  const std::vector<std::string> batched(t.node().inputs.begin() + (has_lengths ? 0 : 1),
                                         t.node().inputs.end());
  std::vector<std::string> inputs;
  for (size_t i = 0; i < batched.size(); ++i) {
    sample.inputs.push_back({writer.Name()});
    if (i > 0 || !has_lengths) inputs.push_back(sample.inputs.back().name);
  }
  for (size_t i = states; i < inputs.size() && has_lengths; ++i) {
    inputs[i] = writer.Add(sample.nodes, kTrimOperator,
                           {inputs[i], sample.inputs[0].name, writer.Number(sample.nodes, 0)});
  }
  std::vector<std::string> results;
  for (size_t i = 0; i < step->outputs.size(); ++i) results.push_back(writer.Name());
  writer.AddGiving(sample.nodes, "Scan", inputs, results,
                   {{"body", step},
                    {"num_scan_inputs", static_cast<int64_t>(scans)},
                    {"scan_input_directions", directions}});
  for (size_t i = 0; i < results.size(); ++i) {
    if (i >= states && has_lengths)
      results[i] =
          writer.Add(sample.nodes, "tessera.PadLike", {results[i], sample.inputs.back().name});
    sample.outputs.push_back({results[i], step->outputs[i].dtype});
  }
  Lowered lowered;
  std::vector<std::string> outputs;
  for (size_t i = 0; i < t.node().outputs.size(); ++i) outputs.push_back(writer.Name());
  writer.AddGiving(lowered.nodes, "Scan", batched, outputs,
                   {{"body", std::make_shared<const Model>(std::move(sample))},
                    {"num_scan_inputs", std::ssize(batched)}});
  for (size_t i = 0; i < outputs.size(); ++i)
    writer.AddGiving(lowered.nodes, "Identity", {outputs[i]}, {t.node().outputs[i]});
  return lowered;
}

Lowered LowerScan(Translation& t) {
  const Subgraph step = t.Body("body");
  const int64_t listed = t.Integer("num_scan_inputs");
  const int64_t inputs = std::ssize(t.node().inputs) - (t.opset() < 9 ? 1 : 0);
  if (!Require(t, listed >= 1 && listed <= inputs, "num_scan_inputs is ", listed,
               ", but must be from 1 to ", inputs))
    return {};
  const size_t scans = listed;
  const size_t states = inputs - scans;
  if (!RequirePorts(t, *step, inputs, std::max(states, t.node().outputs.size()))) return {};
  if (t.opset() < 9) return LowerBatchedScan(t, step, states, scans);
  const Dims axes = ScanSetting(t, "scan_input_axes", scans);
  const Dims backwards = ScanSetting(t, "scan_input_directions", scans);
  const Dims output_axes = ScanSetting(t, "scan_output_axes", step->outputs.size() - states);
  const Dims prepends = ScanSetting(t, "scan_output_directions", output_axes.size());

  NodeWriter writer(t.node());
  std::vector<Node> nodes;
  std::vector<std::string> operands = writer.Inputs(nodes);
  const std::vector<std::string> scanned(operands.end() - listed, operands.end());
  const std::string length = writer.Add(nodes, "tessera.ScanLength", scanned, {{"axes", axes}});
  Model body = writer.LoopBody();
  const std::string forwards = body.inputs[0].name;
  const std::string from_end =
      writer.Add(body.nodes, "Sub", {writer.Number(body.nodes, -1), forwards});
  for (size_t i = 0; i < scans; ++i) {
    writer.AddGiving(body.nodes, "Gather", {scanned[i], backwards[i] != 0 ? from_end : forwards},
                     {step->inputs[states + i].name}, {{"axis", axes[i]}});
  }
  AppendBody(*step, body);
  body.inputs.insert(body.inputs.end(), step->inputs.begin(), step->inputs.end() - listed);
  body.outputs.insert(body.outputs.end(), step->outputs.begin(), step->outputs.end());

  operands.resize(states);
  operands.insert(operands.begin(), {length, ""});
  std::vector<std::string> results = t.node().outputs;
  std::vector<Node> after;
  for (size_t i = states; i < results.size(); ++i) {
    if (results[i].empty() || (output_axes[i - states] == 0 && prepends[i - states] == 0)) continue;
    results[i] = writer.Name();
    writer.AddGiving(after, "tessera.ScanOutput", {results[i]}, {t.node().outputs[i]},
                     {{"axis", output_axes[i - states]}, {"reverse", prepends[i - states]}});
  }
  writer.AddGiving(nodes, "Loop", operands, results,
                   {{"body", std::make_shared<const Model>(std::move(body))}});
  nodes.insert(nodes.end(), after.begin(), after.end());
  return {.nodes = std::move(nodes)};
}

void TranslateScanLength(Translation& t) {
  const Dims axes = t.Integers("axes");
  std::optional<int64_t> length;
  for (size_t i = 0; i < axes.size(); ++i) {
    const TensorInfo info = t.Info(t.Input(i));
    const int axis = t.Axis(axes[i], info.rank());
    if (!t.ok()) return;
    Require(t, length.value_or(info.dim(axis)) == info.dim(axis), "scan input ", i, " has ",
            info.dim(axis), " steps, but the one before it has ", length.value_or(0));
    length = info.dim(axis);
  }
  t.SetOutput(0, t.Scalar(DataType::kS64, static_cast<double>(length.value_or(0))));
}

// Moves the first axis, along which a Loop stacks, to where the Scan wants it.
void TranslateScanOutput(Translation& t) {
  ValueId src = t.Input(0);
  const TensorInfo info = t.Info(src);
  const int axis = t.Axis(t.Integer("axis"), info.rank());
  const bool reverse = t.Integer("reverse") != 0;
  if (!t.ok()) return;
  if (reverse && info.dim(0) > 1)
    src = t.Apply(Slice{.starts = {-1}, .ends = {-info.dim(0) - 1}, .steps = {-1}}, {{"src", src}});
  Dims order = AxesBetween(1, info.rank());
  order.insert(order.begin() + axis, 0);
  t.SetOutput(0, t.Permuted(src, order));
}

// Appends zeros along the first axis, until that is as long as the second input's.
void TranslatePadLike(Translation& t) {
  if (!RequireRank(t, 0, 1) || !RequireRank(t, 1, 1)) return;
  const TensorInfo info = t.Info(t.Input(0));
  Pad op = {.before = Dims(info.rank()), .after = Dims(info.rank())};
  op.after[0] = t.Info(t.Input(1)).dim(0) - info.dim(0);
  t.SetOutput(0, t.Apply(op, {{"src", t.Input(0)}}));
}

}  // namespace

void AddScanTranslators(Translators& all) {
  all["Scan"] = {.lower = LowerScan};
  all["tessera.ScanLength"] = {.translate = TranslateScanLength, .reads_only_shapes = true};
  all["tessera.ScanOutput"] = {TranslateScanOutput};
  all["tessera.PadLike"] = {TranslatePadLike};
}

}  // namespace tessera::graph::onnx

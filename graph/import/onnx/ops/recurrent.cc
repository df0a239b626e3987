// RNN, GRU and LSTM, as one layer for each direction.

#include "core/ops/recurrent.h"

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

enum class Cell { kRnn, kGru, kLstm };

// With the defaults of ONNX's operators of the same names.
std::optional<GateFunction> GateFunctionNamed(const std::string& name) {
  using enum GateFunction::Kind;
  const std::map<std::string, GateFunction> functions = {
      {"sigmoid", {kLogistic}},
      {"tanh", {kTanh}},
      {"relu", {kRelu}},
      {"softsign", {kSoftsign}},
      {"softplus", {kSoftRelu}},
      {"leakyrelu", {kLeakyRelu, 0.01f}},
      {"thresholdedrelu", {kThresholdedRelu, 1}},
      {"elu", {kElu, 1}},
      {"affine", {kLinear, 1, 0}},
      {"hardsigmoid", {kHardSigmoid, 0.2f, 0.5f}},
      {"scaledtanh", {kScaledTanh, 1, 1}}};
  const auto found = functions.find(absl::AsciiStrToLower(name));
  return found == functions.end() ? std::nullopt : std::optional(found->second);
}

// The `functions` of one direction's layer, which has `count`. An alpha or a beta goes to the next
// activation that takes one.
std::string FunctionsOf(Translation& t, size_t direction, size_t count) {
  const std::vector<std::string> names = t.Texts("activations");
  const std::vector<float> alphas = t.Reals("activation_alpha");
  const std::vector<float> betas = t.Reals("activation_beta");
  if (names.size() < (direction + 1) * count) {
    Require(t, names.empty(), "activations needs ", count, " names for each direction");
    return "";
  }
  GateFunctions functions;
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  for (const std::string& name : names) {
    const std::optional<GateFunction> known = GateFunctionNamed(name);
    SupportsSetting(t, known.has_value(), "the activation ", absl::CHexEscape(name));
    GateFunction& function = functions.emplace_back(known.value_or(GateFunction()));
    if (function.parameters() > 0 && alpha != alphas.end()) function.alpha = *alpha++;
    if (function.parameters() > 1 && beta != betas.end()) function.beta = *beta++;
  }
  return GateFunction::Format(std::span(functions).subspan(direction * count, count));
}

Operator LayerOf(Translation& t, Cell cell, size_t direction, bool reverse) {
  const float limit = t.Real("clip", HUGE_VALF);
  Require(t, limit > 0, "clip=", limit, " must be positive");
  const float clip = std::isfinite(limit) ? limit : 0;
  if (cell == Cell::kRnn)
    return Rnn{.reverse = reverse, .functions = FunctionsOf(t, direction, 1), .clip = clip};
  if (cell == Cell::kGru) {
    return Gru{.linear_before_reset = t.Integer("linear_before_reset", 0) != 0,
               .reverse = reverse,
               .functions = FunctionsOf(t, direction, 2),
               .clip = clip};
  }
  return Lstm{.reverse = reverse,
              .functions = FunctionsOf(t, direction, 3),
              .clip = clip,
              .input_forget = t.Integer("input_forget", 0) != 0};
}

struct Sizes {
  int64_t directions = 1;
  int64_t batch = 0;
  int64_t inputs = 0;
  int64_t units = 0;
  int64_t rows = 0;  // The units of all gates.
  bool batch_first = false;
};

// The layers have no bf16, so that is computed in f32.
ValueId LayerInput(Translation& t, size_t index) {
  const ValueId value = t.Input(index);
  return t.Info(value).dtype == DataType::kBF16 ? t.Cast(value, DataType::kF32) : value;
}

// The operator's inputs for one direction, except src.
ValueIds InputsOfDirection(Translation& t, Cell cell, const Sizes& sizes, int64_t direction) {
  const auto part = [&](size_t index, const Dims& shape, int axis = 0) {
    Dims whole = shape;
    whole.insert(whole.begin() + axis, sizes.directions);
    RequireShape(t, index, whole);
    const ValueId all = LayerInput(t, index);
    return t.Reshaped(sizes.directions == 1 ? all : Sliced(t, all, axis, direction, direction + 1),
                      shape);
  };
  const auto state = [&](size_t index) {
    return part(index, {sizes.batch, sizes.units}, sizes.batch_first ? 1 : 0);
  };
  ValueIds inputs = {{"weights", part(1, {sizes.rows, sizes.inputs})},
                     {"recurrence", part(2, {sizes.rows, sizes.units})}};
  if (t.HasInput(3)) {
    const ValueId both = part(3, {2 * sizes.rows});
    const ValueId first = Sliced(t, both, 0, 0, sizes.rows);
    const ValueId second = Sliced(t, both, 0, sizes.rows, 2 * sizes.rows);
    inputs["bias"] = cell == Cell::kGru ? first : t.Combine(Binary::Function::kAdd, first, second);
    if (cell == Cell::kGru) inputs["recurrence_bias"] = second;
  }
  if (t.HasInput(4)) inputs["lengths"] = t.Input(4);
  if (t.HasInput(5)) inputs["hidden"] = state(5);
  if (t.HasInput(6)) inputs["cell"] = state(6);
  if (t.HasInput(7)) inputs["peephole"] = part(7, {3 * sizes.units});
  return inputs;
}

// As in ONNX Runtime, a sequence of length 0 ends with zeros, and not with its first state.
ValueId LastState(Translation& t, const ValueIds& inputs, const ValueIds& outputs,
                  const std::string& state) {
  const ValueId last = outputs.at("last_" + state);
  if (!inputs.contains("lengths") || !inputs.contains(state)) return last;
  const ValueId lengths = t.Reshaped(inputs.at("lengths"), {t.Info(last).dim(0), 1});
  return Selected(t, Equals(t, lengths, ScalarLike(t, lengths, 0)), ScalarLike(t, last, 0), last);
}

// Joins the directions along a new axis.
ValueId Stacked(Translation& t, std::vector<ValueId> directions, int axis) {
  for (ValueId& value : directions) {
    Dims shape = t.Info(value).shape;
    if (!t.ok()) return value;
    shape.insert(shape.begin() + axis, 1);
    value = t.Reshaped(value, shape);
  }
  return t.Concatenated(directions, axis);
}

void TranslateRecurrent(Cell cell, int64_t gates, Translation& t) {
  const std::string direction = t.Text("direction", "forward");
  Require(t, direction == "forward" || direction == "reverse" || direction == "bidirectional",
          "direction=", direction, " must be forward, reverse or bidirectional");
  t.Integer("output_sequence", 0);  // Before opset 7, it only says that the first output is wanted.
  Sizes sizes = {.directions = direction == "bidirectional" ? 2 : 1,
                 .batch_first = t.Integer("layout", 0) != 0};
  std::vector<Operator> layers = {LayerOf(t, cell, 0, direction == "reverse")};
  if (sizes.directions == 2) layers.push_back(LayerOf(t, cell, 1, /*reverse=*/true));
  const DataType type = t.Info(FloatInput(t, 0)).dtype;
  ValueId src = LayerInput(t, 0);
  if (!RequireRank(t, 0, 3, 3) || !RequireRank(t, 2, 3, 3)) return;
  sizes.batch = t.Info(src).dim(sizes.batch_first ? 0 : 1);
  sizes.inputs = t.Info(src).dim(2);
  sizes.units = t.Integer("hidden_size", t.Info(t.Input(2)).dim(2));
  if (!Require(t, sizes.units > 0 && sizes.units < kDimensionLimit, "hidden_size=", sizes.units,
               " is out of range"))
    return;
  sizes.rows = gates * sizes.units;
  if (sizes.batch_first) src = t.Permuted(src, {1, 0, 2});

  std::map<std::string, std::vector<ValueId>> outputs;
  for (int64_t i = 0; i < sizes.directions; ++i) {
    ValueIds inputs = InputsOfDirection(t, cell, sizes, i);
    inputs["src"] = src;
    const ValueIds results = t.Add(layers[i], inputs);
    if (!t.ok()) return;
    outputs["dst"].push_back(results.at("dst"));
    outputs["last_hidden"].push_back(LastState(t, inputs, results, "hidden"));
    if (cell == Cell::kLstm) outputs["last_cell"].push_back(LastState(t, inputs, results, "cell"));
  }
  const auto result = [&](const char* slot, int axis) {
    return t.Cast(Stacked(t, outputs[slot], axis), type);
  };
  const ValueId steps = result("dst", 1);
  t.SetOutput(0, sizes.batch_first ? t.Permuted(steps, {2, 0, 1, 3}) : steps);
  const int direction_axis = sizes.batch_first ? 1 : 0;
  t.SetOutput(1, result("last_hidden", direction_axis));
  if (cell == Cell::kLstm) t.SetOutput(2, result("last_cell", direction_axis));
}

}  // namespace

void AddRecurrentTranslators(Translators& all) {
  all["RNN"] = {std::bind_front(TranslateRecurrent, Cell::kRnn, 1)};
  all["GRU"] = {std::bind_front(TranslateRecurrent, Cell::kGru, 3)};
  all["LSTM"] = {std::bind_front(TranslateRecurrent, Cell::kLstm, 4)};
}

}  // namespace tessera::graph::onnx

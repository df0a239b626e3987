// RNN, GRU and LSTM, as one layer for each direction.

#include "core/ops/recurrent.h"

#include <functional>
#include <map>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

enum class Cell { kRnn, kGru, kLstm };

// The names of one direction's activations, as "sigmoid,tanh".
std::string Activations(Translation& t, size_t direction, size_t count,
                        const std::string& fallback) {
  const std::vector<std::string> names = t.Texts("activations");
  if (names.size() < (direction + 1) * count) {
    Require(t, names.empty(), "activations needs ", count, " names for each direction");
    return fallback;
  }
  const auto own = std::span(names).subspan(direction * count, count);
  return absl::CHexEscape(absl::AsciiStrToLower(absl::StrJoin(own, ",")));
}

Operator LayerOf(Translation& t, Cell cell, size_t direction, bool reverse) {
  if (cell == Cell::kRnn) {
    using enum Activation::Kind;
    const std::map<std::string, Activation::Kind> kinds = {
        {"tanh", kTanh}, {"relu", kRelu}, {"sigmoid", kLogistic}};
    const std::string name = Activations(t, direction, 1, "tanh");
    return Rnn{.activation = {SupportsSetting(t, kinds.contains(name), "activations=", name)
                                  ? kinds.at(name)
                                  : kTanh},
               .reverse = reverse};
  }
  const std::string usual = cell == Cell::kGru ? "sigmoid,tanh" : "sigmoid,tanh,tanh";
  const std::string names = Activations(t, direction, cell == Cell::kGru ? 2 : 3, usual);
  SupportsSetting(t, names == usual, "activations=", names);
  if (cell == Cell::kGru)
    return Gru{.linear_before_reset = t.Integer("linear_before_reset", 0) != 0, .reverse = reverse};
  SupportsSetting(t, t.Integer("input_forget", 0) == 0, "input_forget");
  return Lstm{.reverse = reverse};
}

struct Sizes {
  int64_t directions = 1;
  int64_t batch = 0;
  int64_t inputs = 0;
  int64_t units = 0;
  int64_t rows = 0;  // The units of all gates.
  bool batch_first = false;
};

// The operator's inputs for one direction, except src.
ValueIds InputsOfDirection(Translation& t, Cell cell, const Sizes& sizes, int64_t direction) {
  const auto part = [&](size_t index, const Dims& shape, int axis = 0) {
    Dims whole = shape;
    whole.insert(whole.begin() + axis, sizes.directions);
    RequireShape(t, index, whole);
    return t.Reshaped(sizes.directions == 1
                          ? t.Input(index)
                          : Sliced(t, t.Input(index), axis, direction, direction + 1),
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
  // No activation that is supported takes a parameter.
  t.Reals("activation_alpha");
  t.Reals("activation_beta");
  SupportsSetting(t, !t.HasAttribute("clip"), "clip");
  Sizes sizes = {.directions = direction == "bidirectional" ? 2 : 1,
                 .batch_first = t.Integer("layout", 0) != 0};
  std::vector<Operator> layers = {LayerOf(t, cell, 0, direction == "reverse")};
  if (sizes.directions == 2) layers.push_back(LayerOf(t, cell, 1, /*reverse=*/true));
  ValueId src = TypedInput(t, 0, {DataType::kF32, DataType::kF16});
  if (!RequireRank(t, 0, 3, 3) || !RequireRank(t, 2, 3, 3)) return;
  sizes.batch = t.Info(src).dim(sizes.batch_first ? 0 : 1);
  sizes.inputs = t.Info(src).dim(2);
  sizes.units = t.Integer("hidden_size", t.Info(t.Input(2)).dim(2));
  Supports(t, t.Info(src).dim(sizes.batch_first ? 1 : 0) <= kMaxRecurrentSteps,
           "a sequence of over ", kMaxRecurrentSteps, " steps");
  if (!Require(t, sizes.units > 0 && sizes.units < kDimensionLimit, "hidden_size=", sizes.units,
               " is out of range"))
    return;
  sizes.rows = gates * sizes.units;
  if (sizes.batch_first) src = t.Permuted(src, {1, 0, 2});

  std::map<std::string, std::vector<ValueId>> outputs;
  for (int64_t i = 0; i < sizes.directions; ++i) {
    ValueIds inputs = InputsOfDirection(t, cell, sizes, i);
    inputs["src"] = src;
    for (const auto& [slot, value] : t.Add(layers[i], inputs)) outputs[slot].push_back(value);
  }
  if (!t.ok()) return;
  const ValueId steps = Stacked(t, outputs["dst"], 1);
  t.SetOutput(0, sizes.batch_first ? t.Permuted(steps, {2, 0, 1, 3}) : steps);
  const int direction_axis = sizes.batch_first ? 1 : 0;
  t.SetOutput(1, Stacked(t, outputs["last_hidden"], direction_axis));
  if (cell == Cell::kLstm) t.SetOutput(2, Stacked(t, outputs["last_cell"], direction_axis));
}

}  // namespace

void AddRecurrentTranslators(Translators& all) {
  all["RNN"] = {std::bind_front(TranslateRecurrent, Cell::kRnn, 1)};
  all["GRU"] = {std::bind_front(TranslateRecurrent, Cell::kGru, 3)};
  all["LSTM"] = {std::bind_front(TranslateRecurrent, Cell::kLstm, 4)};
}

}  // namespace tessera::graph::onnx

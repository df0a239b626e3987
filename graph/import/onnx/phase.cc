// Exporters write the phase of a spectrum as Atan(imaginary / real), which is NaN where a bin is
// 0 + 0i. Models get away with that only because other runtimes' twiddle factors are inexact, so
// that no bin of a signal is ever 0. Tessera's are exact at quarter turns. Such a bin is within
// rounding of one of any phase, and here gets 0, as in the frameworks that the models come from.

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/string_view.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/dataflow.h"

namespace tessera::graph::onnx::dataflow {
namespace {

// The transform whose elements the variable holds, if there is one.
std::optional<StepId> SpectrumOf(const Dataflow& graph, VariableId id) {
  constexpr int kMostMoves = 8;
  constexpr auto kMoves = std::to_array<absl::string_view>(
      {"Cast", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"});
  for (int moves = 0; moves <= kMostMoves && id != kLeftOut; ++moves) {
    const std::optional<StepId> producer = graph.variables[id].producer;
    if (!producer) break;
    const Step& step = graph.steps[*producer];
    if (step.node->type == "DFT" || step.node->type == "STFT") return producer;
    if (std::ranges::count(kMoves, step.node->type) == 0 || step.inputs.empty()) break;
    id = step.inputs[0];
  }
  return std::nullopt;
}

void TranslateTangent(Translation& t) {
  const ValueId imaginary = t.Input(0);
  const ValueId real = t.Input(1);
  const ValueId zero = ScalarLike(t, real, 0);
  const ValueId not_zero = Selected(t, Equals(t, real, zero), ScalarLike(t, real, 1), real);
  const ValueId divisor = Selected(t, Equals(t, imaginary, zero), not_zero, real);
  t.SetOutput(0, t.Combine(Binary::Function::kDivide, imaginary, divisor));
}

}  // namespace

void KeepPhasesFinite(Dataflow& graph) {
  static const auto* const kTangent = new Translator{TranslateTangent};
  for (Step& step : graph.steps) {
    if (step.node->type != "Div" || step.inputs.size() != 2) continue;
    const std::optional<StepId> spectrum = SpectrumOf(graph, step.inputs[0]);
    if (spectrum && spectrum == SpectrumOf(graph, step.inputs[1])) step.translator = kTangent;
  }
}

}  // namespace tessera::graph::onnx::dataflow

#include "conformance/graphs/noise_tolerance.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "cl/abi/kernel_source.h"
#include "conformance/check/bounds.h"
#include "conformance/check/graph_reference.h"
#include "conformance/inputs/random.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/known_operators.h"
#include "core/ops/normalization.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

using enum DataType;
using graph::Graph;
using graph::SharedTensors;

constexpr double kLargestHalf = 65504;
// Noise can cancel by chance, so a difference counts only once it has outlasted this many runs.
constexpr int kMostNoisyRuns = 64;

// By how much a result is moved.
struct Noise {
  double relative;
  double absolute;
};
constexpr Noise kF32Noise = {32 * 0x1p-24, 0x1p-126};
constexpr Noise kF16Noise = {4 * 0x1p-11, 4 * 0x1p-25};

bool Same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// A selection must stay exact, or scores that a mask sets to one number would differ.
bool Rounds(const Problem& problem) {
  const std::string family = FamilyOf(problem.op());
  return family != "movement" && family != "indexing" && problem.op().As<Where>() == nullptr;
}

bool ComputesInHalves(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](const graph::Node& node) {
    return node.op.As<TypeCast>() == nullptr &&
           graph.value(node.outputs.begin()->second).info.dtype == kF16;
  });
}

// Each run is followed by its mirror image, so that both sides of any step are tried.
absl::StatusOr<SharedTensors> NoisyOutputs(const Graph& graph, HostTensors inputs, bool f16,
                                           double greatest, int run) {
  const Noise noise = f16 || ComputesInHalves(graph) ? kF16Noise : kF32Noise;
  Random random(run / 2);
  const auto moved = [&](double value, double distance) {
    const double sign = (random.Next() + run) % 2 == 0 ? 1 : -1;
    return std::isfinite(value) && std::isfinite(distance) ? value + sign * distance : value;
  };
  for (auto& [name, input] : inputs) {
    for (int64_t i = 0; f16 && input.dtype() == kF32 && i < input.elements(); ++i)
      input.Set(i, moved(input.Get(i), 4 * std::abs(RoundTo(kF16, input.Get(i)) - input.Get(i))));
  }
  return UnroundedOutputs(graph, inputs, [&](const Problem& problem, const reference::Element& x) {
    const double size = std::abs(x.value) + x.magnitude;
    // A norm that is folded in f32 can leave weights that f16 rounds as subnormal numbers.
    const double gain =
        f16 && problem.op().As<BatchNorm>() != nullptr ? std::max(greatest, 1.0) : 1;
    const double distance =
        noise.relative * size + x.error + (size > 0 ? gain * noise.absolute : 0);
    return Rounds(problem) ? moved(x.value, distance) : x.value;
  });
}

// How far the noise has moved each element of each output.
using Spreads = std::map<std::string, std::vector<double>>;

void Widen(const SharedTensors& expected, const SharedTensors& noisy, Spreads& spreads) {
  for (auto& [name, spread] : spreads) {
    for (int64_t i = 0; i < std::ssize(spread); ++i) {
      const double a = expected.at(name)->Get(i);
      const double b = noisy.at(name)->Get(i);
      if (!Same(a, b))
        spread[i] = std::isnan(a - b) ? HUGE_VAL : std::max(spread[i], std::abs(a - b));
    }
  }
}

absl::Status Compare(const HostTensors& outputs, const SharedTensors& expected,
                     const Spreads& spreads, bool f16) {
  for (const auto& [name, spread] : spreads) {
    const HostTensor& output = outputs.at(name);
    const DataType type = output.dtype();
    for (int64_t i = 0; i < output.elements(); ++i) {
      const double got = output.Get(i);
      const double wanted = expected.at(name)->Get(i);
      // Even a constant that is only moved may pass through f16.
      const double tolerance =
          2 * spread[i] + (f16 && IsFloat(type) ? 0x1p-11 * std::abs(wanted) + 0x1p-25 : 0);
      if (Same(got, wanted) || std::isinf(spread[i]) ||
          (got >= RoundTo(type, wanted - tolerance) && got <= RoundTo(type, wanted + tolerance)))
        continue;
      return absl::DataLossError(absl::StrCat("element ", i, " of the output ", Quote(name), " is ",
                                              got, ", but should be ", wanted, " within ",
                                              tolerance));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckWithinNoise(const Graph& graph, const HostTensors& inputs, bool f16,
                              const absl::StatusOr<HostTensors>& run) {
  double greatest = 0;
  const auto note = [&](double value) {
    if (std::isfinite(value)) greatest = std::max(greatest, std::abs(value));
    return value;
  };
  for (const auto& [name, input] : inputs) {
    for (int64_t i = 0; i < input.elements(); ++i) note(input.Get(i));
  }
  TESSERA_ASSIGN_OR_RETURN(
      const SharedTensors expected,
      UnroundedOutputs(graph, inputs, [&](const Problem& problem, const reference::Element& x) {
        return Rounds(problem) ? note(x.value) : x.value;
      }));
  if (!run.ok())
    return f16 && greatest > kLargestHalf / 2 && IsOverflow(run.status()) ? absl::OkStatus()
                                                                          : run.status();

  Spreads spreads;
  for (const auto& [name, id] : graph.outputs()) {
    const TensorInfo& info = graph.value(id).info;
    if (!run->contains(name) || run->at(name).info() != TensorInfo(info.dtype, info.shape))
      return absl::DataLossError(
          absl::StrCat("the output ", Quote(name), " has the wrong type or shape"));
    spreads[name].resize(info.elements());
  }
  for (int done = 0;; ++done) {
    absl::Status status = Compare(*run, expected, spreads, f16);
    if (status.ok() || done == kMostNoisyRuns) return status;
    TESSERA_ASSIGN_OR_RETURN(
        const SharedTensors noisy,
        NoisyOutputs(graph, inputs, f16, std::min(greatest, kLargestHalf), done));
    Widen(expected, noisy, spreads);
  }
}

}  // namespace tessera::conformance

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "core/ops/convolution.h"
#include "core/ops/normalization.h"
#include "graph/passes/passes.h"
#include "graph/passes/precision/range_analysis.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

// The greatest magnitude in each channel along `axis`. NaN counts as greatest.
std::vector<double> GreatestMagnitudes(const HostTensor& weights, int axis) {
  std::vector<double> greatest(weights.info().dim(axis));
  std::vector<double> run(weights.info().stride(axis));
  for (int64_t i = 0; i * std::ssize(run) < weights.elements(); ++i) {
    weights.GetRun(i * std::ssize(run), 1, run);
    double& channel = greatest[i % greatest.size()];
    for (const double weight : run) {
      if (std::isnan(weight) || std::abs(weight) > channel) channel = std::abs(weight);
    }
  }
  return greatest;
}

// Whether the weights' type can hold them once they are scaled, and the bias too. In f16 the norm's
// factor can take a channel past the greatest number, or down to where few digits are left.
bool StaysInRange(const Graph& graph, const ValueIds& parameters, const FoldBatchNorm& fold) {
  const HostTensor& weights = *graph.value(parameters.at("src")).constant;
  const bool is_f16 = weights.dtype() == DataType::kF16;
  const double limit = is_f16 ? kLargestF16 : 0x1p127;
  const std::vector<double> greatest = GreatestMagnitudes(weights, static_cast<int>(fold.axis));
  for (int64_t channel = 0; channel < std::ssize(greatest); ++channel) {
    const auto given = [&](const char* slot, double otherwise) {
      return parameters.contains(slot) ? graph.value(parameters.at(slot)).constant->Get(channel)
                                       : otherwise;
    };
    const double factor = given("scale", 1) / std::sqrt(given("variance", 1) + fold.epsilon);
    const double weight = std::abs(factor) * greatest[channel];
    const double bias = (given("layer_bias", 0) - given("mean", 0)) * factor + given("bias", 0);
    if (!(weight < limit && std::abs(bias) < limit)) return false;
    if (is_f16 && weight != 0 && weight < kLeastNormalF16) return false;
  }
  return true;
}

bool FoldIntoConvolution(Rewriter& rewriter, const Node& node) {
  const auto* norm = node.op.As<BatchNorm>();
  const Node* layer = norm == nullptr ? nullptr : rewriter.SingleUseProducer(node.inputs.at("src"));
  if (layer == nullptr || layer->inputs.contains("residual")) return false;
  const std::optional<Operator> fused = EditedConvolution(layer->op, [&](auto& op) {
    if (op.layout != norm->layout || op.activation != Activation()) return false;
    op.activation = norm->activation;
    return true;
  });
  if (!fused) return false;

  ValueIds parameters = node.inputs;
  parameters["src"] = layer->inputs.at("weights");
  if (layer->inputs.contains("bias")) parameters["layer_bias"] = layer->inputs.at("bias");
  if (!std::ranges::all_of(parameters,
                           [&](const auto& input) { return rewriter.IsConstant(input.second); }))
    return false;
  const bool outputs_last =
      fused->As<DepthwiseConv2d>() != nullptr && norm->layout == Layout::kChannelsLast;
  const FoldBatchNorm fold = {.axis = outputs_last ? 3 : 0, .epsilon = norm->epsilon};
  const absl::StatusOr<ValueIds> folded =
      rewriter.to().Add(node.name, fold, rewriter.Mapped(parameters));
  return folded.ok() && StaysInRange(rewriter.from(), parameters, fold) &&
         rewriter.TryReplace(node, layer->name, *fused,
                             {{"src", rewriter.Mapped(layer->inputs.at("src"))},
                              {"weights", folded->at("dst")},
                              {"bias", folded->at("folded_bias")}});
}

}  // namespace

absl::StatusOr<Graph> FoldBatchNorms(const Graph& graph) {
  return Rewriter::Apply(graph, &FoldIntoConvolution);
}

}  // namespace tessera::graph

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "core/ops/conversion.h"
#include "core/ops/convolution.h"
#include "core/ops/elementwise.h"
#include "core/ops/normalization.h"
#include "core/status.h"
#include "graph/passes/epilogue.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/passes.h"
#include "graph/passes/precision/range_analysis.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

// The constants of a convolution and its norm. Those that they lack are null.
enum NormPart { kWeights, kLayerBias, kMean, kVariance, kScale, kNormBias, kNormParts };
using NormParts = std::array<SharedTensor, kNormParts>;

// The factor of each channel's weights, and the new bias. There are none unless the weights' type
// can hold the results: in f16 the factor can take a channel past the greatest number, or down to
// where few digits are left.
absl::StatusOr<ConstantCache::Finding> FactorsAndBias(NormParts parts, int axis, float epsilon) {
  for (SharedTensor& part : parts) {
    if (part == nullptr) continue;
    TESSERA_ASSIGN_OR_RETURN(part, HostTensor::Load(part));
  }
  const HostTensor& weights = *parts[kWeights];
  const bool is_f16 = weights.dtype() == DataType::kF16;
  const double limit = is_f16 ? kLargestF16 : 0x1p127;
  const std::vector<double> greatest = GreatestMagnitudes(weights, axis);
  Dims shape(weights.info().rank() - axis, 1);
  shape.front() = std::ssize(greatest);
  const auto factors = std::make_shared<HostTensor>(DataType::kF32, shape);
  const auto biases = std::make_shared<HostTensor>(weights.dtype(), Dims{shape.front()});
  for (int64_t channel = 0; channel < std::ssize(greatest); ++channel) {
    const auto given = [&](NormPart part, double otherwise) {
      return parts[part] != nullptr ? parts[part]->Get(channel) : otherwise;
    };
    const double factor = given(kScale, 1) / std::sqrt(given(kVariance, 1) + epsilon);
    const double weight = std::abs(factor) * greatest[channel];
    const double bias = (given(kLayerBias, 0) - given(kMean, 0)) * factor + given(kNormBias, 0);
    const bool fits = weight < limit && std::abs(bias) < limit &&
                      std::abs(factor) <= std::numeric_limits<float>::max();
    if (!fits || (is_f16 && weight != 0 && weight < kLeastNormalF16))
      return ConstantCache::Finding();
    factors->Set(channel, factor);
    biases->Set(channel, bias);
  }
  return ConstantCache::Finding{factors, biases};
}

// The factors may not fit the weights' type, so the product is taken in f32.
absl::StatusOr<SharedTensor> ScaledWeights(const Rewriter& rewriter, const std::string& name,
                                           const SharedTensor& weights,
                                           const SharedTensor& factors) {
  const auto cast = [&](const SharedTensor& src, DataType type) -> absl::StatusOr<SharedTensor> {
    if (src->dtype() == type) return src;
    const TensorInfos tensors = {{"src", src->info()}, {"dst", {type, src->shape()}}};
    return rewriter.Derive({name, TypeCast(), tensors, {{"src", src}}}, "dst");
  };
  TESSERA_ASSIGN_OR_RETURN(const SharedTensor floats, cast(weights, DataType::kF32));
  const TensorInfos tensors = {
      {"a", floats->info()}, {"b", factors->info()}, {"dst", floats->info()}};
  TESSERA_ASSIGN_OR_RETURN(
      const SharedTensor scaled,
      rewriter.Derive(
          {name, Binary{Binary::Function::kMultiply}, tensors, {{"a", floats}, {"b", factors}}},
          "dst"));
  return cast(scaled, weights->dtype());
}

absl::StatusOr<bool> FoldIntoConvolution(Rewriter& rewriter, const Node& node) {
  const BatchNorm& norm = *node.op.As<BatchNorm>();
  const Node* layer = LayerBehind(rewriter, node.inputs.at("src"));
  if (layer == nullptr || layer->inputs.contains("residual")) return false;
  const std::optional<Operator> fused = EditedConvolution(layer->op, [&](auto& op) {
    if (op.layout != norm.layout || op.activation != Activation()) return false;
    op.activation = norm.activation;
    return true;
  });
  if (!fused) return false;
  // A reshape between the two must leave each element in its channel.
  const auto channels = [&](const Node& of) {
    const TensorInfo& dst = rewriter.Info(of.outputs.at("dst"));
    const int channel_axis = ChannelAxis(norm.layout, dst.rank());
    return std::pair(dst.dim(channel_axis), dst.stride(channel_axis));
  };
  if (channels(*layer) != channels(node)) return false;

  bool all_constant = true;
  const auto data = [&](const Node& of, const char* slot) -> SharedTensor {
    if (!of.inputs.contains(slot)) return nullptr;
    const Value& value = rewriter.value(of.inputs.at(slot));
    all_constant &= value.constant != nullptr && IsFloat(value.info.dtype);
    return value.constant;
  };
  const NormParts parts = {data(*layer, "weights"), data(*layer, "bias"), data(node, "mean"),
                           data(node, "variance"),  data(node, "scale"),  data(node, "bias")};
  if (!all_constant) return false;
  const bool outputs_last =
      fused->As<DepthwiseConv2d>() != nullptr && norm.layout == Layout::kChannelsLast;
  const int axis = outputs_last ? 3 : 0;
  const TensorInfo& info = parts[kWeights]->info();
  if (info.dim(axis) != parts[kMean]->elements()) return false;
  TESSERA_ASSIGN_OR_RETURN(
      const ConstantCache::Finding folded,
      rewriter.constants().Remember(
          absl::StrCat("batch norm ", axis, " ", absl::Hex(std::bit_cast<uint32_t>(norm.epsilon))),
          parts, [&] { return FactorsAndBias(parts, axis, norm.epsilon); }));
  if (folded.empty()) return false;
  TESSERA_ASSIGN_OR_RETURN(const SharedTensor weights,
                           ScaledWeights(rewriter, node.name, parts[kWeights], folded[0]));
  return TryFuse(rewriter, *layer, node, *fused,
                 {{"src", layer->inputs.at("src")},
                  {"weights", rewriter.AddConstant(node.name, weights)},
                  {"bias", rewriter.AddConstant(node.name, folded[1])}});
}

}  // namespace

absl::Status FoldBatchNorms(Rewriter& rewriter) {
  return rewriter.Apply<BatchNorm>(&FoldIntoConvolution);
}

}  // namespace tessera::graph

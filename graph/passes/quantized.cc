#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <type_traits>

#include "core/math.h"
#include "core/ops/conversion.h"
#include "core/ops/matrix.h"
#include "core/ops/pooling.h"
#include "core/ops/reduction.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {
namespace pattern {
namespace {

Pattern QuantizedForm() {
  const Pattern layer = Named("layer", ResultOf([](const Operator&) { return true; }, {}));
  const Pattern product = Named("layer", Of<MatMul>({}));
  const Pattern result = OneOf({Plus(product, Any("bias")), layer});
  const Pattern clamped =
      Named("clamp",
            OneOf({Call(Unary::Function::kRelu, result), Call(Unary::Function::kClamp, result)}));
  return Of<Quantize>({{"src", OneOf({clamped, result})}});
}

// A layer between dequantizations and a quantization, as one on their integers.
class IntegerLayer {
 public:
  IntegerLayer(Rewriter& rewriter, const Node& quantize, const Match& match)
      : rewriter_(rewriter),
        quantize_(quantize),
        match_(match),
        layer_(match.Producer("layer")),
        dst_(rewriter.Info(quantize.outputs.at("dst"))) {}

  bool Replace() {
    ValueIds reals = layer_.inputs;
    if (match_.Has("bias")) reals["bias"] = match_.values.at("bias");
    for (const auto& [slot, id] : reals) {
      // Other layers may read it too, and then it stays for them.
      const Node* producer = rewriter_.Producer(id);
      if (producer == nullptr || producer->op.As<Dequantize>() == nullptr) return false;
      integers_[slot] = producer->inputs.at("src");
      const TensorInfo& info = Info(slot);
      if (slot != "bias" && SizeOf(info.dtype) != 1) return false;
      if (info.quantization.per_channel())
        scale_axes_[slot] = AxisIndex(producer->op.As<Dequantize>()->axis, info.rank());
    }
    if (dst_.quantization.per_channel()) return false;
    return ReplaceConvolution() || ReplaceMatrixProduct() || ReplaceOther();
  }

 private:
  const TensorInfo& Info(const std::string& slot) const {
    return rewriter_.Info(integers_.at(slot));
  }

  // The clamp's bounds, in dst's integers. Quantizing keeps order, so it may come first.
  Requantization Bounds() const {
    if (!match_.Has("clamp")) return {};
    const auto quantized = [&](float real) {
      const double steps = std::nearbyint(real / dst_.quantization.scales[0]);
      return static_cast<int64_t>(std::clamp<double>(steps + dst_.quantization.zero_point,
                                                     static_cast<double>(MinOf(dst_.dtype)),
                                                     static_cast<double>(MaxOf(dst_.dtype))));
    };
    const Unary& clamp = *match_.Producer("clamp").op.As<Unary>();
    const bool relu = clamp.function == Unary::Function::kRelu;
    return {.min = quantized(relu ? 0 : clamp.alpha),
            .max = quantized(relu ? std::numeric_limits<float>::infinity() : clamp.beta)};
  }

  bool ReplaceProduct(const Operator& op, const std::string& lhs, const std::string& rhs,
                      int channel_axis) {
    if (scale_axes_.contains(lhs) ||
        (scale_axes_.contains(rhs) && scale_axes_.at(rhs) != channel_axis))
      return false;
    // The operator checks a bias's scale against that of its sums, but takes a scale of 1 for none.
    if (integers_.contains("bias") && Info("bias").quantization == Quantization()) return false;
    return rewriter_.TryReplace(quantize_, layer_.name, op, rewriter_.Mapped(integers_));
  }

  bool ReplaceConvolution() {
    int channel_axis = 0;
    const std::optional<Operator> op =
        EditedConvolution(layer_.op, [&]<typename Op>(Op& convolution) {
          if (std::is_same_v<Op, DepthwiseConv2d> && convolution.layout == Layout::kChannelsLast)
            channel_axis = 3;
          convolution.requantization = Bounds();
          return convolution.activation == Activation();
        });
    return op && ReplaceProduct(*op, "src", "weights", channel_axis);
  }

  bool ReplaceMatrixProduct() {
    const std::optional<Gemm> gemm = AsGemm(layer_.op);
    if (!gemm || gemm->alpha != 1 || gemm->activation != Activation() || integers_.contains("c"))
      return false;
    const QuantizedGemm op = {gemm->transpose_a, gemm->transpose_b, gemm->a_as_3d, gemm->dst_depth,
                              Bounds()};
    return ReplaceProduct(op, "a", "b", Info("b").rank() - (op.transpose_b ? 2 : 1));
  }

  // These compute on the real numbers themselves, but have no bounds.
  bool ReplaceOther() {
    std::optional<Operator> op = Edited<Binary>(layer_.op, [](Binary& binary) {
      binary.quantized = true;
      return binary.function == Binary::Function::kAdd;
    });
    const auto* pool = layer_.op.As<Pool>();
    const auto* reduce = layer_.op.As<Reduce>();
    if ((pool != nullptr &&
         (pool->function == Pool::Function::kMax || pool->function == Pool::Function::kAverage)) ||
        (reduce != nullptr && reduce->function == Reduce::Function::kMean))
      op = layer_.op;
    if (!op || !scale_axes_.empty()) return false;
    const ValueIds inputs = rewriter_.Mapped(integers_);
    const Requantization bounds = Bounds();
    if (bounds.min <= MinOf(dst_.dtype) && bounds.max >= MaxOf(dst_.dtype))
      return rewriter_.TryReplace(quantize_, layer_.name, *op, inputs);
    const absl::StatusOr<ValueIds> result =
        rewriter_.to().Add(layer_.name, *op, inputs, {{"dst", dst_}});
    const Node& clamp = match_.Producer("clamp");
    Unary on_integers = *clamp.op.As<Unary>();
    on_integers.quantized = true;
    return result.ok() &&
           rewriter_.TryReplace(quantize_, clamp.name, on_integers, {{"src", result->at("dst")}});
  }

  Rewriter& rewriter_;
  const Node& quantize_;
  const Match& match_;
  const Node& layer_;
  const TensorInfo& dst_;
  ValueIds integers_;                      // Of from(), by the layer's slots.
  std::map<std::string, int> scale_axes_;  // Of those that have several scales.
};

bool Replace(Rewriter& rewriter, const Node& node, const Match& match) {
  return IntegerLayer(rewriter, node, match).Replace();
}

}  // namespace
}  // namespace pattern

absl::StatusOr<Graph> RecognizeQuantizedLayers(const Graph& graph) {
  return ReplaceMatches(graph, pattern::QuantizedForm(), &pattern::Replace);
}

}  // namespace tessera::graph

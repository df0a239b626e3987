#include <algorithm>
#include <optional>
#include <span>

#include "core/math.h"
#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "graph/passes/epilogue.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

// A convolution or a Gemm whose epilogue can still take an addend.
struct Layer {
  Operator op;
  ValueIds inputs;
  int channel_axis = -1;
};

std::optional<Layer> AsProduct(Rewriter& rewriter, const Node& node) {
  if (const std::optional<Gemm> gemm = AsGemm(node.op)) return Layer{*gemm, node.inputs};
  const auto* op = node.op.As<FullyConnected>();
  if (op == nullptr || op->trained_layout != FullyConnected::WeightsLayout::kSame)
    return std::nullopt;
  const Dims& shape = rewriter.Info(node.inputs.at("src")).shape;
  const Reshape flat = {{shape[0], SaturatingProduct(std::span(shape).subspan(1))}};
  ValueIds inputs = node.inputs;
  const absl::StatusOr<ValueId> rows = rewriter.AddNode(flat, inputs.extract("src").mapped());
  if (!rows.ok()) return std::nullopt;
  inputs["a"] = *rows;
  inputs["b"] = inputs.extract("weights").mapped();
  return Layer{Gemm{.transpose_b = !op->transpose_weights,
                    .activation = op->activation,
                    .precision = op->precision},
               inputs};
}

std::optional<Layer> AsLayer(Rewriter& rewriter, const Node& node) {
  if (std::optional<Layer> product = AsProduct(rewriter, node))
    return product->op.As<Gemm>()->activation == Activation() ? product : std::nullopt;
  int channel_axis = 0;
  const std::optional<Operator> convolution = EditedConvolution(node.op, [&](const auto& op) {
    const int rank = rewriter.Info(node.outputs.at("dst")).rank();
    channel_axis = ChannelAxis(op.layout, rank) - rank;
    return op.activation == Activation();
  });
  if (!convolution) return std::nullopt;
  return Layer{*convolution, node.inputs, channel_axis};
}

// Each of these returns whether it has put the addend among the layer's inputs.
bool AddAsBias(Rewriter& rewriter, Layer& layer, ValueId addend, const Dims& /*shape*/) {
  const TensorInfo& info = rewriter.Info(addend);
  if (info.rank() < -layer.channel_axis || info.dim(layer.channel_axis) != info.elements())
    return false;
  const absl::StatusOr<ValueId> bias = rewriter.AddNode(Reshape{{info.elements()}}, addend);
  return bias.ok() && layer.inputs.emplace("bias", *bias).second;
}

bool AddAsResidual(Rewriter& rewriter, Layer& layer, ValueId addend, const Dims& shape) {
  absl::StatusOr<ValueId> residual = addend;
  if (std::optional<Gemm> gemm = AsGemm(layer.op)) {
    gemm->beta = 1;
    layer.op = *gemm;
    return layer.inputs.emplace("c", *residual).second;
  }
  // A convolution's residual has its shape, which a view can give to a smaller one.
  if (Dims own = rewriter.Info(addend).shape; own != shape) {
    own.insert(own.begin(), shape.size() - own.size(), 1);
    Repeat repeat = {shape};
    for (size_t i = 0; i < own.size(); ++i) repeat.repeats[i] = own[i] == 1 ? shape[i] : 1;
    residual = rewriter.AddNode(Reshape{own}, *residual);
    if (residual.ok()) residual = rewriter.AddNode(repeat, *residual);
  }
  return residual.ok() && layer.inputs.emplace("residual", *residual).second;
}

// The addend of a result that was reshaped from `before` to `after`, as an addend before that. The
// two may differ only in axes of one element.
std::optional<ValueId> BeforeReshape(Rewriter& rewriter, ValueId addend, const Dims& before,
                                     const Dims& after) {
  if (before == after) return addend;
  Dims own = rewriter.Info(addend).shape;
  own.insert(own.begin(), after.size() - own.size(), 1);
  Dims moved = before;
  size_t axis = 0;
  for (int64_t& size : moved) {
    if (size == 1) continue;
    while (axis < after.size() && after[axis] == 1) ++axis;
    if (axis == after.size() || after[axis] != size) return std::nullopt;
    size = own[axis++];
  }
  const absl::StatusOr<ValueId> result = rewriter.AddNode(Reshape{moved}, addend);
  return result.ok() ? std::optional(*result) : std::nullopt;
}

using AddendRule = bool (*)(Rewriter&, Layer&, ValueId addend, const Dims& shape_of_sum);

absl::Status FuseAddends(Rewriter& rewriter, AddendRule rule, bool constants_only) {
  return rewriter.Apply<Binary>([&](Rewriter& /*same*/, const Node& node) {
    // A sum of integers wraps, where a layer's would saturate.
    if (node.op.As<Binary>()->function != Binary::Function::kAdd ||
        !IsFloat(rewriter.Info(node.outputs.at("dst")).dtype))
      return false;
    // The result takes the place of the sum, where both addends exist.
    const auto fuse = [&](ValueId product, ValueId addend) {
      if (constants_only && !rewriter.IsConstant(addend)) return false;
      const Node* producer = LayerBehind(rewriter, product);
      std::optional<Layer> layer =
          producer != nullptr ? AsLayer(rewriter, *producer) : std::nullopt;
      const Dims& sum = rewriter.Info(node.outputs.at("dst")).shape;
      if (!layer || rewriter.Info(product).shape != sum) return false;
      const Dims& own = rewriter.Info(producer->outputs.at("dst")).shape;
      const std::optional<ValueId> moved = BeforeReshape(rewriter, addend, own, sum);
      return moved && rule(rewriter, *layer, *moved, own) &&
             TryFuse(rewriter, *producer, node, layer->op, layer->inputs);
    };
    // The later producer is tried first, since moving it to the sum lengthens its inputs' live
    // ranges least.
    const auto [earlier, later] =
        std::ranges::minmax({node.inputs.at("a"), node.inputs.at("b")}, {},
                            [&](ValueId id) { return rewriter.Position(id); });
    return fuse(later, earlier) || fuse(earlier, later);
  });
}

}  // namespace

absl::Status FuseBiases(Rewriter& rewriter) {
  return FuseAddends(rewriter, &AddAsBias, /*constants_only=*/true);
}

absl::Status FuseResiduals(Rewriter& rewriter) {
  return FuseAddends(rewriter, &AddAsResidual, /*constants_only=*/false);
}

}  // namespace tessera::graph

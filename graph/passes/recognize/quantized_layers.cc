// QDQ fusion: turns dequantize -> layer -> quantize into one layer on integers.
//
// Each function here fails if the nodes do not match, or if an operator refuses the result. The
// nodes then stay as they are.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/math.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "core/ops/pooling.h"
#include "core/ops/reduction.h"
#include "core/status.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

// Reshapes and permutations, in the order in which they run. They commute with quantization.
using Moves = std::vector<const Node*>;
// Each reader replays them, so without a limit a long chain would take quadratic time.
constexpr size_t kMostMoves = 8;

absl::Status NoMatch() { return absl::FailedPreconditionError("the nodes have another form"); }

bool IsMove(const Node& node) {
  return node.op.As<Reshape>() != nullptr || node.op.As<Permute>() != nullptr;
}

bool IsClamp(const Node& node) {
  const auto* unary = node.op.As<Unary>();
  return unary != nullptr &&
         (unary->function == Unary::Function::kRelu || unary->function == Unary::Function::kClamp);
}

bool IsSum(const Node& node) {
  const auto* binary = node.op.As<Binary>();
  return binary != nullptr && binary->function == Binary::Function::kAdd;
}

absl::StatusOr<ValueId> Added(Rewriter& rewriter, const std::string& name, const Operator& op,
                              const ValueIds& inputs, const TensorInfo& dst) {
  TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs, rewriter.Add(name, op, inputs, {{"dst", dst}}));
  if (outputs.size() != 1) return NoMatch();
  return outputs.at("dst");
}

absl::StatusOr<ValueId> Replayed(Rewriter& rewriter, const Moves& moves, ValueId value) {
  for (const Node* move : moves) {
    TESSERA_ASSIGN_OR_RETURN(value, rewriter.AddNode(move->op, value));
  }
  return value;
}

// The per-channel scales after `moves`, which must leave them varying only along `axis`. The
// element with the row-major index i has the scale i / run % count, and only a permutation changes
// `run`.
absl::StatusOr<std::vector<float>> MovedScales(const Rewriter& rewriter, const Node& dequantize,
                                               const Moves& moves, int axis) {
  const TensorInfo* info = &rewriter.Info(dequantize.inputs.at("src"));
  if (info->elements() == 0) return NoMatch();
  const std::vector<float>& scales = info->quantization.scales;
  const int64_t count = std::ssize(scales);
  int64_t run = info->stride(AxisIndex(dequantize.op.As<Dequantize>()->axis, info->rank()));
  const auto varies_only_along = [&](int along) {
    return run % info->stride(along) == 0 &&
           info->dim(along) * info->stride(along) % (run * count) == 0;
  };
  for (const Node* move : moves) {
    const TensorInfo& dst = rewriter.Info(move->outputs.at("dst"));
    if (const auto* permute = move->op.As<Permute>()) {
      const auto source = [&](int to) {
        return permute->axes.empty() ? dst.rank() - 1 - to
                                     : AxisIndex(permute->axes[to], dst.rank());
      };
      int to = 0;
      while (to < dst.rank() && !varies_only_along(source(to))) ++to;
      if (to == dst.rank()) return NoMatch();
      run = run / info->stride(source(to)) * dst.stride(to);
    }
    info = &dst;
  }
  if (axis >= info->rank() || !varies_only_along(axis)) return NoMatch();
  std::vector<float> moved(info->dim(axis));
  for (int64_t i = 0; i < std::ssize(moved); ++i)
    moved[i] = scales[i * info->stride(axis) / run % count];
  return moved;
}

// The integers that `real` stands for, with one scale or with several along `scale_axis`.
// Other layers may read `real` too, and then it stays for them.
absl::StatusOr<ValueId> IntegersOf(Rewriter& rewriter, ValueId real,
                                   std::optional<int> scale_axis = {}) {
  Moves moves;
  const Node* node = rewriter.Producer(real);
  for (; node != nullptr && IsMove(*node); node = rewriter.Producer(node->inputs.at("src"))) {
    if (moves.size() == kMostMoves) return NoMatch();
    moves.insert(moves.begin(), node);
  }
  if (node == nullptr || node->op.As<Dequantize>() == nullptr) return NoMatch();
  const ValueId src = node->inputs.at("src");
  Quantization quantization = rewriter.Info(src).quantization;
  if (quantization.per_channel()) {
    if (!scale_axis) return NoMatch();
    TESSERA_ASSIGN_OR_RETURN(quantization.scales, MovedScales(rewriter, *node, moves, *scale_axis));
  }
  TESSERA_ASSIGN_OR_RETURN(const ValueId moved, Replayed(rewriter, moves, src));
  return rewriter.WithQuantization(moved, quantization);
}

absl::StatusOr<ValueId> Int8Of(Rewriter& rewriter, ValueId real,
                               std::optional<int> scale_axis = {}) {
  TESSERA_ASSIGN_OR_RETURN(const ValueId integers, IntegersOf(rewriter, real, scale_axis));
  if (SizeOf(rewriter.Info(integers).dtype) != 1) return NoMatch();
  return integers;
}

// A convolution or a matrix product on 8-bit tensors, without its bias.
struct Product {
  Operator op;
  ValueIds factors;
  std::vector<float> scales;  // Of its sums.
  int channel_axis = 0;       // Of its result.
};

double LargestMagnitude(const TensorInfo& info) {
  const int64_t zero = info.quantization.zero_point;
  return static_cast<double>(std::max<int64_t>(MaxOf(info.dtype) - zero, zero - MinOf(info.dtype)));
}

absl::StatusOr<Product> AsQuantizedProduct(Rewriter& rewriter, const Node& layer,
                                           const Requantization& bounds = {}) {
  int weights_axis = 0;
  std::optional<Layout> layout;  // Of a convolution.
  std::optional<Operator> op = EditedConvolution(layer.op, [&]<typename Op>(Op& convolution) {
    layout = convolution.layout;
    if (std::is_same_v<Op, DepthwiseConv2d> && layout == Layout::kChannelsLast) weights_axis = 3;
    convolution.requantization = bounds;
    return convolution.activation == Activation();
  });
  if (const std::optional<Gemm> gemm = AsGemm(layer.op);
      gemm && gemm->alpha == 1 && gemm->activation == Activation() &&
      rewriter.Info(layer.inputs.at("b")).rank() > 1) {
    op =
        QuantizedGemm{gemm->transpose_a, gemm->transpose_b, gemm->a_as_3d, gemm->dst_depth, bounds};
    weights_axis = rewriter.Info(layer.inputs.at("b")).rank() - (gemm->transpose_b ? 2 : 1);
  }
  if (!op || layer.inputs.size() != 2 + layer.inputs.count("bias")) return NoMatch();

  const char* data_slot = layout ? "src" : "a";
  const char* weights_slot = layout ? "weights" : "b";
  TESSERA_ASSIGN_OR_RETURN(const ValueId data_id, Int8Of(rewriter, layer.inputs.at(data_slot)));
  TESSERA_ASSIGN_OR_RETURN(const ValueId weights_id,
                           Int8Of(rewriter, layer.inputs.at(weights_slot), weights_axis));
  const TensorInfo& data = rewriter.Info(data_id);
  const TensorInfo& weights = rewriter.Info(weights_id);
  // An s32 accumulator could saturate where a float one would not, so such a layer stays in floats.
  const int64_t per_batch = layout ? weights.elements() : weights.dim(-1) * weights.dim(-2);
  const int64_t depth = per_batch / std::max<int64_t>(weights.dim(weights_axis), 1);
  if (static_cast<double>(depth) * LargestMagnitude(data) * LargestMagnitude(weights) >= 0x1p31)
    return NoMatch();

  std::vector<float> scales = weights.quantization.scales;
  for (float& scale : scales) scale *= data.quantization.scales[0];
  const int rank = rewriter.Info(layer.outputs.at("dst")).rank();
  return Product{*op,
                 {{data_slot, data_id}, {weights_slot, weights_id}},
                 scales,
                 ChannelAxis(layout.value_or(Layout::kChannelsLast), rank)};
}

// Whether the scales are equal up to rounding. The operators' own check of a bias's scale is
// looser.
bool AreSameScales(const std::vector<float>& a, const std::vector<float>& b) {
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    if (std::abs(a[i % a.size()] - b[i % b.size()]) > 0x1p-21 * a[i % a.size()]) return false;
  }
  return true;
}

// A layer, perhaps a clamp and some moves, and a quantization, with no floats between them.
class RequantizedLayer {
 public:
  RequantizedLayer(Rewriter& rewriter, const Node& quantize)
      : rewriter_(rewriter), quantize_(quantize), dst_(rewriter.Info(quantize.outputs.at("dst"))) {
    for (layer_ = Before(quantize); layer_ != nullptr; layer_ = Before(*layer_)) {
      if (IsMove(*layer_) && moves_.size() < kMostMoves) {
        moves_.insert(moves_.begin(), layer_);
      } else if (clamp_ == nullptr && IsClamp(*layer_)) {
        clamp_ = layer_;
      } else {
        break;
      }
    }
  }

  absl::StatusOr<ValueId> Result() {
    if (dst_.quantization.per_channel() ||
        !IsFloat(rewriter_.Info(quantize_.inputs.at("src")).dtype))
      return NoMatch();
    if (const absl::StatusOr<ValueId> bytes = Int8Of(rewriter_, quantize_.inputs.at("src"));
        bytes.ok())
      return WithoutLayer(*bytes);
    if (layer_ == nullptr) return NoMatch();
    absl::StatusOr<ValueId> result =
        IsSum(*layer_) ? BiasedProduct() : ProductWith(*layer_, BiasOf(*layer_));
    if (!result.ok()) result = OtherLayer();
    return result.ok() ? Replayed(rewriter_, moves_, *result) : result;
  }

 private:
  const Node* Before(const Node& node) const {
    return rewriter_.SingleUseProducer(node.inputs.at("src"));
  }

  static std::optional<ValueId> BiasOf(const Node& layer) {
    return layer.inputs.contains("bias") ? std::optional(layer.inputs.at("bias")) : std::nullopt;
  }

  // The clamp's bounds, in dst's integers. Quantizing keeps order, so it may come first.
  Requantization Bounds() const {
    if (clamp_ == nullptr) return {};
    const auto quantized = [&](float real) {
      const double steps = std::nearbyint(real / dst_.quantization.scales[0]);
      return static_cast<int64_t>(std::clamp<double>(steps + dst_.quantization.zero_point,
                                                     static_cast<double>(MinOf(dst_.dtype)),
                                                     static_cast<double>(MaxOf(dst_.dtype))));
    };
    const Unary& clamp = *clamp_->op.As<Unary>();
    const bool relu = clamp.function == Unary::Function::kRelu;
    return {.min = quantized(relu ? 0 : float{clamp.alpha}),
            .max = quantized(relu ? std::numeric_limits<float>::infinity() : float{clamp.beta})};
  }

  // Quantization tools put a dequantize and a quantize around each reshape. They cancel.
  absl::StatusOr<ValueId> WithoutLayer(ValueId bytes) {
    if (rewriter_.Info(bytes) == dst_) return bytes;
    return Added(rewriter_, quantize_.name, quantize_.op, {{"src", bytes}}, dst_);
  }

  absl::StatusOr<ValueId> ProductWith(const Node& layer, std::optional<ValueId> bias) {
    TESSERA_ASSIGN_OR_RETURN(Product product, AsQuantizedProduct(rewriter_, layer, Bounds()));
    if (bias) {
      TESSERA_ASSIGN_OR_RETURN(const ValueId integers, IntegersOf(rewriter_, *bias, 0));
      if (!AreSameScales(rewriter_.Info(integers).quantization.scales, product.scales))
        return NoMatch();
      product.factors["bias"] = integers;
    }
    return Added(rewriter_, layer.name, product.op, product.factors, dst_);
  }

  absl::StatusOr<ValueId> BiasedProduct() {
    for (const auto& [slot, other] : {std::pair{"a", "b"}, {"b", "a"}}) {
      const Node* product = rewriter_.SingleUseProducer(layer_->inputs.at(slot));
      if (product != nullptr && product->op.As<MatMul>() != nullptr)
        return ProductWith(*product, layer_->inputs.at(other));
    }
    return NoMatch();
  }

  // Additions, pools and means take quantized tensors directly, but cannot fuse a clamp.
  absl::StatusOr<ValueId> OtherLayer() {
    const auto* pool = layer_->op.As<Pool>();
    const auto* reduce = layer_->op.As<Reduce>();
    const bool pools = pool != nullptr && (pool->function == Pool::Function::kMax ||
                                           pool->function == Pool::Function::kAverage);
    const bool averages = reduce != nullptr && reduce->function == Reduce::Function::kMean;
    if (!IsSum(*layer_) && !pools && !averages) return NoMatch();
    ValueIds inputs;
    for (const auto& [slot, real] : layer_->inputs) {
      TESSERA_ASSIGN_OR_RETURN(inputs[slot], Int8Of(rewriter_, real));
    }
    const Operator op =
        IsSum(*layer_) ? Operator(Binary{.function = Binary::Function::kAdd, .quantized = true})
                       : layer_->op;
    TESSERA_ASSIGN_OR_RETURN(const ValueId result,
                             Added(rewriter_, layer_->name, op, inputs, dst_));
    const Requantization bounds = Bounds();
    if (bounds.min <= MinOf(dst_.dtype) && bounds.max >= MaxOf(dst_.dtype)) return result;
    Unary on_integers = *clamp_->op.As<Unary>();
    on_integers.quantized = true;
    return Added(rewriter_, clamp_->name, on_integers, {{"src", result}}, dst_);
  }

  Rewriter& rewriter_;
  const Node& quantize_;
  const TensorInfo& dst_;
  const Node* layer_ = nullptr;
  const Node* clamp_ = nullptr;
  Moves moves_;  // After the layer.
};

// A product's exact sums, dequantized, plus its bias. Rounding a float bias to the sums' scale
// would save a step, but would change some results.
absl::StatusOr<ValueId> DequantizedSums(Rewriter& rewriter, const Node& layer) {
  TESSERA_ASSIGN_OR_RETURN(const Product product, AsQuantizedProduct(rewriter, layer));
  if (!std::ranges::all_of(product.scales, [](float scale) { return std::isnormal(scale); }))
    return NoMatch();
  const TensorInfo& dst = rewriter.Info(layer.outputs.at("dst"));
  TESSERA_ASSIGN_OR_RETURN(
      ValueId sums, Added(rewriter, layer.name, product.op, product.factors, {DataType::kS32, {}}));
  TESSERA_ASSIGN_OR_RETURN(sums, rewriter.WithQuantization(sums, {product.scales}));
  TESSERA_ASSIGN_OR_RETURN(
      const ValueId reals,
      Added(rewriter, layer.name, Dequantize{product.channel_axis}, {{"src", sums}}, dst));
  if (!layer.inputs.contains("bias")) return reals;
  Dims shape(dst.rank() - product.channel_axis, 1);
  shape[0] = dst.dim(product.channel_axis);
  TESSERA_ASSIGN_OR_RETURN(const ValueId bias,
                           rewriter.AddNode(Reshape{shape}, layer.inputs.at("bias")));
  return Added(rewriter, layer.name, Binary{Binary::Function::kAdd}, {{"a", reals}, {"b", bias}},
               dst);
}

bool TryResult(Rewriter& rewriter, const Node& node, const absl::StatusOr<ValueId>& result) {
  if (!result.ok() || rewriter.Info(*result) != rewriter.Info(node.outputs.at("dst"))) return false;
  rewriter.Replace(node.outputs.at("dst"), *result);
  return true;
}

}  // namespace

absl::Status RecognizeQuantizedLayers(Rewriter& rewriter) {
  if (!rewriter.Has<Dequantize>()) return absl::OkStatus();
  TESSERA_RETURN_IF_ERROR(rewriter.Apply<Quantize>([](Rewriter& rewriter, const Node& node) {
    return TryResult(rewriter, node, RequantizedLayer(rewriter, node).Result());
  }));
  return rewriter.ApplyToConvolutions<Gemm, MatMul>([](Rewriter& rewriter, const Node& node) {
    return TryResult(rewriter, node, DequantizedSums(rewriter, node));
  });
}

}  // namespace tessera::graph

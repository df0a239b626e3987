#include "graph/import/onnx/ops/convolution.h"

#include <algorithm>

#include "core/math.h"
#include "core/ops/convolution.h"
#include "core/ops/movement.h"
#include "core/ops/sampling.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/ops/window.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

bool CheckOperands(Translation& t, const TensorInfo& src, const TensorInfo& weights,
                   int64_t groups) {
  Require(t, src.rank() >= 3 && weights.rank() == src.rank(), "the input is ",
          FormatDims(src.shape), " and the weights are ", FormatDims(weights.shape),
          ", but they need one rank, of at least 3");
  Require(t, groups > 0, "group=", groups, " must be positive");
  return Supports(t, src.rank() <= 5, "a convolution along ", src.rank() - 2, " axes");
}

// A list's numbers go last, so that a 1D convolution has a height of 1.
template <size_t Count>
void CopyToEnd(const Dims& list, std::array<int64_t, Count>& into, size_t end = Count) {
  for (size_t i = 0; i < list.size(); ++i) into.at(end - list.size() + i) = list[i];
}

template <typename Op>
Op WithWindow(Op op, const Window& window) {
  op.layout = Layout::kChannelsFirst;
  CopyToEnd(window.stride, op.stride);
  CopyToEnd(window.dilation, op.dilation);
  CopyToEnd(window.before, op.pad, op.stride.size());
  CopyToEnd(window.after, op.pad);
  return op;
}

ValueId ApplyAtAnyRank(Translation& t, const Operator& op, ValueIds inputs, const TensorInfo& dst) {
  if (t.Info(inputs["src"]).rank() != 3) return t.Apply(op, inputs, dst);
  for (const char* slot : {"src", "weights"}) {
    const TensorInfo info = t.Info(inputs[slot]);
    if (!t.ok()) return {};
    // A reshape takes only one scale.
    const ValueId plain = t.WithQuantization(inputs[slot], {});
    inputs[slot] = t.WithQuantization(t.Reshaped(plain, {info.dim(0), info.dim(1), 1, info.dim(2)}),
                                      info.quantization);
  }
  const ValueId result = t.Apply(op, inputs, dst);
  const Dims shape = t.Info(result).shape;
  return t.ok() ? t.Reshaped(t.WithQuantization(result, {}), {shape[0], shape[1], shape[3]})
                : result;
}

Operator ConvolutionFor(const Window& window, int64_t groups, const Dims& weights) {
  if (window.kernel.size() == 3) return WithWindow(Conv3d{.groups = groups}, window);
  if (groups > 1 && weights[1] == 1 && weights[0] % groups == 0) {
    return WithWindow(DepthwiseConv2d{.depth_multiplier = weights[0] / groups}, window);
  }
  return WithWindow(Conv2d{.groups = groups}, window);
}

ValueIds FloatOperands(Translation& t) {
  ValueIds inputs = {{"src", FloatInput(t, 0)}, {"weights", t.Input(1)}};
  if (t.HasInput(2)) inputs["bias"] = t.Input(2);
  return inputs;
}

void TranslateConv(Translation& t) {
  const ValueIds inputs = FloatOperands(t);
  t.SetOutput(0, Convolved(t, inputs, t.Info(inputs.at("src"))));
}

// From [inputs, outputs / groups, kernel...] to [outputs, inputs / groups, kernel...].
ValueId OutputsFirst(Translation& t, ValueId weights, int64_t groups) {
  Dims shape = t.Info(weights).shape;
  if (!t.ok() || !Require(t, shape[0] >= groups && shape[0] % groups == 0, "group=", groups,
                          " must divide the ", shape[0], " input channels"))
    return weights;
  const Dims grouped = {groups, shape[0] / groups, shape[1],
                        SaturatingProduct(SpatialSizes(shape))};
  shape[0] = groups * grouped[2];
  shape[1] = grouped[1];
  return t.Reshaped(t.Permuted(t.Reshaped(weights, grouped), {0, 2, 1, 3}), shape);
}

// Crops to the size that output_shape or auto_pad asks for. Only the first may lengthen the end.
void FitOutput(Translation& t, const Dims& sizes, Window& window, Dims& output_padding) {
  const size_t listed = t.Integers("output_shape").size();
  if (listed == 0 && !window.same()) return;
  // Some exporters list the batch and the channels too.
  const Dims wanted = listed == sizes.size() + 2
                          ? SpatialSizes(ReadSizes(t, "output_shape", listed, 0))
                          : ReadSizes(t, "output_shape", sizes.size(), 1);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t size =
        listed > 0 ? wanted[i] : std::min(sizes[i], kDimensionLimit) * window.stride[i];
    const int64_t excess = window.Extent(i, sizes[i]) + output_padding[i] - size;
    window.SplitPadding(i, std::max<int64_t>(excess, 0));
    if (listed > 0) output_padding[i] -= std::min<int64_t>(excess, 0);
  }
}

// For what the transposed convolutions do not take: a plain convolution, with flipped weights, of
// an input that has zeros between its elements.
ValueId ConvolvedWithInsertedZeros(Translation& t, ValueIds inputs, Window window,
                                   const Dims& output_padding, int64_t groups) {
  const size_t axes = window.kernel.size();
  Pad spread = {.before = {0, 0}, .after = {0, 0}, .between = {0, 0}};
  for (size_t i = 0; i < axes; ++i) {
    spread.before.push_back(window.DilatedKernel(i) - 1 - window.before[i]);
    spread.after.push_back(window.DilatedKernel(i) - 1 - window.after[i] + output_padding[i]);
    spread.between.push_back(window.stride[i] - 1);
  }
  window.stride.assign(axes, 1);
  window.before = window.after = Dims(axes);
  inputs["src"] = t.Apply(spread, {{"src", inputs["src"]}});
  inputs["weights"] =
      t.Apply(Slice{.steps = Dims(axes, -1), .axes = AxesBetween(2, static_cast<int>(axes) + 2)},
              {{"src", inputs["weights"]}});
  if (!t.ok()) return {};
  return ApplyAtAnyRank(t, ConvolutionFor(window, groups, t.Info(inputs["weights"]).shape), inputs,
                        t.Info(inputs["src"]));
}

void TranslateConvTranspose(Translation& t) {
  ValueIds inputs = FloatOperands(t);
  const TensorInfo src = t.Info(inputs["src"]);
  const TensorInfo weights = t.Info(inputs["weights"]);
  const int64_t groups = t.Integer("group", 1);
  if (!CheckOperands(t, src, weights, groups)) return;
  Require(t, src.dim(1) == weights.dim(0), "the input has ", src.dim(1),
          " channels, but the weights expect ", weights.dim(0));
  const Dims sizes = SpatialSizes(src.shape);
  Window window = ReadWindow(t, sizes.size(), SpatialSizes(weights.shape));
  Dims output_padding = ReadSizes(t, "output_padding", sizes.size(), 0);
  FitOutput(t, sizes, window, output_padding);
  inputs["weights"] = OutputsFirst(t, inputs["weights"], groups);

  const auto apply = [&]<typename Op>(Op op) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      if ((window.dilation[i] > 1 && window.stride[i] > Op::kMaxStride) ||
          output_padding[i] >= std::max(window.stride[i], window.dilation[i]))
        return ConvolvedWithInsertedZeros(t, inputs, window, output_padding, groups);
    }
    CopyToEnd(output_padding, op.output_padding);
    return ApplyAtAnyRank(t, WithWindow(op, window), inputs, src);
  };
  t.SetOutput(0, sizes.size() == 3 ? apply(TransposedConv3d{.groups = groups})
                                   : apply(TransposedConv2d{.groups = groups}));
}

// The patches are sampled with their channels together, which is how a convolution reads fastest.
ValueId DeformedPatches(Translation& t, const DeformPatches& op, int rank) {
  Dims to_last = AxesBetween(1, rank + 1);
  to_last.front() = 0;
  to_last.back() = 1;
  Dims back = AxesBetween(-1, rank - 1);
  back[0] = 0;
  back[1] = rank - 1;
  ValueIds inputs = {{"src", t.Input(0)}, {"offsets", FloatInput(t, 2)}};
  if (t.HasInput(4)) inputs["mask"] = FloatInput(t, 4);
  for (auto& [slot, value] : inputs) value = t.Permuted(value, to_last);
  return t.Permuted(t.Apply(op, inputs), back);
}

void TranslateDeformConv(Translation& t) {
  const TensorInfo src = t.Info(FloatInput(t, 0));
  const TensorInfo weights = t.Info(t.Input(1));
  const int64_t groups = t.Integer("group", 1);
  const int64_t offset_groups = t.Integer("offset_group", 1);
  if (!CheckOperands(t, src, weights, groups)) return;
  Require(t, src.dim(1) == SaturatingMultiply(weights.dim(1), groups), "the input has ", src.dim(1),
          " channels, but the weights expect ", groups, " times ", weights.dim(1));
  Require(t, offset_groups > 0 && src.dim(1) % offset_groups == 0, "offset_group=", offset_groups,
          " must divide the ", src.dim(1), " input channels");
  const Dims sizes = SpatialSizes(src.shape);
  const Window window = ReadSlidingWindow(t, sizes, SpatialSizes(weights.shape));
  if (!t.ok()) return;
  Dims shape = {src.dim(0), SaturatingMultiply(offset_groups, SaturatingProduct(window.kernel))};
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t padded = window.before[i] + sizes[i] + window.after[i];
    Require(t, window.DilatedKernel(i) <= padded, "the kernel reaches over ",
            window.DilatedKernel(i), " elements, but the padded input has ", padded);
    shape.push_back((padded - window.DilatedKernel(i)) / window.stride[i] + 1);
  }
  if (t.HasInput(4)) RequireShape(t, 4, shape);
  shape[1] = SaturatingMultiply(shape[1], std::ssize(sizes));
  if (!RequireShape(t, 2, shape)) return;

  const DeformPatches op = {.kernel = window.kernel,
                            .stride = window.stride,
                            .dilation = window.dilation,
                            .pad = window.before,
                            .groups = offset_groups};
  ValueIds inputs = {{"src", DeformedPatches(t, op, src.rank())}, {"weights", t.Input(1)}};
  if (t.HasInput(3)) inputs["bias"] = t.Input(3);
  const Window tiles = {.kernel = window.kernel, .stride = window.kernel};
  t.SetOutput(0, ApplyAtAnyRank(t, ConvolutionFor(tiles, groups, weights.shape), inputs, src));
}

void TranslateCol2Im(Translation& t) {
  const ValueId src = FloatInput(t, 0);
  Col2Im op = {.shape = t.InputIntegers(1), .kernel = t.InputIntegers(2)};
  const size_t axes = op.shape.size();
  Require(t, op.kernel.size() == axes, "image_shape has ", axes, " numbers, but block_shape has ",
          op.kernel.size());
  op.stride = ReadSizes(t, "strides", axes, 1);
  op.dilation = ReadSizes(t, "dilations", axes, 1);
  op.pad = ReadSizes(t, "pads", 2 * axes, 0);
  t.SetOutput(0, t.Apply(op, {{"src", src}}));
}

}  // namespace

ValueId Convolved(Translation& t, const ValueIds& inputs, const TensorInfo& dst) {
  const TensorInfo src = t.Info(inputs.at("src"));
  const TensorInfo weights = t.Info(inputs.at("weights"));
  const int64_t groups = t.Integer("group", 1);
  if (!CheckOperands(t, src, weights, groups)) return {};
  Require(t, src.dim(1) == SaturatingMultiply(weights.dim(1), groups), "the input has ", src.dim(1),
          " channels, but the weights expect ", groups, " times ", weights.dim(1));
  const Window window = ReadSlidingWindow(t, SpatialSizes(src.shape), SpatialSizes(weights.shape));
  return ApplyAtAnyRank(t, ConvolutionFor(window, groups, weights.shape), inputs, dst);
}

void AddConvolutionTranslators(Translators& all) {
  all["Conv"] = {TranslateConv};
  all["ConvTranspose"] = {TranslateConvTranspose};
  all["DeformConv"] = {TranslateDeformConv};
  all["Col2Im"] = {TranslateCol2Im, {1, 2}};
}

}  // namespace tessera::graph::onnx

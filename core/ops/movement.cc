#include "core/ops/movement.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/ops/problem.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

using absl::StrCat;
using enum Slot::Role;

Signature MovementSignature(std::string name, std::string summary, std::string compute_library,
                            std::string onnx, std::vector<Layout> layouts = {}) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .slots = {{"src"}, {"dst", kOutput}},
          .dtypes = AllTypes(),
          .layouts = std::move(layouts),
          .compute_library = std::move(compute_library),
          .onnx = std::move(onnx)};
}

Signature WithNumberedSlots(Signature signature, bool inputs) {
  signature.slots.erase(signature.slots.begin() + (inputs ? 0 : 1));
  for (int i = 0; i < kMaxParts; ++i) {
    const Slot part = inputs ? Slot{StrCat("src", i), i == 0 ? kInput : kOptionalInput}
                             : Slot{StrCat("dst", i), kOutput};
    signature.slots.insert(signature.slots.end() - (inputs ? 1 : 0), part);
  }
  return signature;
}

absl::Status CheckDivides(absl::string_view what, int64_t size, int64_t divisor) {
  if (size % divisor == 0) return absl::OkStatus();
  return InvalidArgument(what, " is ", size, ", but must be a multiple of ", divisor);
}

absl::Status CheckRepresentable(absl::string_view key, double value, DataType type) {
  if (IsFloat(type)) return absl::OkStatus();
  const double count = type == DataType::kBool ? 2 : std::ldexp(1.0, 8 * SizeOf(type));
  const double least = IsSigned(type) ? -count / 2 : 0;
  if (value == std::trunc(value) && value >= least && value < least + count)
    return absl::OkStatus();
  return InvalidArgument(key, "=", FormatDouble(value), " is not a value of ", NameOf(type));
}

// The default quantization of a concatenation: that of an input whose range covers all the others,
// or else the finest one that covers them all.
Quantization CoveringQuantization(const TensorInfos& inputs) {
  const TensorInfo& first = inputs.at("src0");
  if (!IsInteger(first.dtype) || SizeOf(first.dtype) > 2) return first.quantization;
  const auto least = static_cast<double>(MinOf(first.dtype));
  const auto most = static_cast<double>(MaxOf(first.dtype));
  const auto real = [](const TensorInfo& info, double stored) {
    return info.quantization.scales[0] * (stored - info.quantization.zero_point);
  };
  double low = 0;
  double high = 0;
  for (const auto& [slot, info] : inputs) {
    low = std::min(low, real(info, least));
    high = std::max(high, real(info, most));
  }
  for (const auto& [slot, info] : inputs) {
    if (real(info, least) == low && real(info, most) == high) return info.quantization;
  }
  const double scale = (high - low) / (most - least);
  return {{static_cast<float>(scale)}, static_cast<int32_t>(std::round(least - low / scale))};
}

template <typename Op>
void VisitDepthBlock(Op& op, AttributeVisitor& visitor) {
  VisitLayout(visitor, op.layout);
  visitor.Integer("block", op.block);
  visitor.Flag("channel_major", op.channel_major);
}

absl::Status CheckBlocks(const TensorInfo& src, const Dims& block, absl::string_view key = "",
                         const Dims& margins = {}) {
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 4, 4));
  TESSERA_RETURN_IF_ERROR(CheckList("block", block, block.size(), 1));
  return CheckList(key, margins, 4, 0);
}

}  // namespace

const Signature& Reshape::signature() {
  static const Signature kSignature = MovementSignature(
      "reshape", "the same elements in another shape", "CLReshapeLayer, CLFlattenLayer, CLCopy",
      "Reshape, Flatten, Squeeze, Unsqueeze, Identity");
  return kSignature;
}

void Reshape::Visit(AttributeVisitor& visitor) { visitor.List("shape", shape); }

absl::StatusOr<TensorInfos> Reshape::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  Dims sizes = shape;
  TESSERA_RETURN_IF_ERROR(CheckList("shape", sizes, sizes.size(), -1));
  if (std::ranges::count(sizes, -1) > 1) return InvalidArgument("shape may hold only one -1");
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    *open = src.elements() / std::max<int64_t>(SaturatingProduct(sizes), 1);
  }
  if (SaturatingProduct(sizes) != src.elements()) {
    return InvalidArgument("shape=", FormatDims(shape), " does not hold the ", src.elements(),
                           " elements of src");
  }
  return MovementOutputs(tensors, sizes);
}

const Signature& Permute::signature() {
  static const Signature kSignature =
      MovementSignature("permute", "reorders the axes", "CLPermute, CLTranspose", "Transpose");
  return kSignature;
}

void Permute::Visit(AttributeVisitor& visitor) { visitor.List("axes", axes); }

absl::StatusOr<TensorInfos> Permute::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckList("axes", axes, src.rank(), -kDimensionLimit));
  TESSERA_RETURN_IF_ERROR(CheckAxes("axes", axes, src.rank()));
  Dims shape(src.shape.rbegin(), src.shape.rend());
  for (size_t i = 0; i < axes.size(); ++i) shape[i] = src.dim(static_cast<int>(axes[i]));
  return MovementOutputs(tensors, shape);
}

const Signature& Slice::signature() {
  static const Signature kSignature =
      MovementSignature("slice", "a strided part, forwards or backwards",
                        "CLSlice, CLStridedSlice, CLReverse", "Slice");
  return kSignature;
}

void Slice::Visit(AttributeVisitor& visitor) {
  visitor.List("starts", starts);
  visitor.List("ends", ends);
  visitor.List("steps", steps);
  visitor.List("axes", axes);
}

std::vector<Slice::Range> Slice::Ranges(const Dims& shape) const {
  std::vector<Range> ranges;
  for (const int64_t size : shape) ranges.push_back({.count = size});
  for (size_t i = 0; i < std::max({starts.size(), ends.size(), steps.size()}); ++i) {
    Range& range = ranges[axes.empty() ? i : AxisIndex(axes[i], static_cast<int>(shape.size()))];
    const int64_t size = range.count;
    if (size == 0) continue;
    const int64_t step = steps.empty() ? 1 : std::clamp(steps[i], -size, size);
    const int64_t last = step < 0 ? size - 1 : size;
    const auto position = [&](const Dims& list, int64_t otherwise, int64_t first) {
      return list.empty() ? otherwise
                          : std::clamp(list[i] < 0 ? list[i] + size : list[i], first, last);
    };
    const int64_t start = position(starts, step < 0 ? last : 0, 0);
    const int64_t end = position(ends, step < 0 ? -1 : last, step < 0 ? -1 : 0);
    const int64_t distance = std::max<int64_t>(step < 0 ? start - end : end - start, 0);
    range = {start, CeilDiv(distance, std::abs(step)), step};
  }
  return ranges;
}

absl::StatusOr<TensorInfos> Slice::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  const size_t length = std::max({starts.size(), ends.size(), steps.size(), axes.size()});
  for (const Dims* list : {&starts, &ends, &steps, &axes}) {
    if ((!list->empty() && list->size() != length) || length > src.shape.size()) {
      return InvalidArgument(
          "starts, ends, steps and axes must have one length, at most src's rank, ", src.rank());
    }
  }
  TESSERA_RETURN_IF_ERROR(CheckAxes("axes", axes, src.rank()));
  if (std::ranges::count(steps, 0) > 0) return InvalidArgument("steps must not hold 0");
  Dims shape;
  for (const Range& range : Ranges(src.shape)) shape.push_back(range.count);
  return MovementOutputs(tensors, shape);
}

const Signature& Repeat::signature() {
  static const Signature kSignature =
      MovementSignature("tile", "repeats a tensor along its axes", "CLTile", "Tile, Expand");
  return kSignature;
}

void Repeat::Visit(AttributeVisitor& visitor) { visitor.List("repeats", repeats); }

absl::StatusOr<TensorInfos> Repeat::Outputs(const TensorInfos& tensors) const {
  Dims shape = tensors.at("src").shape;
  TESSERA_RETURN_IF_ERROR(CheckList("repeats", repeats, shape.size(), 0));
  for (size_t i = 0; i < repeats.size(); ++i) shape[i] *= repeats[i];
  return MovementOutputs(tensors, shape);
}

const Signature& Pad::signature() {
  static const Signature kSignature =
      MovementSignature("pad", "pads, crops, or inserts elements between others",
                        "CLPadLayer, CLCrop, CLDeconvolutionLayerUpsample", "Pad");
  return kSignature;
}

void Pad::Visit(AttributeVisitor& visitor) {
  visitor.List("before", before);
  visitor.List("after", after);
  visitor.List("between", between);
  visitor.Enum("mode", mode, {"constant", "reflect", "symmetric", "edge", "wrap"});
  visitor.Optional("value", value.given);
}

void Pad::Complete(const TensorInfos& tensors) {
  const TensorInfo* src = FindSlot(tensors, "src");
  if (src != nullptr && src->quantization.zero_point != 0 && mode == Mode::kConstant) {
    value = value.given.value_or(src->quantization.zero_point);
  } else if (value == 0 && !std::signbit(double{value})) {
    value = Value();  // So that it stays out of case lines.
  }
}

absl::StatusOr<TensorInfos> Pad::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  Dims shape = src.shape;
  TESSERA_RETURN_IF_ERROR(CheckList("before", before, shape.size(), -kDimensionLimit));
  TESSERA_RETURN_IF_ERROR(CheckList("after", after, shape.size(), -kDimensionLimit));
  TESSERA_RETURN_IF_ERROR(CheckList("between", between, shape.size(), 0));
  TESSERA_RETURN_IF_ERROR(CheckRepresentable("value", value, src.dtype));
  if (mode != Mode::kConstant && (!between.empty() || value != 0)) {
    return InvalidArgument("between and value apply only to mode=constant");
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    const auto of = [&](const Dims& list) { return list.empty() ? 0 : list[i]; };
    const int64_t spread = shape[i] + std::max<int64_t>(shape[i] - 1, 0) * of(between);
    TESSERA_RETURN_IF_ERROR(
        CheckCount("a padded dimension",
                   spread + std::max<int64_t>(of(before), 0) + std::max<int64_t>(of(after), 0)));
    shape[i] = of(before) + spread + of(after);
    if (shape[i] < 0) return InvalidArgument("before and after crop more than all of axis ", i);
    if (mode != Mode::kConstant && spread == 0 && shape[i] > 0) {
      return InvalidArgument("axis ", i, " is empty, so only mode=constant can pad it");
    }
  }
  return MovementOutputs(tensors, shape);
}

const Signature& Concat::signature() {
  static const Signature kSignature =
      WithNumberedSlots(MovementSignature("concat", "joins or stacks tensors",
                                          "CLConcatenateLayer, CLStackLayer", "Concat"),
                        /*inputs=*/true);
  return kSignature;
}

void Concat::Visit(AttributeVisitor& visitor) {
  visitor.Integer("axis", axis);
  visitor.Flag("stack", stack);
}

absl::StatusOr<TensorInfos> Concat::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& first = tensors.at("src0");
  const int rank = first.rank() + (stack ? 1 : 0);
  TESSERA_RETURN_IF_ERROR(CheckAxes("axis", {axis}, rank));
  TESSERA_RETURN_IF_ERROR(CheckSameTypes(tensors, "src0"));
  const int along = AxisIndex(axis, rank);
  TensorInfo like = first;
  like.quantization =
      tensors.contains("dst") ? tensors.at("dst").quantization : CoveringQuantization(tensors);
  int64_t total = 0;
  for (size_t i = 0; i + tensors.count("dst") < tensors.size(); ++i) {
    const std::string slot = StrCat("src", i);
    const TensorInfo* part = FindSlot(tensors, slot);
    if (part == nullptr) return InvalidArgument(slot, " is missing, but a later input is there");
    Dims expected = first.shape;
    if (!stack && part->rank() == rank) expected[along] = part->dim(along);
    TESSERA_RETURN_IF_ERROR(CheckShape(slot, *part, expected));
    TESSERA_RETURN_IF_ERROR(CheckScaleCount(slot, *part, 1));
    if (part->quantization != like.quantization)
      TESSERA_RETURN_IF_ERROR(CheckReals(tensors, {slot, "dst"}));
    total += stack ? 1 : part->dim(along);
  }
  Dims shape = first.shape;
  if (stack) shape.insert(shape.begin() + along, 0);
  shape[along] = total;
  return TensorInfos{{"dst", OutputLike(tensors, "dst", like, shape)}};
}

const Signature& Split::signature() {
  static const Signature kSignature = WithNumberedSlots(
      MovementSignature("split", "cuts or unstacks a tensor", "CLSplit, CLUnstack", "Split"),
      /*inputs=*/false);
  return kSignature;
}

void Split::Visit(AttributeVisitor& visitor) {
  visitor.Integer("axis", axis);
  visitor.List("sizes", sizes);
}

absl::StatusOr<TensorInfos> Split::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckAxes("axis", {axis}, src.rank()));
  TESSERA_RETURN_IF_ERROR(CheckList("sizes", sizes, sizes.size(), 0));
  const int along = AxisIndex(axis, src.rank());
  const int64_t parts = sizes.empty() ? src.dim(along) : std::ssize(sizes);
  TESSERA_RETURN_IF_ERROR(CheckRange("parts", parts, 1, kMaxParts));
  if (const int64_t total = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
      !sizes.empty() && total != src.dim(along)) {
    return InvalidArgument("sizes add up to ", total, ", but the axis has ", src.dim(along));
  }
  TensorInfos outputs;
  for (int i = 0; i < parts; ++i) {
    const std::string slot = StrCat("dst", i);
    TESSERA_RETURN_IF_ERROR(CheckLikeSrc(tensors, slot));
    Dims shape = src.shape;
    if (sizes.empty()) {
      shape.erase(shape.begin() + along);
    } else {
      shape[along] = sizes[i];
    }
    outputs[slot] = OutputLike(tensors, slot, src, shape);
  }
  return outputs;
}

const Signature& SpaceToDepth::signature() {
  static const Signature kSignature =
      MovementSignature("space_to_depth", "moves blocks of pixels into channels",
                        "CLSpaceToDepthLayer, CLReorgLayer", "SpaceToDepth", BothLayouts());
  return kSignature;
}

void SpaceToDepth::Visit(AttributeVisitor& visitor) { VisitDepthBlock(*this, visitor); }

absl::StatusOr<TensorInfos> SpaceToDepth::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckBlocks(tensors.at("src"), {block}));
  Dims shape = tensors.at("src").shape;
  for (const int i : {0, 1}) {
    int64_t& size = shape[FirstSpatialAxis(layout) + i];
    TESSERA_RETURN_IF_ERROR(CheckDivides(i == 0 ? "the height" : "the width", size, block));
    size /= block;
  }
  shape[ChannelAxis(layout, 4)] = SaturatingMultiply(shape[ChannelAxis(layout, 4)], block * block);
  return MovementOutputs(tensors, shape);
}

const Signature& DepthToSpace::signature() {
  static const Signature kSignature =
      MovementSignature("depth_to_space", "moves channels into blocks of pixels",
                        "CLDepthToSpaceLayer", "DepthToSpace", BothLayouts());
  return kSignature;
}

void DepthToSpace::Visit(AttributeVisitor& visitor) { VisitDepthBlock(*this, visitor); }

absl::StatusOr<TensorInfos> DepthToSpace::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckBlocks(tensors.at("src"), {block}));
  Dims shape = tensors.at("src").shape;
  TESSERA_RETURN_IF_ERROR(
      CheckDivides("the number of channels", shape[ChannelAxis(layout, 4)], block * block));
  shape[ChannelAxis(layout, 4)] /= block * block;
  for (const int i : {0, 1}) shape[FirstSpatialAxis(layout) + i] *= block;
  return MovementOutputs(tensors, shape);
}

const Signature& SpaceToBatch::signature() {
  static const Signature kSignature =
      MovementSignature("space_to_batch", "moves blocks of pixels into the batch",
                        "CLSpaceToBatchLayer", "", BothLayouts());
  return kSignature;
}

void SpaceToBatch::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integers("block", block.data(), 2);
  visitor.Integers("pad", pad.data(), 4);
}

absl::StatusOr<TensorInfos> SpaceToBatch::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(
      CheckBlocks(tensors.at("src"), {block[0], block[1]}, "pad", {pad.begin(), pad.end()}));
  Dims shape = tensors.at("src").shape;
  for (const int i : {0, 1}) {
    int64_t& size = shape[FirstSpatialAxis(layout) + i];
    size += pad[i] + pad[i + 2];
    TESSERA_RETURN_IF_ERROR(CheckCount("a padded dimension", size));
    TESSERA_RETURN_IF_ERROR(
        CheckDivides(i == 0 ? "the padded height" : "the padded width", size, block[i]));
    size /= block[i];
  }
  shape[0] = SaturatingMultiply(shape[0], block[0] * block[1]);
  return MovementOutputs(tensors, shape);
}

const Signature& BatchToSpace::signature() {
  static const Signature kSignature =
      MovementSignature("batch_to_space", "moves the batch into blocks of pixels",
                        "CLBatchToSpaceLayer", "", BothLayouts());
  return kSignature;
}

void BatchToSpace::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integers("block", block.data(), 2);
  visitor.Integers("crop", crop.data(), 4);
}

absl::StatusOr<TensorInfos> BatchToSpace::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(
      CheckBlocks(tensors.at("src"), {block[0], block[1]}, "crop", {crop.begin(), crop.end()}));
  Dims shape = tensors.at("src").shape;
  TESSERA_RETURN_IF_ERROR(CheckDivides("the batch", shape[0], block[0] * block[1]));
  shape[0] /= block[0] * block[1];
  for (const int i : {0, 1}) {
    int64_t& size = shape[FirstSpatialAxis(layout) + i];
    TESSERA_RETURN_IF_ERROR(CheckCount("an uncropped dimension", size * block[i]));
    size = size * block[i] - crop[i] - crop[i + 2];
    if (size < 0)
      return InvalidArgument("crop removes more than all of the ", i == 0 ? "height" : "width");
  }
  return MovementOutputs(tensors, shape);
}

const Signature& ChannelShuffle::signature() {
  static const Signature kSignature =
      MovementSignature("channel_shuffle", "interleaves groups of channels",
                        "CLChannelShuffleLayer", "", BothLayouts());
  return kSignature;
}

void ChannelShuffle::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integer("groups", groups);
}

absl::StatusOr<TensorInfos> ChannelShuffle::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 2));
  TESSERA_RETURN_IF_ERROR(CheckList("groups", {groups}, 1, 1));
  TESSERA_RETURN_IF_ERROR(
      CheckDivides("the number of channels", src.dim(ChannelAxis(layout, src.rank())), groups));
  return MovementOutputs(tensors, src.shape);
}

const Signature& Sequence::signature() {
  static const Signature kSignature = {.name = "fill",
                                       .summary = "a constant, or evenly spaced numbers",
                                       .slots = {{"dst", kOutput}},
                                       .dtypes = AllTypes(),
                                       .compute_library = "CLFill, CLRange",
                                       .onnx = "ConstantOfShape, Range"};
  return kSignature;
}

void Sequence::Visit(AttributeVisitor& visitor) {
  visitor.List("shape", shape);
  visitor.Number("value", value);
  visitor.Number("step", step);
}

absl::StatusOr<TensorInfos> Sequence::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckList("shape", shape, shape.size(), 0));
  const TensorInfo dst = DenseDst(tensors, DataType::kF32, shape);
  TESSERA_RETURN_IF_ERROR(CheckRepresentable("value", value, dst.dtype));
  if (IsInteger(dst.dtype))
    TESSERA_RETURN_IF_ERROR(CheckRepresentable("step", step, DataType::kS64));
  if ((dst.dtype == DataType::kBool || dst.dtype == DataType::kF64) && step != 0)
    return InvalidArgument(dst.dtype == DataType::kBool ? "bools take" : "f64 takes", " no step");
  return TensorInfos{{"dst", dst}};
}

const Signature& Triangular::signature() {
  static const Signature kSignature =
      MovementSignature("triangular", "keeps one side of each matrix's diagonal", "", "Trilu");
  return kSignature;
}

void Triangular::Visit(AttributeVisitor& visitor) {
  visitor.Flag("upper", upper);
  visitor.Integer("diagonal", diagonal);
}

absl::StatusOr<TensorInfos> Triangular::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckRank("src", tensors.at("src"), 2));
  return MovementOutputs(tensors, tensors.at("src").shape);
}

}  // namespace tessera

#include "core/tensor_info.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/math.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

// Leaves room to add a few sizes together in 64 bits.
constexpr int64_t kByteLimit = int64_t{1} << 60;

bool AnyNegative(const Dims& dims) {
  return std::any_of(dims.begin(), dims.end(), [](int64_t value) { return value < 0; });
}

absl::Status ValidateExtent(const TensorInfo& info) {
  if (info.rank() > kMaxRank) {
    return InvalidArgument("rank ", info.rank(), " is above the limit of ", kMaxRank);
  }
  const auto strides = [&] { return absl::StrJoin(info.strides, ","); };
  if (AnyNegative(info.shape)) {
    return InvalidArgument("shape ", FormatDims(info.shape), " has a negative dimension");
  }
  if (info.strides.size() != info.shape.size()) {
    return InvalidArgument("shape ", FormatDims(info.shape), " needs ", info.rank(),
                           " strides, not ", info.strides.size());
  }
  if (AnyNegative(info.strides)) {
    return InvalidArgument("strides ", strides(), " must not be negative");
  }
  if (info.offset < 0) return InvalidArgument("offset ", info.offset, " must not be negative");

  // An empty dimension counts as 1, so that no product of the others can overflow either.
  int64_t count = 1;
  int64_t last = info.offset;
  for (int axis = 0; axis < info.rank(); ++axis) {
    const int64_t size = std::max<int64_t>(info.dim(axis), 1);
    count = SaturatingMultiply(count, size);
    last = SaturatingAdd(last, SaturatingMultiply(size - 1, info.stride(axis)));
  }
  if (std::max(count, last) >= kByteLimit / SizeOf(info.dtype)) {
    return InvalidArgument("the size of shape ", FormatDims(info.shape), " with strides ",
                           strides(), " and offset ", info.offset,
                           " overflows; a tensor must be under 2^60 bytes");
  }
  return absl::OkStatus();
}

absl::Status ValidateQuantization(const Quantization& quantization, DataType dtype) {
  if (!IsInteger(dtype)) {
    if (quantization.scales.size() == 1 && quantization.scales[0] == 1 &&
        quantization.zero_point == 0)
      return absl::OkStatus();
    return InvalidArgument("a scale or zero point needs an integer type, not ", NameOf(dtype));
  }
  if (quantization.scales.empty()) return InvalidArgument("there must be at least one scale");
  for (const float scale : quantization.scales) {
    if (!std::isfinite(scale) || scale <= 0) {
      return InvalidArgument("scale ", FormatFloat(scale), " must be positive and finite");
    }
  }
  const int32_t zero_point = quantization.zero_point;
  if (zero_point < MinOf(dtype) || (SizeOf(dtype) < 4 && zero_point > MaxOf(dtype))) {
    return InvalidArgument("zero point ", zero_point, " is outside the range of ", NameOf(dtype));
  }
  return absl::OkStatus();
}

absl::Status ValidateStorage(const TensorInfo& info) {
  if (!IsPowerOfTwo(info.base_alignment) || info.base_alignment < SizeOf(info.dtype)) {
    return InvalidArgument("alignment ", info.base_alignment,
                           " must be a power of two and at least the element's size, ",
                           SizeOf(info.dtype));
  }
  if (info.storage == Storage::kBuffer) return absl::OkStatus();
  if (info.dtype != DataType::kF32 && info.dtype != DataType::kF16) {
    return InvalidArgument(NameOf(info.storage), " storage holds f32 or f16, not ",
                           NameOf(info.dtype));
  }
  if (IsImage2d(info.storage) && (info.rank() == 0 || !info.dense() || info.offset > 0)) {
    return InvalidArgument("image2d storage must be dense, with offset 0 and rank 1 or more, not ",
                           FormatDims(info.shape), " with strides ",
                           absl::StrJoin(info.strides, ","), " and offset ", info.offset);
  }
  return info.storage == Storage::kImage2dOverBuffer ? CheckWholePixels(info) : absl::OkStatus();
}

struct Run {
  int64_t size;
  int64_t stride;
};

// The longest evenly spaced runs that the axes merge into, innermost first.
std::vector<Run> MergeAxes(const TensorInfo& info) {
  std::vector<Run> runs;
  for (int axis = info.rank() - 1; axis >= 0; --axis) {
    if (info.dim(axis) == 1) continue;
    if (!runs.empty() && runs.back().size * runs.back().stride == info.stride(axis)) {
      runs.back().size *= info.dim(axis);
    } else {
      runs.push_back({info.dim(axis), info.stride(axis)});
    }
  }
  return runs;
}

}  // namespace

TensorInfo::TensorInfo(DataType dtype, Dims shape)
    : dtype(dtype), shape(std::move(shape)), strides(this->shape.size()) {
  int64_t step = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step = SaturatingMultiply(step, std::max<int64_t>(dim(axis), 1));
  }
}

int64_t TensorInfo::elements() const { return SaturatingProduct(shape); }

int64_t TensorInfo::span() const {
  if (elements() == 0) return 0;
  int64_t last = offset;
  for (int axis = 0; axis < rank(); ++axis) last += (dim(axis) - 1) * stride(axis);
  return last + 1;
}

bool TensorInfo::dense() const {
  if (elements() <= 1) return true;
  int64_t step = 1;
  for (int axis = rank() - 1; axis >= 0; step *= dim(axis--)) {
    if (dim(axis) != 1 && stride(axis) != step) return false;
  }
  return true;
}

bool TensorInfo::overlaps_itself() const {
  if (elements() == 0) return false;
  // Each axis must step past all that the axes with shorter strides reach.
  for (int axis = 0; axis < rank(); ++axis) {
    int64_t reach = 0;
    for (int other = 0; other < rank(); ++other) {
      if (other != axis && stride(other) <= stride(axis)) reach += (dim(other) - 1) * stride(other);
    }
    if (dim(axis) > 1 && stride(axis) <= reach) return true;
  }
  return false;
}

absl::Status TensorInfo::Validate() const {
  TESSERA_RETURN_IF_ERROR(ValidateExtent(*this));
  TESSERA_RETURN_IF_ERROR(ValidateQuantization(quantization, dtype));
  return ValidateStorage(*this);
}

absl::StatusOr<TensorInfo> TensorInfo::Slice(int axis, int64_t start, int64_t end,
                                             int64_t step) const {
  if (axis < -rank() || axis >= rank()) {
    return InvalidArgument("slice: shape ", FormatDims(shape), " has no axis ", axis);
  }
  if (axis < 0) axis += rank();
  if (start < 0 || start > end || end > dim(axis) || step < 1) {
    return InvalidArgument("slice: ", start, ":", end, ":", step,
                           " needs a positive step and 0 <= start <= end <= ", dim(axis));
  }
  TensorInfo view = *this;
  view.shape[axis] = start == end ? 0 : (end - start - 1) / step + 1;
  if (view.shape[axis] > 0) view.offset += start * stride(axis);
  if (view.shape[axis] > 1) view.strides[axis] *= step;
  return view;
}

absl::StatusOr<TensorInfo> TensorInfo::Permute(const std::vector<int>& axes) const {
  bool complete = axes.size() == shape.size();
  for (int axis = 0; axis < rank(); ++axis) {
    complete = complete && std::find(axes.begin(), axes.end(), axis) != axes.end();
  }
  if (!complete) {
    return InvalidArgument("permute: ", absl::StrJoin(axes, ","), " must name each axis of ",
                           FormatDims(shape), " once");
  }
  TensorInfo view = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    view.shape[axis] = dim(axes[axis]);
    view.strides[axis] = stride(axes[axis]);
  }
  return view;
}

absl::StatusOr<TensorInfo> TensorInfo::Reshape(const Dims& new_shape) const {
  if (AnyNegative(new_shape) || SaturatingProduct(new_shape) != elements()) {
    return InvalidArgument("reshape: ", FormatDims(new_shape), " does not hold the ", elements(),
                           " elements of ", FormatDims(shape));
  }
  TensorInfo view = *this;
  view.shape = new_shape;
  view.strides = TensorInfo(dtype, new_shape).strides;
  if (dense()) return view;

  // Each new axis must divide what is left of one run.
  const std::vector<Run> runs = MergeAxes(*this);
  auto next = runs.begin();
  Run left = *next++;
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    if (left.size == 1 && view.dim(axis) > 1) left = *next++;
    if (left.size % view.dim(axis) != 0) {
      return InvalidArgument("reshape: ", FormatDims(shape), " with strides ",
                             absl::StrJoin(strides, ","), " cannot become ", FormatDims(new_shape),
                             " without a copy");
    }
    view.strides[axis] = left.stride;
    left = {left.size / view.dim(axis), left.stride * view.dim(axis)};
  }
  return view;
}

absl::StatusOr<TensorInfo> TensorInfo::BroadcastTo(const Dims& new_shape) const {
  const absl::StatusOr<Dims> common = BroadcastShapes(shape, new_shape);
  if (AnyNegative(new_shape) || !common.ok() || *common != new_shape) {
    return InvalidArgument("shape ", FormatDims(shape), " does not broadcast to ",
                           FormatDims(new_shape));
  }
  TensorInfo view = *this;
  view.shape = new_shape;
  view.strides.assign(new_shape.size(), 0);
  for (int axis = -rank(); axis < 0; ++axis) {
    if (dim(axis) == view.dim(axis)) view.strides[view.rank() + axis] = stride(axis);
  }
  return view;
}

std::string FormatDims(const Dims& dims) {
  return dims.empty() ? "scalar" : absl::StrJoin(dims, "x");
}

absl::StatusOr<Dims> ParseDims(absl::string_view text) {
  Dims dims;
  if (text == "scalar") return dims;
  for (const absl::string_view part : absl::StrSplit(text, 'x')) {
    const absl::StatusOr<int64_t> size = ParseInt64(part);
    if (!size.ok() || *size < 0) {
      return InvalidArgument(Quote(text), " is not a shape such as 2x3x4: ",
                             size.ok() ? "a dimension is negative" : size.status().message());
    }
    dims.push_back(*size);
  }
  return dims;
}

absl::StatusOr<Dims> BroadcastShapes(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  auto size = result.rbegin();
  for (auto other = shorter.rbegin(); other != shorter.rend(); ++other, ++size) {
    if (*size == 1) *size = *other;
    if (*other != 1 && *other != *size) {
      return InvalidArgument("shapes ", FormatDims(a), " and ", FormatDims(b), " do not broadcast");
    }
  }
  return result;
}

absl::Status CheckWholePixels(const TensorInfo& info) {
  if (info.rank() == 0 || info.dim(-1) % kPixelLanes != 0 || info.stride(-1) != 1) {
    return InvalidArgument("an image's channels, its innermost dimension, must be adjacent and a ",
                           "multiple of 4, but the shape is ", FormatDims(info.shape),
                           " with strides ", absl::StrJoin(info.strides, ","));
  }
  bool aligned = info.offset % kPixelLanes == 0;
  for (int axis = 0; axis + 1 < info.rank(); ++axis) {
    aligned &= info.dim(axis) <= 1 || info.stride(axis) % kPixelLanes == 0;
  }
  if (aligned) return absl::OkStatus();
  return InvalidArgument(
      "an image's offset and pitch must be whole pixels of 4, but the offset is ", info.offset,
      " and the strides are ", absl::StrJoin(info.strides, ","));
}

absl::string_view NameOf(Storage storage) {
  if (storage == Storage::kBuffer) return "buffer";
  if (storage == Storage::kImage2dOverBuffer) return "image2d_buffer";
  return storage == Storage::kImage2d ? "image2d" : "image1d";
}

absl::string_view NameOf(Layout layout) {
  return layout == Layout::kChannelsLast ? "nhwc" : "nchw";
}

}  // namespace tessera

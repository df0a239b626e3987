#include "graph/ir/views.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#include "absl/strings/strip.h"
#include "core/math.h"
#include "core/ops/movement.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::graph {
namespace {

absl::StatusOr<TensorInfo> Permuted(const Permute& op, const TensorInfo& src) {
  std::vector<int> axes(src.rank());
  for (int i = 0; i < src.rank(); ++i)
    axes[i] = op.axes.empty() ? src.rank() - 1 - i : AxisIndex(op.axes[i], src.rank());
  return src.Permute(axes);
}

absl::StatusOr<TensorInfo> Sliced(const Slice& op, TensorInfo view) {
  int axis = 0;
  for (const auto& [start, count, step] : op.Ranges(view.shape)) {
    const int64_t end = count == 0 ? start : start + (count - 1) * step + 1;
    TESSERA_ASSIGN_OR_RETURN(view, view.Slice(axis++, start, end, count > 1 ? step : 1));
  }
  return view;
}

absl::StatusOr<TensorInfo> Part(const Split& op, const TensorInfo& src, absl::string_view slot,
                                const Dims& shape) {
  TESSERA_ASSIGN_OR_RETURN(const int64_t part, ParseInt64(absl::StripPrefix(slot, "dst")));
  const int axis = AxisIndex(op.axis, src.rank());
  if (op.sizes.empty()) {
    TESSERA_ASSIGN_OR_RETURN(const TensorInfo layer, src.Slice(axis, part, part + 1));
    return layer.Reshape(shape);
  }
  const int64_t start = std::accumulate(op.sizes.begin(), op.sizes.begin() + part, int64_t{0});
  return src.Slice(axis, start, start + op.sizes[part]);
}

absl::StatusOr<TensorInfo> TryView(const Operator& op, const TensorInfo& src,
                                   absl::string_view slot, const Dims& shape) {
  if (op.As<Relabel>() != nullptr) return src;
  if (op.As<Reshape>() != nullptr) return src.Reshape(shape);
  if (op.As<Repeat>() != nullptr) return src.BroadcastTo(shape);
  if (const auto* permute = op.As<Permute>()) return Permuted(*permute, src);
  if (const auto* slice = op.As<Slice>()) return Sliced(*slice, src);
  if (const auto* split = op.As<Split>()) return Part(*split, src, slot, shape);
  return Unimplemented(op.name(), " is never a view");
}

// Appends the elements under `axis` to `to`, and returns their end.
std::byte* CopyAxis(const TensorInfo& view, int axis, size_t size, const std::byte* from,
                    std::byte* to) {
  const int64_t count = view.dim(axis);
  const size_t step = view.stride(axis) * size;
  if (axis + 1 < view.rank()) {
    for (int64_t i = 0; i < count; ++i) to = CopyAxis(view, axis + 1, size, from + i * step, to);
    return to;
  }
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * size, from + i * step, size);
  return to + count * size;
}

}  // namespace

const Signature& Relabel::signature() {
  static const Signature kSignature = {
      .name = "relabel",
      .summary = "the same elements with another scale and zero point",
      .slots = {{"src"}, {"dst", Slot::Role::kOutput}},
      .dtypes = {DataType::kU8}};
  return kSignature;
}

absl::StatusOr<TensorInfos> Relabel::Outputs(const TensorInfos& tensors) const {
  TensorInfo dst(tensors.at("src").dtype, tensors.at("src").shape);
  if (tensors.contains("dst")) dst.quantization = tensors.at("dst").quantization;
  return TensorInfos{{"dst", dst}};
}

std::optional<TensorInfo> ViewOf(const Operator& op, const TensorInfo& src, absl::string_view slot,
                                 const TensorInfo& dst) {
  absl::StatusOr<TensorInfo> view = TryView(op, src, slot, dst.shape);
  if (!view.ok()) return std::nullopt;
  view->quantization = dst.quantization;
  return *view;
}

HostTensor CopyOfView(const HostTensor& data, const TensorInfo& view) {
  HostTensor copy(view.dtype, view.shape);
  if (copy.elements() == 0) return copy;
  const size_t size = SizeOf(view.dtype);
  const std::byte* first = data.bytes().data() + view.offset * size;
  if (view.dense()) {
    std::memcpy(copy.bytes().data(), first, copy.bytes().size());
  } else {
    CopyAxis(view, 0, size, first, copy.bytes().data());
  }
  return copy;
}

}  // namespace tessera::graph

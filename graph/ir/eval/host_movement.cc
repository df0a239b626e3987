#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "core/math.h"
#include "graph/ir/eval/host_arrays.h"
#include "graph/ir/eval/host_scalars.h"
#include "graph/ir/parallel_fill.h"
#include "graph/ir/views.h"

namespace tessera::graph::host {
namespace {

int64_t CountBefore(const Dims& shape, int axis) {
  return SaturatingProduct(std::span(shape).first(axis));
}

// Elements are copied as they are, so they must have dst's type.
bool HasTypeOfDst(const Arrays& arrays, const std::string& slot) {
  return arrays.inputs.at(slot).dtype() == arrays.dst.dtype;
}

}  // namespace

std::optional<HostTensor> ComputeArray(const Slice& op, const Arrays& arrays) {
  const HostTensor& src = arrays.inputs.at("src");
  TensorInfo view = src.info();
  int axis = 0;
  for (const auto& [start, count, step] : op.Ranges(src.shape())) {
    view.shape[axis] = count;
    if (count > 0) view.offset += start * view.stride(axis);
    if (count > 1) view.strides[axis] *= step;
    ++axis;
  }
  return CopyOfView(src, view);
}

std::optional<HostTensor> ComputeArray(const Repeat& op, const Arrays& arrays) {
  const HostTensor& src = arrays.inputs.at("src");
  TensorInfo view(src.dtype(), {});
  for (int axis = 0; axis < src.info().rank(); ++axis) {
    view.shape.insert(view.shape.end(), {op.repeats[axis], src.info().dim(axis)});
    view.strides.insert(view.strides.end(), {0, src.info().stride(axis)});
  }
  return CopyOfView(src, view, arrays.dst.shape);
}

std::optional<HostTensor> ComputeArray(const Concat& op, const Arrays& arrays) {
  const TensorInfo& dst = arrays.dst;
  std::vector<std::span<const std::byte>> parts;
  for (const std::string& slot : arrays.problem.inputs()) {
    if (arrays.problem.tensor(slot).quantization != dst.quantization || !HasTypeOfDst(arrays, slot))
      return std::nullopt;
    if (arrays.inputs.at(slot).elements() > 0) parts.push_back(arrays.inputs.at(slot).bytes());
  }
  const int64_t rows = CountBefore(dst.shape, AxisIndex(op.axis, dst.rank()));
  return ParallelFill(dst.dtype, dst.shape, rows, [&](std::byte* to, int64_t begin, int64_t end) {
    to += begin * (dst.span_bytes() / rows);
    for (int64_t row = begin; row < end; ++row) {
      for (const std::span<const std::byte> part : parts) {
        const int64_t size = std::ssize(part) / rows;
        to = std::copy_n(part.data() + row * size, size, to);
      }
    }
  });
}

std::optional<HostTensor> ComputeArray(const Gather& op, const Arrays& arrays) {
  const HostTensor& src = arrays.inputs.at("src");
  const HostTensor& indices = arrays.inputs.at("indices");
  const int axis = AxisIndex(op.axis, src.info().rank());
  const int64_t count = src.info().dim(axis);
  if (arrays.dst.elements() == 0) return HostTensor(src.dtype(), arrays.dst.shape);
  Dims positions(indices.elements());
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    int64_t& position = positions[i] = std::get<int64_t>(Load(indices, i));
    if (position < 0 && op.out_of_range != OutOfRange::kStrict) position += count;
    if (position < 0 || position >= count) return std::nullopt;
  }
  const int64_t size = src.info().stride(axis) * SizeOf(src.dtype());
  const std::byte* from = src.bytes().data();
  return ParallelFill(src.dtype(), arrays.dst.shape,
                      CountBefore(src.shape(), axis) * std::ssize(positions),
                      [&](std::byte* to, int64_t begin, int64_t end) {
                        for (int64_t i = begin; i < end; ++i) {
                          const int64_t row = i / std::ssize(positions) * count +
                                              positions[i % std::ssize(positions)];
                          std::memcpy(to + i * size, from + row * size, size);
                        }
                      });
}

std::optional<HostTensor> ComputeArray(const Triangular& op, const Arrays& arrays) {
  const HostTensor& src = arrays.inputs.at("src");
  const TensorInfo& info = src.info();
  HostTensor zero(info.dtype, {});
  zero.Set(0, arrays.dst.quantization.zero_point);
  const int64_t size = SizeOf(info.dtype);
  const int64_t columns = info.dim(-1);
  const int64_t diagonal = std::clamp(op.diagonal, -info.dim(-2), columns);
  const std::byte* blank = zero.bytes().data();
  const std::byte* from = src.bytes().data();
  return ParallelFill(
      info.dtype, info.shape, CountBefore(info.shape, info.rank() - 1),
      [&](std::byte* to, int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t first = row * columns * size;
          std::memcpy(to + first, from + first, columns * size);
          const int64_t edge =
              std::clamp<int64_t>(row % info.dim(-2) + diagonal + (op.upper ? 0 : 1), 0, columns);
          for (int64_t i = op.upper ? 0 : edge; i < (op.upper ? edge : columns); ++i)
            std::memcpy(to + first + i * size, blank, size);
        }
      });
}

}  // namespace tessera::graph::host

// Elementwise operators on the host, a block of elements at a time. Each operand's block is widened
// to f64 or s64, the function runs on those, and its results are narrowed to dst's type.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/float16.h"
#include "core/math.h"
#include "graph/ir/eval/host_arrays.h"
#include "graph/ir/eval/host_scalars.h"
#include "graph/ir/parallel_fill.h"
#include "graph/ir/views.h"

namespace tessera::graph::host {
namespace {

constexpr int64_t kBlock = 512;

// Only one of the arrays is in use.
struct Block {
  Scalar At(int64_t i) const { return is_real ? Scalar(reals[i]) : Scalar(integers[i]); }
  void Set(int64_t i, Scalar value) {
    is_real = std::holds_alternative<double>(value);
    if (is_real) {
      reals[i] = std::get<double>(value);
    } else {
      integers[i] = std::get<int64_t>(value);
    }
  }

  bool is_real;
  std::array<double, kBlock> reals;
  std::array<int64_t, kBlock> integers;
};

// Reads `count` elements that are `step` apart, which is 0 or 1.
template <typename Stored, typename Lane, typename Convert = std::identity>
void Widen(const std::byte* from, int64_t step, int64_t count, Lane* to, Convert convert = {}) {
  const auto at = [&](int64_t i) {
    Stored stored;
    std::memcpy(&stored, from + i * sizeof(stored), sizeof(stored));
    return static_cast<Lane>(convert(stored));
  };
  if (step == 0) return void(std::fill_n(to, count, at(0)));
  for (int64_t i = 0; i < count; ++i) to[i] = at(i);
}

void WidenRun(DataType type, const std::byte* from, int64_t step, int64_t count, Block& block,
              int64_t first) {
  using enum DataType;
  double* reals = &block.reals[first];
  int64_t* integers = &block.integers[first];
  switch (type) {
    case kBool:
    case kU8:
      return Widen<uint8_t>(from, step, count, integers);
    case kS8:
      return Widen<int8_t>(from, step, count, integers);
    case kU16:
      return Widen<uint16_t>(from, step, count, integers);
    case kS16:
      return Widen<int16_t>(from, step, count, integers);
    case kU32:
      return Widen<uint32_t>(from, step, count, integers);
    case kS32:
      return Widen<int32_t>(from, step, count, integers);
    case kU64:
    case kS64:
      return Widen<int64_t>(from, step, count, integers);
    case kF16:
      return Widen<uint16_t>(from, step, count, reals, &HalfToFloat);
    case kBF16:
      return Widen<uint16_t>(from, step, count, reals, &BFloat16ToFloat);
    case kF32:
      return Widen<float>(from, step, count, reals);
    case kF64:
      return Widen<double>(from, step, count, reals);
  }
}

// As Store does for one element.
template <typename Lane>
void Narrow(std::span<const Lane> lanes, DataType type, std::byte* to) {
  const auto write = [&](auto convert) {
    for (size_t i = 0; i < lanes.size(); ++i) {
      const auto stored = convert(lanes[i]);
      std::memcpy(to + i * sizeof(stored), &stored, sizeof(stored));
    }
  };
  using enum DataType;
  if (type == kF32) return write([](Lane x) { return static_cast<float>(x); });
  if (type == kF64) return write([](Lane x) { return static_cast<double>(x); });
  if (type == kF16) return write([](Lane x) { return RoundToHalf(static_cast<float>(x)); });
  if (type == kBF16) return write([](Lane x) { return RoundToBFloat16(static_cast<float>(x)); });
  if (type == kBool) return write([](Lane x) { return static_cast<uint8_t>(x != 0); });
  if constexpr (std::is_integral_v<Lane>) {
    if (SizeOf(type) == 1) return write([](Lane x) { return static_cast<uint8_t>(x); });
    if (SizeOf(type) == 2) return write([](Lane x) { return static_cast<uint16_t>(x); });
    if (SizeOf(type) == 4) return write([](Lane x) { return static_cast<uint32_t>(x); });
    write(std::identity());
  } else {
    HostTensor saturated(type, {std::ssize(lanes)});
    for (int64_t i = 0; i < std::ssize(lanes); ++i) Store(saturated, i, lanes[i]);
    std::ranges::copy(saturated.bytes(), to);
  }
}

// A dense tensor that is read as if it were broadcast to a shape.
class BroadcastReader {
 public:
  BroadcastReader(const HostTensor& tensor, const Dims& shape)
      : tensor_(tensor), axes_(MergedAxes(tensor.info().BroadcastTo(shape).value())) {}

  void Read(int64_t first, int64_t count, Block& block) const {
    block.is_real = IsFloat(tensor_.dtype());
    const int size = SizeOf(tensor_.dtype());
    const auto [length, step] = axes_.back();
    for (int64_t done = 0; done < count;) {
      const int64_t run = std::min(count - done, length - (first + done) % length);
      WidenRun(tensor_.dtype(), tensor_.bytes().data() + OffsetOf(axes_, first + done) * size, step,
               run, block, done);
      done += run;
    }
  }

 private:
  const HostTensor& tensor_;
  std::vector<StridedAxis> axes_;
};

// Leaves its `count` results in the first block, or returns false.
using BlockFunction = absl::FunctionRef<bool(Block* operands, int64_t count)>;

std::optional<HostTensor> MapBlocks(const TensorInfo& dst,
                                    const std::vector<const HostTensor*>& operands,
                                    BlockFunction function) {
  std::vector<BroadcastReader> readers;
  readers.reserve(operands.size());
  for (const HostTensor* operand : operands) readers.emplace_back(*operand, dst.shape);
  std::atomic<bool> failed = false;
  const auto fill = [&](std::byte* to, int64_t begin, int64_t end) {
    std::array<Block, 3> blocks;
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t count = std::min(kBlock, end - first);
      for (size_t i = 0; i < readers.size(); ++i) readers[i].Read(first, count, blocks[i]);
      if (!function(blocks.data(), count)) return failed.store(true);
      std::byte* run = to + first * SizeOf(dst.dtype);
      if (blocks[0].is_real) {
        Narrow<double>(std::span(blocks[0].reals).first(count), dst.dtype, run);
      } else {
        Narrow<int64_t>(std::span(blocks[0].integers).first(count), dst.dtype, run);
      }
    }
  };
  HostTensor result = ParallelFill(dst.dtype, dst.shape, dst.elements(), fill);
  return failed ? std::nullopt : std::optional(std::move(result));
}

// `element` computes a result from the blocks and a position in them.
template <typename Element>
std::optional<HostTensor> MapScalars(const TensorInfo& dst,
                                     const std::vector<const HostTensor*>& operands,
                                     const Element& element) {
  return MapBlocks(dst, operands, [&](Block* blocks, int64_t count) {
    Block results;
    for (int64_t i = 0; i < count; ++i) {
      const std::optional<Scalar> result = element(blocks, i);
      if (!result) return false;
      results.Set(i, *result);
    }
    for (int64_t i = 0; i < count; ++i) blocks[0].Set(i, results.At(i));
    return true;
  });
}

Scalar FlagOf(bool holds) { return static_cast<int64_t>(holds); }

// The scales of `slot`, in a shape that broadcasts to it.
HostTensor ScalesOf(const Arrays& arrays, absl::string_view slot, int64_t axis) {
  const TensorInfo& info = arrays.problem.tensor(slot);
  const std::vector<float>& scales = info.quantization.scales;
  Dims shape;
  if (info.quantization.per_channel()) {
    shape.assign(info.rank() - AxisIndex(axis, info.rank()), 1);
    shape.front() = std::ssize(scales);
  }
  HostTensor tensor(DataType::kF32, shape);
  std::ranges::copy(std::as_bytes(std::span(scales)), tensor.bytes().begin());
  return tensor;
}

void DequantizeBlock(Block& block, const Block& scales, int64_t count, int32_t zero_point) {
  for (int64_t i = 0; i < count; ++i) {
    const double x = block.is_real ? block.reals[i] : static_cast<double>(block.integers[i]);
    block.reals[i] = static_cast<float>(x - zero_point) * static_cast<float>(scales.reals[i]);
  }
  block.is_real = true;
}

}  // namespace

std::optional<HostTensor> ComputeArray(const Unary& op, const Arrays& arrays) {
  if (op.function == Unary::Function::kIdentity) return ComputeArray(TypeCast(), arrays);
  const HostTensor& src = arrays.inputs.at("src");
  const bool negates = src.dtype() == DataType::kBool && op.function == Unary::Function::kNot;
  return MapScalars(arrays.dst, {&src}, [&](const Block* x, int64_t i) {
    return negates ? FlagOf(x->integers[i] == 0) : Apply(op, x->At(i));
  });
}

std::optional<HostTensor> ComputeArray(const Binary& op, const Arrays& arrays) {
  const std::vector operands = {&arrays.inputs.at("a"), &arrays.inputs.at("b")};
  // Weights are scaled, so that has a loop of its own.
  if (op.function == Binary::Function::kMultiply && IsFloat(operands[0]->dtype()) &&
      IsFloat(operands[1]->dtype())) {
    return MapBlocks(arrays.dst, operands, [](Block* x, int64_t count) {
      for (int64_t i = 0; i < count; ++i) x[0].reals[i] *= x[1].reals[i];
      return true;
    });
  }
  return MapScalars(arrays.dst, operands, [&](const Block* x, int64_t i) {
    return Apply(op.function, x[0].At(i), x[1].At(i));
  });
}

std::optional<HostTensor> ComputeArray(const MatMul& op, const Arrays& arrays) {
  const TensorInfo& a = arrays.problem.tensor("a");
  const TensorInfo& b = arrays.problem.tensor("b");
  if (op.transpose_a || op.transpose_b || op.activation != Activation() || !IsFloat(a.dtype) ||
      a.rank() < 2 || b.rank() < 2 || a.dim(-1) != 1)
    return std::nullopt;
  return ComputeArray(Binary{Binary::Function::kMultiply}, arrays);
}

std::optional<HostTensor> ComputeArray(const Relation& op, const Arrays& arrays) {
  return MapScalars(arrays.dst, {&arrays.inputs.at("a"), &arrays.inputs.at("b")},
                    [&](const Block* x, int64_t i) {
                      return FlagOf(Holds(op.function, x[0].At(i), x[1].At(i)));
                    });
}

std::optional<HostTensor> ComputeArray(const Classify& op, const Arrays& arrays) {
  return MapScalars(arrays.dst, {&arrays.inputs.at("src")}, [&](const Block* block, int64_t i) {
    const double x = block->reals[i];
    const bool infinity = x > 0 ? op.positive_infinity : op.negative_infinity;
    return FlagOf(std::isnan(x) ? op.nan : std::isinf(x) && infinity);
  });
}

std::optional<HostTensor> ComputeArray(const Where& /*op*/, const Arrays& arrays) {
  return MapScalars(
      arrays.dst, {&arrays.inputs.at("condition"), &arrays.inputs.at("a"), &arrays.inputs.at("b")},
      [](const Block* x, int64_t i) { return x[x->integers[i] != 0 ? 1 : 2].At(i); });
}

std::optional<HostTensor> ComputeArray(const TypeCast& /*op*/, const Arrays& arrays) {
  return MapBlocks(arrays.dst, {&arrays.inputs.at("src")}, [](Block*, int64_t) { return true; });
}

std::optional<HostTensor> ComputeArray(const Dequantize& op, const Arrays& arrays) {
  const HostTensor scales = ScalesOf(arrays, "src", op.axis);
  const int32_t zero_point = arrays.problem.tensor("src").quantization.zero_point;
  return MapBlocks(arrays.dst, {&arrays.inputs.at("src"), &scales}, [&](Block* x, int64_t count) {
    DequantizeBlock(x[0], x[1], count, zero_point);
    return true;
  });
}

std::optional<HostTensor> ComputeArray(const Quantize& op, const Arrays& arrays) {
  const HostTensor from = ScalesOf(arrays, "src", op.axis);
  const HostTensor to = ScalesOf(arrays, "dst", op.axis);
  const int32_t zero_point = arrays.problem.tensor("src").quantization.zero_point;
  return MapBlocks(
      arrays.dst, {&arrays.inputs.at("src"), &from, &to}, [&](Block* x, int64_t count) {
        DequantizeBlock(x[0], x[1], count, zero_point);
        for (int64_t i = 0; i < count; ++i) {
          const double steps =
              std::nearbyint(static_cast<float>(x[0].reals[i]) / static_cast<float>(x[2].reals[i]));
          x[0].reals[i] = (std::isnan(steps) ? 0 : steps) + arrays.dst.quantization.zero_point;
        }
        return true;
      });
}

}  // namespace tessera::graph::host

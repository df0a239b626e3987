#include "conformance/inputs/distributions.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/math.h"

namespace tessera::conformance {
namespace {

// A larger tensor is pieced together from a pool of this many elements.
constexpr int64_t kPool = 1 << 16;
constexpr int64_t kPiece = 61;
constexpr double kMostSprinkled = 1 << 22;

int64_t OftenNearAnEnd(int64_t size, Random& random) {
  if (random.Next() % 3 != 0) return random.Between(0, size - 1);
  const int64_t inward = random.Between(0, std::min<int64_t>(size - 1, 1));
  return random.Next() % 3 == 0 ? inward : size - 1 - inward;
}

}  // namespace

double ToStored(const TensorInfo& info, double real) {
  return real / info.quantization.scales[0] + info.quantization.zero_point;
}

ElementDraw UniformReal(const TensorInfo& info, double low, double high) {
  low = ToStored(info, low);
  high = ToStored(info, high);
  if (IsInteger(info.dtype)) {
    low = std::clamp(low, static_cast<double>(MinOf(info.dtype)),
                     static_cast<double>(MaxOf(info.dtype)) - 2);
    high = std::clamp(high, low + 2, static_cast<double>(MaxOf(info.dtype)));
  }
  return [=](Random& random) { return random.Real(low, high); };
}

ElementDraw UniformInteger(int64_t low, int64_t high) {
  return [=](Random& random) { return static_cast<double>(random.Between(low, high)); };
}

ElementDraw OneOf(std::vector<double> values) {
  return [values = std::move(values)](Random& random) {
    return values[random.Next() % values.size()];
  };
}

Fill::Draw EachElement(ElementDraw value) {
  return [value = std::move(value)](HostTensor& tensor, Random& random) {
    const int64_t count = tensor.elements();
    const int64_t drawn = std::min(count, kPool);
    for (int64_t i = 0; i < drawn; ++i) tensor.Set(i, value(random));
    const int size = SizeOf(tensor.dtype());
    for (int64_t i = drawn; i < count; i += kPiece) {
      std::memcpy(&tensor.bytes()[i * size],
                  &tensor.bytes()[random.Between(0, kPool - kPiece) * size],
                  std::min(kPiece, count - i) * size);
    }
  };
}

Fill::Draw Ordinary(DataType type, int wide_bits) {
  if (SizeOf(type) < 8 || IsFloat(type))
    return [](HostTensor& tensor, Random& random) { FillRandom(tensor, random, 1); };
  const int64_t most = (int64_t{1} << wide_bits) - 1;
  return EachElement(UniformInteger(IsSigned(type) ? -most : 0, most));
}

ReductionSets ReductionSets::Along(const TensorInfo& info, const Dims& axes) {
  ReductionSets sets = {.axes = axes};
  for (const int64_t axis : axes) sets.length *= info.dim(static_cast<int>(axis));
  return sets;
}

Fill::Draw Sprinkled(Fill::Draw base, const ReductionSets& sets, double density,
                     ElementDraw value) {
  return [=, base = std::move(base), value = std::move(value)](HostTensor& tensor, Random& random) {
    base(tensor, random);
    const TensorInfo& info = tensor.info();
    const double share = std::min(density / static_cast<double>(sets.length), 1.0);
    const double wanted = std::min(share * static_cast<double>(info.elements()), kMostSprinkled);
    for (auto left = static_cast<int64_t>(wanted + random.Real(0, 1)); left > 0; --left) {
      int64_t index = 0;
      for (int axis = 0; axis < info.rank(); ++axis) {
        const int64_t size = info.dim(axis);
        index =
            index * size + (HasAxis(sets.axes, axis, info.rank()) ? OftenNearAnEnd(size, random)
                                                                  : random.Between(0, size - 1));
      }
      tensor.Set(index, value(random));
    }
  };
}

Fill OrdinaryFill(const Problem& problem) {
  Fill fill = {.name = "random data"};
  for (const std::string& slot : problem.inputs())
    fill.inputs[slot] = Ordinary(problem.tensor(slot).dtype);
  return fill;
}

void SetBetween(const Problem& problem, const std::string& slot, double low, double high,
                Fill& fill) {
  if (const TensorInfo* info = problem.Find(slot))
    fill.inputs[slot] = EachElement(UniformReal(*info, low, high));
}

Fill StressFill(Fill fill, std::string name, const std::string& slot, Fill::Draw draw,
                bool extreme) {
  fill.name = std::move(name);
  fill.inputs[slot] = std::move(draw);
  fill.extreme = extreme;
  fill.varied = false;
  return fill;
}

}  // namespace tessera::conformance

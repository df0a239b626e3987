#include <algorithm>
#include <numeric>
#include <vector>

#include "conformance/inputs/distributions.h"
#include "conformance/inputs/tracked_fills.h"
#include "core/math.h"
#include "core/ops/catalogue.h"

namespace tessera::conformance {
namespace {

// The positions that the elements of `indices` can name.
struct IndexSpace {
  Dims limits;  // Of the coordinates of one place, which are neighbours in `indices`.
  bool from_end = true;
  // Unless 0, runs of this many places, each `step` after the last, hold no place twice.
  int64_t distinct = 0;
  int64_t step = 1;
};

template <typename... Ops>
bool IsStrict(const OperatorFamily<Ops...>& /*family*/, const Operator& op) {
  return ((op.As<Ops>() != nullptr && op.As<Ops>()->out_of_range == OutOfRange::kStrict) || ...);
}

IndexSpace IndexSpaceOf(const Problem& problem) {
  const Operator& op = problem.op();
  const TensorInfo& src = problem.tensor("src");
  const TensorInfo& indices = problem.tensor("indices");
  const auto along = [&](int64_t axis) { return Dims{src.dim(static_cast<int>(axis))}; };
  const auto tuple = [&](int64_t first) {
    return Dims(src.shape.begin() + first, src.shape.begin() + first + indices.dim(-1));
  };
  if (const auto* gather = op.As<Gather>()) return {along(gather->axis)};
  if (const auto* gather = op.As<GatherElements>()) return {along(gather->axis)};
  if (const auto* gather = op.As<GatherNd>()) return {tuple(gather->batch_axes)};
  if (const auto* scatter = op.As<ScatterElements>()) {
    const auto axis = static_cast<int>(scatter->axis);
    return {.limits = along(axis),
            .distinct = scatter->unique ? indices.dim(axis) : 0,
            .step = TensorInfo(indices.dtype, indices.shape).stride(axis)};
  }
  if (const auto* scatter = op.As<ScatterNd>())
    return {.limits = tuple(0),
            .distinct = scatter->unique ? indices.elements() / indices.dim(-1) : 0};
  return {.limits = {problem.tensor(kOutput).elements()},
          .from_end = false,
          .distinct = indices.elements()};
}

// From among `choices` places, or all of them if that is 0.
Fill::Draw Indices(const IndexSpace& places, int64_t choices = 0) {
  return [=](HostTensor& tensor, Random& random) {
    const int64_t total = std::max<int64_t>(SaturatingProduct(places.limits), 1);
    // Steps of this size visit every place before they return to one.
    int64_t leap = random.Between(1, std::min(total, kDimensionLimit));
    while (std::gcd(leap, total) != 1) ++leap;
    const uint64_t salt = random.Next();
    const int64_t width = std::ssize(places.limits);
    for (int64_t i = 0, count = tensor.elements() / width; i < count; ++i) {
      int64_t turn = random.Between(0, (choices > 0 ? std::min(choices, total) : total) - 1);
      int64_t run = 0;
      if (places.distinct > 0) {
        turn = i / places.step % places.distinct;
        run = i - turn * places.step;
      }
      int64_t place = (Random(salt + run).Between(0, total - 1) + turn * leap) % total;
      for (int64_t k = width; k-- > 0;) {
        const int64_t limit = std::max<int64_t>(places.limits[k], 1);
        const int64_t coordinate =
            place % limit - (places.from_end && random.Next() % 3 == 0 ? limit : 0);
        tensor.Set(i * width + k, static_cast<double>(turn < total ? coordinate : limit));
        place /= limit;
      }
    }
  };
}

// Mostly just past the end of its own axis. Some of the others are in range if a kernel looks only
// at their low words.
void SetOutside(const IndexSpace& places, int64_t i, HostTensor& tensor, Random& random) {
  const auto size = static_cast<double>(places.limits[i % std::ssize(places.limits)]);
  const double far[] = {2 * size + 7, 0x1p31 - 1, -0x1p31, 0x1p32, 1 - 0x1p32, 0x1p53, -0x1p53};
  const double choices[] = {size,
                            size,
                            size,
                            places.from_end ? -size - 1 : -1,
                            far[random.Next() % std::size(far)],
                            far[random.Next() % std::size(far)]};
  tensor.Set(i, choices[random.Next() % std::size(choices)]);
}

// Spoils one coordinate of this share of the places. With a share of 0 it spoils exactly one index,
// so that no other lane or work-item can report the error in its place.
Fill::Draw SomeOutside(const IndexSpace& places, double share) {
  return [=, inside = Indices(places)](HostTensor& tensor, Random& random) {
    inside(tensor, random);
    const int64_t count = tensor.elements();
    const double spoiled =
        share * static_cast<double>(count) / static_cast<double>(places.limits.size());
    for (auto left = static_cast<int64_t>(spoiled); count > 0 && left >= 0; --left)
      SetOutside(places, random.Between(0, count - 1), tensor, random);
  };
}

Fill::Draw SpecialValues(DataType type) {
  if (!IsFloat(type)) return Ordinary(type, 53);
  const auto any_bits = [](HostTensor& tensor, Random& random) {
    for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(random.Next());
  };
  return Sprinkled(any_bits, {}, 0.3,
                   OneOf({0.0, -0.0, kInfinity, -kInfinity, kNan, 0x1p-24, -0x1p-130}));
}

template <typename... Ops>
bool IsIn(const OperatorFamily<Ops...>& /*family*/, const Operator& op) {
  return IsAnyOf<Ops...>(op);
}

Update UpdateOf(const Operator& op) {
  if (const auto* scatter = op.As<ScatterElements>()) return scatter->update;
  const auto* scatter = op.As<ScatterNd>();
  return scatter == nullptr ? Update::kReplace : scatter->update;
}

}  // namespace

std::vector<Fill> MovementFills(const Problem& problem) {
  const Operator& op = problem.op();
  const bool indexed = IsIn(families::kIndexing, op) || op.As<MaxUnpool>() != nullptr;
  if (!indexed && !IsIn(families::kMovement, op)) return {};
  // Padding is meant to be uniform, and poison shows whether it was written.
  Fill ordinary = OrdinaryFill(problem);
  ordinary.varied = false;
  Fill special = {.name = "special values", .extreme = true};
  for (const auto& [slot, draw] : ordinary.inputs) {
    const DataType type = problem.tensor(slot).dtype;
    if (UpdateOf(op) == Update::kReplace) {
      special.inputs[slot] = SpecialValues(type);
    } else {
      special.inputs[slot] =
          Sprinkled(draw, {}, IsFloat(type) ? 0.1 : 0, OneOf({kInfinity, -kInfinity, kNan}));
    }
  }
  if (!indexed) return {special, ordinary};
  IndexSpace places = IndexSpaceOf(problem);
  if (IsStrict(families::kIndexing, op)) places.from_end = false;
  special.inputs["indices"] = ordinary.inputs["indices"] = Indices(places);
  return {StressFill(ordinary, "indices out of range", "indices", SomeOutside(places, 0.4)),
          StressFill(ordinary, "indices out of range", "indices", SomeOutside(places, 0)),
          StressFill(ordinary, "crowded indices", "indices", Indices(places, 3), /*extreme=*/true),
          special, ordinary};
}

}  // namespace tessera::conformance

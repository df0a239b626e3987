#include "conformance/generate/size_goals.h"

#include <algorithm>
#include <bit>

#include "conformance/check/variant_tile.h"
#include "conformance/generate/variants.h"
#include "conformance/inputs/formula.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

constexpr int64_t kLongestVector = 16;

bool IsOuter(absl::string_view name, const Problem& problem) {
  if (name == "n") return problem.Find("src") != nullptr;
  if (name == "batch") return problem.Find("a") != nullptr || problem.Find("query") != nullptr;
  return name == "d" || name == "groups" || name.ends_with("heads") ||
         (name.size() == 2 && name[0] == 'k');
}

template <typename Visit>
void ForEachGoal(std::span<const Extent> extents, const Visit& visit) {
  enum Kind : uint64_t { kSize, kEdge, kTiles, kOrder, kLevels, kRemainder, kStrip };
  constexpr int64_t kMostTiles = 10;
  const double of_pair = 1.0 / static_cast<double>(extents.size());
  const double of_tiled_pair =
      1.5 / static_cast<double>(1 + std::ranges::count_if(extents, &Extent::side));
  const auto level = [](const Extent& e) { return (e.value > 1) + (e.value > e.side + 2); };
  for (uint64_t i = 0; i < extents.size(); ++i) {
    const auto& [name, value, side] = extents[i];
    const auto goal = [&](Kind kind, uint64_t other, int64_t which, double worth) {
      visit(static_cast<uint64_t>(which) << 24 | i << 16 | other << 8 | kind, worth);
    };
    const int64_t size = std::abs(value);
    // Long ones pass blocks that no parameter names. Each takes a case's elements, so few are
    // asked.
    const int64_t bits = std::bit_width<uint64_t>(size - 1);
    goal(kSize, value < 0, size <= 8 ? size : 8 + (bits > 7 ? 8 + (bits > 10) : bits), 1);
    for (uint64_t j = 0; j < i; ++j) {
      goal(kOrder, j, (value > extents[j].value) + (value >= extents[j].value), of_pair);
      goal(kLevels, j, 3 * level(extents[i]) + level(extents[j]), of_pair);
    }
    if (side == 0) continue;
    goal(kTiles, 0, std::min(CeilDiv(value, side), kMostTiles), side > kLongestVector ? 1 : 0.3);
    for (const int past : {-1, 0, 1})
      goal(kEdge, past + 1, std::min(std::countr_zero<uint64_t>(value - past), 8), 0.2);
    for (uint64_t j = 0; j < extents.size(); ++j) {
      if (extents[j].side == 0 || extents[j].value <= extents[j].side) continue;
      goal(kRemainder, j, value % kLongestVector, of_tiled_pair);
      goal(kStrip, j, value % side / kLongestVector, of_tiled_pair);
    }
  }
}

}  // namespace

std::vector<Extent> ExtentsOf(const Numbers& numbers, const Dims& values, const Problem& problem,
                              const Variant& variant) {
  const auto get = [&](const char* key) { return ParameterOf(variant, key); };
  const int64_t side = std::max({kLongestVector / 2, get("width"), get("tile"), get("keys")});
  std::vector<Extent> extents;
  for (size_t i = 0; i < numbers.size_count(); ++i) {
    const std::string& name = numbers.all()[i].name;
    if (i >= numbers.dimension_count()) {
      extents.push_back({name, values[i]});
    } else if (IsOuter(name, problem)) {
      extents.push_back({name, std::min(values[i], kLongestVector)});
    } else {
      extents.push_back({name, values[i], side});
    }
  }
  const TensorInfo& dst = problem.tensor(problem.outputs().front());
  // Windows and strides put the output's edges elsewhere than the input's.
  for (int axis = 1; numbers.size_count() > numbers.dimension_count() && axis <= 2; ++axis)
    extents.push_back({"", axis <= dst.rank() ? dst.dim(-axis) : 1, side});
  const Formula formula = FormulaOf(problem);
  if (formula.kind != Formula::Kind::kProducts) {
    extents.push_back({"", dst.elements(), side});
    return extents;
  }
  const VariantTile tile = VariantTile::Of(variant);
  const int64_t columns =
      formula.column_axis < 0 ? 1 : problem.tensor(formula.rhs).dim(formula.column_axis);
  int64_t rows = dst.elements() / std::max<int64_t>(columns, 1);
  if (problem.Find("a") != nullptr && dst.rank() > 1) rows = dst.dim(-2);
  extents.insert(extents.end(),
                 {{"N", columns, tile.n}, {"K", formula.terms, tile.k}, {"M", rows, tile.m}});
  return extents;
}

int64_t ElementBudgetFor(const Variant& variant) {
  constexpr int64_t kFewElements = 8000;
  const VariantTile tile = VariantTile::Of(variant);
  const auto get = [&](const char* key) { return ParameterOf(variant, key); };
  return std::max({kFewElements, 3 * (tile.m * tile.n + (tile.m + tile.n) * tile.k),
                   8 * get("lanes") * get("width"), 6 * get("tile") * get("tile"),
                   256 * (4 * get("warps") + get("keys") - 5)});
}

double SizeGoals::GainOf(std::span<const Extent> extents) const {
  double gain = 0;
  ForEachGoal(extents, [&](uint64_t goal, double worth) {
    const auto found = left_.find(goal);
    gain += found == left_.end() ? worth : worth * found->second;
  });
  return gain;
}

void SizeGoals::Discount(std::span<const Extent> extents, double factor) {
  ForEachGoal(extents,
              [&](uint64_t goal, double) { left_.try_emplace(goal, 1).first->second *= factor; });
}

}  // namespace tessera::conformance

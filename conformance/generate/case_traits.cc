#include "conformance/generate/case_traits.h"

#include <algorithm>
#include <utility>

#include "conformance/check/variant_tile.h"
#include "conformance/inputs/formula.h"

namespace tessera::conformance {

int64_t ParameterOf(const Variant& variant, const char* key) {
  const auto found = variant.parameters.find(key);
  return found == variant.parameters.end() ? 1 : found->second;
}

bool IsProduct(const Problem& problem) {
  return FormulaOf(problem).kind == Formula::Kind::kProducts;
}

bool IsEmpty(const Problem& problem) {
  return std::ranges::any_of(problem.tensors(),
                             [](const auto& entry) { return entry.second.elements() == 0; });
}

int CountOnes(const Problem& problem) {
  int ones = 0;
  for (const auto& [slot, info] : problem.tensors())
    ones += static_cast<int>(std::ranges::count(info.shape, 1));
  return ones;
}

const Case& BestToResize(const Batch& batch) {
  return *std::ranges::min_element(
      batch, {}, [](const Case& c) { return std::pair(IsEmpty(c.problem), CountOnes(c.problem)); });
}

int64_t ElementBudgetFor(const Variant& variant) {
  constexpr int64_t kFewElements = 5000;
  const VariantTile tile = VariantTile::Of(variant);
  const int64_t row = ParameterOf(variant, "lanes") * ParameterOf(variant, "width");
  const int64_t square = ParameterOf(variant, "tile") * ParameterOf(variant, "tile");
  const int64_t heads =
      256 * (4 * ParameterOf(variant, "warps") + ParameterOf(variant, "keys") - 5);
  return std::max({kFewElements, 3 * (tile.m * tile.n + (tile.m + tile.n) * tile.k), 8 * row,
                   6 * square, heads});
}

}  // namespace tessera::conformance

#include "conformance/generate/tiling.h"

#include <algorithm>
#include <string>

#include "conformance/check/variant_tile.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/variants.h"
#include "conformance/inputs/formula.h"

namespace tessera::conformance {
namespace {

constexpr int64_t kLongestVector = 16;

bool IsOuter(absl::string_view name, const Problem& problem) {
  if (name == "n") return problem.Find("src") != nullptr;
  if (name == "batch") return problem.Find("a") != nullptr || problem.Find("query") != nullptr;
  return name == "d" || name == "groups" || name.ends_with("heads") ||
         (name.size() == 2 && name[0] == 'k');
}

}  // namespace

Role RoleOf(absl::string_view name, const Problem& problem, const Problem& longer) {
  if (IsOuter(name, problem)) return Role::kOuter;
  if (!IsProduct(problem)) return Role::kOther;
  const auto grows = [&](const std::string& slot) {
    return longer.tensor(slot).elements() > problem.tensor(slot).elements();
  };
  const Formula formula = FormulaOf(problem);
  if (!grows(kOutput)) return Role::kDepth;
  if (!grows(formula.rhs)) return Role::kRows;
  return grows(formula.lhs) ? Role::kBatch : Role::kColumns;
}

int64_t RowsOf(const Problem& product) {
  const Formula formula = FormulaOf(product);
  const int64_t columns =
      formula.column_axis < 0 ? 1 : product.tensor(formula.rhs).dim(formula.column_axis);
  return std::max<int64_t>(product.tensor(kOutput).elements() / columns, 1);
}

int64_t TileSide(const Variant& variant, Role role) {
  const VariantTile tile = VariantTile::Of(variant);
  if (role == Role::kRows) return tile.m;
  if (role == Role::kColumns) return tile.n;
  if (role == Role::kDepth) return tile.k;
  if (role == Role::kBatch) return std::min(tile.n, kLongestVector);
  const auto get = [&](const char* key) { return ParameterOf(variant, key); };
  return std::max({kLongestVector / 2, get("width"), get("tile"), get("keys")});
}

Dims EdgesOf(const Variant& variant, Role role) {
  constexpr int64_t kWarpRows = 16;
  const VariantTile tile = VariantTile::Of(variant);
  const auto get = [&](const char* key) { return ParameterOf(variant, key); };
  if (role == Role::kOther) {
    return {get("lanes") * get("width"),
            get("tile"),
            get("warps") * kWarpRows,
            get("keys"),
            get("keys") * (2 * get("stages") + 1),
            get("keys") * get("stages"),
            64};
  }
  if (role == Role::kRows) return {tile.group_m, tile.m, (tile.band + 1) * tile.m};
  // A depthwise kernel's columns run across its batch of groups.
  if (role == Role::kColumns || (role == Role::kBatch && tile.n <= kLongestVector))
    return {tile.group_n, tile.n, 32};
  if (role != Role::kDepth) return {};
  // The depth ends in each step that fills the pipeline, and it wraps in each slice.
  Dims edges = {tile.k, kLongSum, (2 * tile.stages + 1) * tile.k * tile.split, tile.split * tile.k};
  for (int64_t stage = 2; stage <= tile.stages + 1; ++stage) edges.push_back(stage * tile.k);
  return edges;
}

int64_t ElementBudgetFor(const Variant& variant) {
  constexpr int64_t kFewElements = 8000;
  const VariantTile tile = VariantTile::Of(variant);
  const auto get = [&](const char* key) { return ParameterOf(variant, key); };
  return std::max({kFewElements, 3 * (tile.m * tile.n + (tile.m + tile.n) * tile.k),
                   8 * get("lanes") * get("width"), 6 * get("tile") * get("tile"),
                   256 * (4 * get("warps") + get("keys") - 5)});
}

}  // namespace tessera::conformance

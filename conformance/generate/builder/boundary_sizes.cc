#include "conformance/generate/builder/boundary_sizes.h"

#include <algorithm>

#include "core/math.h"

namespace tessera::conformance {
namespace {

constexpr int kLongestVector = 16;  // In bytes, and in elements.

// `side` is -1, 0 or 1.
int64_t Near(const ExtentSequence& extents, int64_t value, int side) {
  return side < 0 ? extents.Below(value) : extents.AtLeast(value + side);
}

}  // namespace

ExtentSequence ExtentSequence::Of(AlignmentClass alignment, int64_t whole, int element_bytes) {
  if (alignment == AlignmentClass::kWhole)
    return {.first = std::max<int64_t>(whole, 2), .step = whole};
  if (alignment != AlignmentClass::kPartial) return {.first = 3, .step = 2};
  const int64_t vector = element_bytes == 1 ? 4 : 2;
  return {.first = vector, .step = 2 * vector};
}

int64_t ExtentSequence::AtLeast(int64_t value) const {
  return first + RoundUp(std::max<int64_t>(value - first, 0), step);
}

int64_t ExtentSequence::Below(int64_t value) const {
  return std::max(AtLeast(value) - step, first);
}

SizeRules SizeRules::Of(const VariantTile& tile, AlignmentClass alignment, int element_bytes) {
  const auto extents = [&](int64_t side, int64_t vector) {
    return ExtentSequence::Of(alignment, side <= kLongestVector ? side : vector, element_bytes);
  };
  return {.tile = tile,
          .m = extents(tile.m, kLongestVector),
          .n = extents(tile.n, kLongestVector),
          .k = extents(tile.k, kLongestVector / element_bytes)};
}

std::vector<GemmSize> SizesOf(const SizeRules& rules) {
  const auto& [tile, ms, ns, ks] = rules;
  std::vector<GemmSize> sizes;
  const auto add = [&](int64_t m, int64_t n, int64_t k, int64_t batch = 1) {
    const GemmSize size = {batch, rules.m.AtLeast(m), rules.n.AtLeast(n), rules.k.AtLeast(k)};
    if (std::ranges::find(sizes, size) == sizes.end()) sizes.push_back(size);
  };
  // A Latin square: each pair of dimensions meets in all nine ways.
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      add(Near(ms, tile.m, i - 1), Near(ns, tile.n, j - 1), Near(ks, tile.k, (i + j) % 3 - 1));
    }
  }
  add(2 * tile.group_m + 1, tile.group_n + 3, tile.k + 1);
  add(tile.group_m + 3, 2 * tile.group_n + 1, 2 * tile.k, /*batch=*/2);
  add(37, 53, 131, /*batch=*/3);

  const int64_t few_rows = std::min<int64_t>(tile.m + 1, 33);
  const int64_t few_columns = std::min<int64_t>(tile.n + 1, 35);
  // The pipeline wraps twice, in each of a few slices of k.
  add(few_rows, few_columns, (2 * tile.stages + 1) * tile.k * std::min<int64_t>(tile.split, 3) + 1);
  // Every slice has work, the last one less.
  if (tile.split > 1) add(few_rows, few_columns, ks.Below(tile.split * tile.k));
  // More rows of tiles than one band of them.
  if (tile.band > 1) add((tile.band + 1) * tile.m + 1, tile.n + 1, 1);
  return sizes;
}

GemmSize SizeWithOnes(const SizeRules& rules, int turn) {
  const int64_t m = rules.m.Above(rules.tile.m);
  const int64_t n = rules.n.Above(rules.tile.n);
  const int64_t k = rules.k.Above(2 * rules.tile.k);
  const GemmSize sizes[] = {{1, 1, n, k}, {1, m, 1, k}, {1, m, n, 1}, {1, 1, 1, 1}};
  return sizes[turn % std::ssize(sizes)];
}

GemmSize SizeForManyTiles(const SizeRules& rules, int compute_units) {
  const VariantTile& tile = rules.tile;
  return {.m = rules.m.Above(compute_units * tile.m),
          .n = rules.n.Above(tile.n),
          .k = rules.k.Above(tile.stages * tile.k)};
}

}  // namespace tessera::conformance

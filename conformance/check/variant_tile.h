// The tile of a matrix product that a variant computes at a time, read from its parameters. Bugs
// gather at a tile's edges, so sizes and samples are chosen around them.

#ifndef TESSERA_CONFORMANCE_CHECK_VARIANT_TILE_H_
#define TESSERA_CONFORMANCE_CHECK_VARIANT_TILE_H_

#include <array>
#include <cstdint>

#include "core/ops/variant.h"

namespace tessera::conformance {

struct VariantTile {
  static VariantTile Of(const Variant& variant);

  // An output has a tile's edge at every multiple of these.
  std::array<int64_t, 4> edges() const { return {m, n, group_m, group_n}; }

  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  // The extent of a work-group or a row of packed blocks, where that is several tiles.
  int64_t group_m = 1;
  int64_t group_n = 1;
  int64_t height = 1;  // Rows of m pixels each, in direct convolution.
  int64_t stages = 1;  // Tiles along k that are in flight at once.
  int64_t band = 1;    // Rows of tiles that are walked together.
  int64_t split = 1;   // Parts of k that are summed apart.
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_VARIANT_TILE_H_

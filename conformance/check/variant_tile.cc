#include "conformance/check/variant_tile.h"

#include <algorithm>

namespace tessera::conformance {

VariantTile VariantTile::Of(const Variant& variant) {
  constexpr int kUsualBand = 8;
  const auto get = [&](const char* key, int64_t fallback = 1) -> int64_t {
    const auto found = variant.parameters.find(key);
    return found == variant.parameters.end() ? fallback : std::max(found->second, 1);
  };
  // Elsewhere h0 counts packed blocks of columns.
  const bool direct = variant.family == "direct" || variant.family == "planar";
  return {.m = get("m", get("m0")),
          .n = get("n", get("n0")),
          .k = get("k", get("k0") * get("lanes")),
          .group_m = get("m", get("m0") * std::max(get("v0"), get("local_m"))),
          .group_n = get("n", get("n0") * std::max(direct ? 1 : get("h0"), get("local_n"))),
          .height = direct ? get("h0") : 1,
          .stages = get("stages"),
          .band = variant.parameters.contains("m") ? get("band", kUsualBand) : 1,
          .split = get("split")};
}

}  // namespace tessera::conformance

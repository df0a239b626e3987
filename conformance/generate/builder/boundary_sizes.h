// Boundary-value sizes for a tiled matrix product: m, n and k just below, at and above the tile.
//
// A kernel is specialised to how its rows are aligned, and to which powers of two divide its
// extents. Sizes of one AlignmentClass agree in both, so they all run one program.

#ifndef TESSERA_CONFORMANCE_GENERATE_BUILDER_BOUNDARY_SIZES_H_
#define TESSERA_CONFORMANCE_GENERATE_BUILDER_BOUNDARY_SIZES_H_

#include <cstdint>
#include <vector>

#include "conformance/check/variant_tile.h"

namespace tessera::conformance {

enum class AlignmentClass {
  kWhole,      // Rows aligned to 16 bytes, and extents of whole vectors.
  kRagged,     // The same rows, and odd extents.
  kUnaligned,  // An odd offset and row pitch, and odd extents.
  kPartial,    // Dense, with extents that only short vectors divide.
};

inline constexpr AlignmentClass kAlignmentClasses[] = {
    AlignmentClass::kWhole, AlignmentClass::kRagged, AlignmentClass::kUnaligned,
    AlignmentClass::kPartial};

// The values that an extent may take within an alignment class: first + i * step.
struct ExtentSequence {
  // `whole` is the step of Fit::kWhole, and `element_bytes` the size of an operand's element.
  static ExtentSequence Of(AlignmentClass alignment, int64_t whole, int element_bytes);

  int64_t AtLeast(int64_t value) const;
  int64_t Above(int64_t value) const { return AtLeast(value + 1); }
  // Returns `first` if no value is below.
  int64_t Below(int64_t value) const;

  int64_t first = 1;
  int64_t step = 1;
};

struct GemmSize {
  int64_t batch = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;

  friend bool operator==(const GemmSize&, const GemmSize&) = default;
};

// A variant's tile, and the values that each dimension may take.
struct SizeRules {
  static SizeRules Of(const VariantTile& tile, AlignmentClass alignment, int element_bytes);

  VariantTile tile;
  ExtentSequence m;
  ExtentSequence n;
  ExtentSequence k;
};

// Below, at and above the tile in each dimension, several tiles, and primes where the rules allow.
std::vector<GemmSize> SizesOf(const SizeRules& rules);

// A size in which m, n, k or all three are 1, as `turn` selects. Each needs a program of its own.
GemmSize SizeWithOnes(const SizeRules& rules, int turn);

// A size with over twice as many tiles as compute units, so that each work-group of a persistent
// kernel takes several.
GemmSize SizeForManyTiles(const SizeRules& rules, int compute_units);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BUILDER_BOUNDARY_SIZES_H_

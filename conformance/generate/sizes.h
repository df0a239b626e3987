// The sizes on which a variant is run.
//
// A kernel is specialised to how its rows are aligned and to which powers of two divide its
// extents. A Fit holds both still, so that many sizes share one program.

#ifndef TESSERA_CONFORMANCE_GENERATE_SIZES_H_
#define TESSERA_CONFORMANCE_GENERATE_SIZES_H_

#include <cstdint>
#include <vector>

#include "conformance/check/tile.h"

namespace tessera::conformance {

enum class Fit {
  kWhole,      // Rows aligned to 16 bytes, and extents of whole vectors.
  kRagged,     // The same rows, and odd extents.
  kUnaligned,  // An odd offset and row pitch, and odd extents.
  kPartial,    // Dense, with extents that only short vectors divide.
};

inline constexpr Fit kFits[] = {Fit::kWhole, Fit::kRagged, Fit::kUnaligned, Fit::kPartial};

// The values that an extent may take: first + i * step.
struct Extents {
  // `whole` is the step of Fit::kWhole, and `element_bytes` the size of an operand's element.
  static Extents Of(Fit fit, int64_t whole, int element_bytes);

  int64_t AtLeast(int64_t value) const;
  int64_t Above(int64_t value) const { return AtLeast(value + 1); }
  // The first, if none is below.
  int64_t Below(int64_t value) const;

  int64_t first = 1;
  int64_t step = 1;
};

struct Size {
  int64_t batch = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;

  friend bool operator==(const Size&, const Size&) = default;
};

struct SizeRules {
  static SizeRules Of(const Tile& tile, Fit fit, int element_bytes);

  Tile tile;
  Extents m;
  Extents n;
  Extents k;
};

// Below, at and above the tile in each dimension, several tiles, and primes where the rules allow.
std::vector<Size> SizesOf(const SizeRules& rules);

// A size with one or all extents of 1, by turns. Each needs a program of its own.
Size SizeWithOnes(const SizeRules& rules, int turn);

// More than twice as many tiles as compute units, so that a persistent kernel's groups take
// several.
Size SizeForManyTiles(const SizeRules& rules, int compute_units);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_SIZES_H_

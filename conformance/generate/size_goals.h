// What the cases of one program should show between them, so that each line of its kernels runs at
// each of its edges. An extent is a dimension, an attribute, or something that a kernel counts,
// such as a product's rows or the length of its sums.
//
// - Each extent is small, of each order of magnitude, and at and beside the powers of two.
// - Any two are equal and in both orders, and meet when each is 1, within a tile and past one.
// - A tiled extent has each number of tiles up to a few, which fills and wraps a pipeline.
// - It ends at each remainder, and in each strip of its tile, while each other is past a whole
//   tile. So every unrolled copy of a line runs at every remainder.

#ifndef TESSERA_CONFORMANCE_GENERATE_SIZE_GOALS_H_
#define TESSERA_CONFORMANCE_GENERATE_SIZE_GOALS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "conformance/generate/numbers.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

struct Extent {
  absl::string_view name;  // A product's are "M", "N" and "K".
  int64_t value = 0;
  int64_t side = 0;  // Of its tile, or 0 if no kernel tiles it.
};

// `problem` is that of `values`. The numbers that size it come first, in their order.
std::vector<Extent> ExtentsOf(const Numbers& numbers, const Dims& values, const Problem& problem,
                              const Variant& variant);

// How many elements, in all tensors together, let a case span a few of the variant's tiles.
int64_t ElementBudgetFor(const Variant& variant);

class SizeGoals {
 public:
  // The worth of the open goals that a case reaches: about 1 for each extent that is new.
  double GainOf(std::span<const Extent> extents) const;
  // Multiplies the worth of those goals: by 0 once they are reached.
  void Discount(std::span<const Extent> extents, double factor);

 private:
  absl::flat_hash_map<uint64_t, double> left_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_SIZE_GOALS_H_

// The analysis behind mixed precision: which values may not fit f16, whose greatest number is 65504
// and whose integers are exact only up to 2048.
//
// Such a value is called wide, and is kept in f32. Squares, sums and products make wide values. The
// property spreads through elementwise operators and data movement, and stops at a norm or a layer
// such as a convolution. So in x / sqrt(sum(x * x)) everything but x is wide, however the formula
// is written.

#ifndef TESSERA_GRAPH_PASSES_PRECISION_RANGE_ANALYSIS_H_
#define TESSERA_GRAPH_PASSES_PRECISION_RANGE_ANALYSIS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "graph/ir/graph.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {

inline constexpr double kLargestF16 = 65504;
inline constexpr double kLeastNormalF16 = 0x1p-14;

// What an operator does with a wide operand.
enum class PrecisionRole {
  kArithmetic,   // Elementwise. It computes in f32, and its result is wide too.
  kPassThrough,  // Moves, pools or reduces elements, which stay as wide as they were.
  kNormalizer,   // Brings it back into range.
  kLayer,        // Is so much faster in f16 that the operand is rounded for it.
};

PrecisionRole RoleOf(const Rewriter& rewriter, const Node& node);
bool IsDataMovement(const Node& node);
// Whether operands that fit f16 may well give a result that does not, as with a square or a sum.
bool GrowsRange(const Rewriter& rewriter, const Node& node);

class ValueSet {
 public:
  bool contains(ValueId id) const {
    return static_cast<size_t>(id) < members_.size() && members_[static_cast<size_t>(id)];
  }
  void insert(ValueId id) {
    if (static_cast<size_t>(id) >= members_.size()) members_.resize(static_cast<size_t>(id) + 1);
    members_[static_cast<size_t>(id)] = true;
  }

 private:
  std::vector<bool> members_;
};

struct RangeAnalysis {
  // The weights of f32 layers are examined only if they may be `narrowed`.
  static absl::StatusOr<RangeAnalysis> Of(const Rewriter& rewriter, bool narrowed);

  ValueSet all;      // Every wide value.
  ValueSet sources;  // The results that are wide whatever their operands are.
  // The results of layers that sum squares, exponentials or products which are scaled back later,
  // as in x / sqrt(convolve(x * x)). Such a layer runs in f32.
  ValueSet unscaled_layer_results;
  // Not wide: the results of casts to f16 that come before a root or a division.
  ValueSet early_casts;
  // The f32 constants that f16 cannot hold, so that not even a layer may round them.
  ValueSet unrepresentable;
  ValueSet constant_results;  // Not wide: the results of constants alone.
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_PRECISION_RANGE_ANALYSIS_H_

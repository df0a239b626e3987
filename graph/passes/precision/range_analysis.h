// The analysis behind mixed precision: which values may not fit f16, whose greatest number is 65504
// and whose integers are exact only up to 2048.
//
// Such a value is called wide, and is kept in f32. Squares, sums and products make wide values. The
// property spreads through elementwise operators and data movement, and stops at a norm or a layer
// such as a convolution. So in x / sqrt(sum(x * x)) everything but x is wide, however the formula
// is written.

#ifndef TESSERA_GRAPH_PASSES_PRECISION_RANGE_ANALYSIS_H_
#define TESSERA_GRAPH_PASSES_PRECISION_RANGE_ANALYSIS_H_

#include <set>

#include "absl/functional/function_ref.h"
#include "core/host_tensor.h"
#include "graph/ir/graph.h"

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

PrecisionRole RoleOf(const Graph& graph, const Node& node);
bool IsDataMovement(const Node& node);
// Whether operands that fit f16 may well give a result that does not, as with a square or a sum.
bool GrowsRange(const Graph& graph, const Node& node);

// Whether `holds` is true for the absolute value of any element.
bool AnyMagnitude(const HostTensor& data, absl::FunctionRef<bool(double)> holds);

struct RangeAnalysis {
  static RangeAnalysis Of(const Graph& graph);

  std::set<ValueId> all;      // Every wide value.
  std::set<ValueId> sources;  // The results that are wide whatever their operands are.
  // The results of layers that sum squares, exponentials or products which are scaled back later,
  // as in x / sqrt(convolve(x * x)). Such a layer runs in f32.
  std::set<ValueId> unscaled_layer_results;
  // Not wide: the results of casts to f16 that come before a root or a division.
  std::set<ValueId> early_casts;
  // The f32 constants that f16 cannot hold, so that not even a layer may round them.
  std::set<ValueId> unrepresentable;
  std::set<ValueId> constant_results;  // Not wide: the results of constants alone.
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_PRECISION_RANGE_ANALYSIS_H_

// Which values of a graph do not suit f16, which ends at 65504 and cannot even count to 2049.
//
// Such a value is called wide. Squares, sums and products start it, and it passes through
// elementwise operators and movements until a layer reads it. So in x / sqrt(sum(x * x)) all but x
// are wide, in whichever way the formula is written.

#ifndef TESSERA_GRAPH_PASSES_WIDE_VALUES_H_
#define TESSERA_GRAPH_PASSES_WIDE_VALUES_H_

#include <set>

#include "absl/functional/function_ref.h"
#include "core/host_tensor.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

inline constexpr double kLargestHalf = 65504;
inline constexpr double kLeastNormalHalf = 0x1p-14;

// What an operator does with a wide operand.
enum class Role {
  kArithmetic,  // Works in f32.
  kCarrier,     // Moves or combines elements, which stay as wide as they were.
  kNormalizer,  // Brings it back into range.
  kLayer,       // Is worth rounding it for.
};

Role RoleOf(const Graph& graph, const Node& node);
bool OnlyMoves(const Node& node);
// Whether operands that suit f16 may well give a result that does not.
bool Widens(const Graph& graph, const Node& node);

bool AnyMagnitude(const HostTensor& data, absl::FunctionRef<bool(double)> holds);

struct WideValues {
  static WideValues Of(const Graph& graph);

  std::set<ValueId> all;
  std::set<ValueId> sources;  // The results that are wide whatever their operands are.
  // Those of layers that sum squares, exponentials or products which are then scaled back, as in
  // x / sqrt(convolve(x * x)). Such a layer runs in f32.
  std::set<ValueId> of_unscaled;
  // Not wide: the results of casts to f16 that come before a root or a division.
  std::set<ValueId> early_casts;
  // The f32 constants that f16 cannot hold, so that not even a layer may round them.
  std::set<ValueId> unfit;
  std::set<ValueId> of_constants;  // Not wide: the results of constants alone.
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_WIDE_VALUES_H_

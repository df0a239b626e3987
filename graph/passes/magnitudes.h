// What the passes need to know of a constant's values. One scan finds it, and the cache keeps it.

#ifndef TESSERA_GRAPH_PASSES_MAGNITUDES_H_
#define TESSERA_GRAPH_PASSES_MAGNITUDES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "graph/ir/constant_cache.h"

namespace tessera::graph {

// Of the elements' absolute values, without any NaN.
struct Magnitudes {
  double least;  // Infinite if there is none.
  double greatest;
  double greatest_finite;
};

absl::StatusOr<Magnitudes> MagnitudesOf(const SharedTensor& constant, ConstantCache& cache);

// The greatest magnitude in each channel along `axis` of a loaded tensor. NaN counts as greatest.
std::vector<double> GreatestMagnitudes(const HostTensor& data, int axis);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_MAGNITUDES_H_

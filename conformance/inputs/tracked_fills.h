// The passes of the operators whose references track their own error bounds.
//
// Each function gives none for an operator of another kind. The last pass has ordinary data.

#ifndef TESSERA_CONFORMANCE_INPUTS_TRACKED_FILLS_H_
#define TESSERA_CONFORMANCE_INPUTS_TRACKED_FILLS_H_

#include <vector>

#include "conformance/inputs/fills.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// Movement, indexing and max_unpool.
std::vector<Fill> MovementFills(const Problem& problem);
// Reductions, normalizations, pool and resize.
std::vector<Fill> ReductionFills(const Problem& problem);
// Recurrent layers, detection and attention.
std::vector<Fill> LayerFills(const Problem& problem);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_TRACKED_FILLS_H_

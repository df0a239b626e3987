// Input data for the operators of Formula::Kind::kTracked, whose references compute an error bound
// along with each element.
//
// Each function returns one fill for each pass, or none for an operator that it does not cover. The
// last pass has ordinary random data.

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
// Recurrent layers, sampling, detection, attention, integer products and random numbers.
std::vector<Fill> LayerFills(const Problem& problem);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_TRACKED_FILLS_H_

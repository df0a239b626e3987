// Takes a fused problem apart, so that a benchmark can tell whether the fusion pays.

#ifndef TESSERA_BENCH_UNFUSED_H_
#define TESSERA_BENCH_UNFUSED_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/problem.h"

namespace tessera {

// The problems that do the same work one after another, or none if it fuses nothing:
// - attention is two products around a softmax, with an addition for a mask or a bias;
// - an expression is its steps;
// - a layer with a residual or an activation is the bare layer, an addition and a function.
// They are for timing, so attributes that cost nothing are dropped.
absl::StatusOr<std::vector<Problem>> UnfusedParts(const Problem& problem);

}  // namespace tessera

#endif  // TESSERA_BENCH_UNFUSED_H_

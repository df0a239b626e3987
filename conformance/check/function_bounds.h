// Error bounds for results that are not dot products. An elementwise function has a tolerance that
// docs/reference/elementwise.md lists. For other operators the reference tracks a bound through
// each step of its arithmetic.

#ifndef TESSERA_CONFORMANCE_CHECK_FUNCTION_BOUNDS_H_
#define TESSERA_CONFORMANCE_CHECK_FUNCTION_BOUNDS_H_

#include "conformance/inputs/formula.h"
#include "core/ops/problem.h"
#include "reference/reference.h"

namespace tessera::conformance {

// The error of one element of the output, as a share of its bound.
double FunctionErrorShare(const Problem& problem, const Formula& formula, double got,
                          const reference::Element& expected);

// The same for an element of a tracked output, whose bound is `expected.error`.
double TrackedErrorShare(const TensorInfo& output, const Formula& formula, double got,
                         const reference::Element& expected);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_FUNCTION_BOUNDS_H_

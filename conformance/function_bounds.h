// How far an elementwise function may be from its reference. docs/elementwise.md lists the limits.

#ifndef TESSERA_CONFORMANCE_FUNCTION_BOUNDS_H_
#define TESSERA_CONFORMANCE_FUNCTION_BOUNDS_H_

#include "conformance/formula.h"
#include "core/ops/problem.h"
#include "reference/reference.h"

namespace tessera::conformance {

// The error of one element of the output, as a share of its bound.
double FunctionErrorShare(const Problem& problem, const Formula& formula, double got,
                          const reference::Element& expected);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_FUNCTION_BOUNDS_H_

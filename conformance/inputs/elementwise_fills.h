// Input data for elementwise functions.

#ifndef TESSERA_CONFORMANCE_INPUTS_ELEMENTWISE_FILLS_H_
#define TESSERA_CONFORMANCE_INPUTS_ELEMENTWISE_FILLS_H_

#include "conformance/inputs/fills.h"
#include "conformance/inputs/formula.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// The magnitudes of arguments for which a function is finite and varies. Unless `positive`, they
// take both signs.
struct Magnitudes {
  static Magnitudes Of(const Operator& op);

  double least = 0.25;
  double most = 4;
  bool positive = false;
};

// Every value of a type of up to 16 bits, and every pair of 8-bit ones, if the tensors are large
// enough. Otherwise a mix of special values, any bits, and numbers of moderate size.
Fill ExtremeValues(const Problem& problem, const Formula& formula);

Fill OrdinaryValues(const Problem& problem);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_ELEMENTWISE_FILLS_H_

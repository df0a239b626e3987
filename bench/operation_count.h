// The work in a problem, from which benchmarks derive rates.

#ifndef TESSERA_BENCH_OPERATION_COUNT_H_
#define TESSERA_BENCH_OPERATION_COUNT_H_

#include "core/ops/problem.h"

namespace tessera {

// Two for each product of a matrix product, a convolution (padding included), a recurrent layer or
// attention (halved if causal). 0 for other operators.
double OperationCount(const Problem& problem);

// The bytes of all tensors: the traffic if each element moves once. An operator that picks from
// src, such as a gather, reads no more elements than it writes.
double ByteCount(const Problem& problem);

}  // namespace tessera

#endif  // TESSERA_BENCH_OPERATION_COUNT_H_

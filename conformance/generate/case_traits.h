// Simple facts about a case, by which the generator decides whether to keep, resize or drop it.

#ifndef TESSERA_CONFORMANCE_GENERATE_CASE_TRAITS_H_
#define TESSERA_CONFORMANCE_GENERATE_CASE_TRAITS_H_

#include <cstdint>

#include "conformance/generate/batch.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

// Whether the problem is a sum of products, as GEMM and convolution are.
bool IsProduct(const Problem& problem);

// Whether any of its tensors is empty.
bool IsEmpty(const Problem& problem);

// How many extents of its tensors are 1. The resizer cannot change those.
int CountOnes(const Problem& problem);

// The first case with the fewest extents of 0 and 1, which leaves the resizer the most freedom.
const Case& BestToResize(const Batch& batch);

// 1 if the variant has no such parameter.
int64_t ParameterOf(const Variant& variant, const char* key);

// How many elements, in all tensors together, let a case span a few of the variant's tiles.
int64_t ElementBudgetFor(const Variant& variant);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_CASE_TRAITS_H_

// Compares a kernel's output with the reference's, element by element. It needs no device.
//
//   TESSERA_ASSIGN_OR_RETURN(const reference::Expected expected,
//                            reference::Compute(problem, inputs));
//   const SumBound bound = SumBound::Of(expected.terms, DataType::kF32, plan.numerics());
//   const Comparison comparison = Compare(got, expected, /*indices=*/{}, bound);
//   if (!comparison.ok()) std::cerr << comparison.mismatch;
//
// Errors are given as shares of their bounds (see bounds.h), so anything above 1 fails. Not a
// single element may be wrong.

#ifndef TESSERA_CONFORMANCE_CHECK_COMPARE_H_
#define TESSERA_CONFORMANCE_CHECK_COMPARE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "conformance/check/bounds.h"
#include "conformance/check/result.h"
#include "conformance/inputs/formula.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"
#include "reference/reference.h"

namespace tessera::conformance {

struct Comparison {
  bool ok() const { return mismatch.empty(); }

  std::string mismatch;      // What is wrong, and where.
  double element_share = 0;  // The worst element's error, over its bound.
  double rms_share = 0;      // The RMS error, over its bound.
  HeatMap heat_map;
};

// One element's error, as a share of its worst-case bound and in units of its RMS bound.
struct ElementError {
  double share = 0;
  std::optional<double> deviations;  // None where the sum is exact.
  // The deviations are what the error before rounding has beyond this slack, over this unit.
  double rms_slack = 0;
  double rms_unit = 0;
};

// Measures a value of an output against its element of `expected`. It refers to the arguments that
// it was made from, but for the bound.
using Judge = std::function<ElementError(double got, const reference::Element& element)>;
Judge JudgeOf(DataType type, const reference::Expected& expected, const SumBound& bound);
Judge JudgeOf(const reference::Expected& expected, const Problem& problem, const Formula& formula,
              absl::string_view slot);

// For a sum of products or a copy. If the reference computed only a sample, `indices` are the
// sampled elements, and the rest of a float output must still be finite. Otherwise it is empty.
Comparison Compare(const HostTensor& got, const reference::Expected& expected,
                   std::span<const int64_t> indices, const SumBound& bound);
// The same where each element has a tolerance of its own: see Formula::by_element.
Comparison Compare(const HostTensor& got, const reference::Expected& expected,
                   std::span<const int64_t> indices, const Problem& problem, const Formula& formula,
                   absl::string_view slot = kOutput);

// The same by any judge.
Comparison Compare(const HostTensor& got, const reference::Expected& expected,
                   std::span<const int64_t> indices, const Judge& judge);

// For an output whose expected elements would not fit in memory at once. `parts` calls its argument
// with each part.
using ComparePart = absl::FunctionRef<void(const reference::Expected&,
                                           std::span<const int64_t> indices, const Judge&)>;
Comparison CompareInParts(const HostTensor& got, absl::FunctionRef<void(ComparePart)> parts);

// Of a row-major index.
Dims CoordinatesOf(int64_t index, const Dims& shape);

// For a step of a model, with a formula of any kind. Signs need not be random, so
// there is no RMS bound; products may underflow; and results need not be finite.
Comparison CompareOnAnyData(const HostTensor& got, const reference::Expected& expected,
                            std::span<const int64_t> indices, const Problem& problem,
                            const Formula& formula, const Numerics& numerics,
                            absl::string_view slot);

// A case is vacuous if a wrong kernel could well pass it, as when nearly all of the expected dst is
// zero or saturated. Returns the reason, or nothing if it is not.
std::optional<std::string> WhyVacuous(const Problem& problem, const Formula& formula,
                                      const reference::Expected& expected);

// Adds to a sample up to `most` of the elements that are not finite, evenly spread: they may be
// right, as under a mask, or unwritten. Returns whether there are any.
bool AddNonFinite(const HostTensor& got, size_t most, std::vector<int64_t>& indices);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_COMPARE_H_

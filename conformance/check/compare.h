// Judges an output against its reference. Needs no device.

#ifndef TESSERA_CONFORMANCE_CHECK_COMPARE_H_
#define TESSERA_CONFORMANCE_CHECK_COMPARE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "conformance/check/bounds.h"
#include "conformance/check/result.h"
#include "conformance/inputs/formula.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"
#include "reference/reference.h"

namespace tessera::conformance {

struct Comparison {
  bool ok() const { return mismatch.empty(); }

  std::string mismatch;  // What is wrong, and where.
  double element_share = 0;
  double rms_share = 0;
  HeatMap heat_map;
};

// `indices` are those of the expected elements, or empty if all are there. The elements of a float
// output that are not among them must still be finite.
Comparison Compare(const HostTensor& got, const reference::Expected& expected,
                   std::span<const int64_t> indices, const SumBound& bound);
// The same for a formula that is by_element.
Comparison Compare(const HostTensor& got, const reference::Expected& expected,
                   std::span<const int64_t> indices, const Problem& problem, const Formula& formula,
                   absl::string_view slot = kOutput);

// For data that the harness did not draw, and a formula of any kind. Signs need not be random, so
// there is no RMS bound; products may underflow; and results need not be finite.
Comparison CompareOnAnyData(const HostTensor& got, const reference::Expected& expected,
                            std::span<const int64_t> indices, const Problem& problem,
                            const Formula& formula, const Numerics& numerics,
                            absl::string_view slot);

// Why a wrong kernel could well give the expected dst, if that is so.
std::optional<std::string> WhyVacuous(const Problem& problem, const Formula& formula,
                                      const reference::Expected& expected);

// Adds to a sample up to `most` of the elements that are not finite, evenly spread: they may be
// right, as under a mask, or unwritten. Returns whether there are any.
bool AddNonFinite(const HostTensor& got, size_t most, std::vector<int64_t>& indices);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_COMPARE_H_

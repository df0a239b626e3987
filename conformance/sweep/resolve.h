// Makes a case of one combination of a sweep line. It works out the arithmetic, the shapes that
// named dimensions imply, the placement and the scales:
//
//   Resolve(Gemm(), "gemm m=3 n=2*m k=8 transpose_b=1 bias=yes")
//   is "gemm a=3x8 b=6x8 bias=6 transpose_b=1".

#ifndef TESSERA_CONFORMANCE_SWEEP_RESOLVE_H_
#define TESSERA_CONFORMANCE_SWEEP_RESOLVE_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

struct Resolved {
  Case value;
  // For `variant=all` or a pattern: which of the listed variants are meant. `value` then has none.
  std::string variant_pattern;
};

// Fails with FailedPrecondition if the combination is illegal, and with InvalidArgument if the
// words hold a mistake.
absl::StatusOr<Resolved> Resolve(const Operator& op, absl::string_view words);

inline bool IsIllegal(const absl::Status& status) { return absl::IsFailedPrecondition(status); }

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SWEEP_RESOLVE_H_

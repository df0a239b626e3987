// How near two problems are, so that a variant tuned for one can serve the other.

#ifndef TESSERA_CL_PLAN_NEARBY_PROBLEMS_H_
#define TESSERA_CL_PLAN_NEARBY_PROBLEMS_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "core/ops/problem.h"

namespace tessera {

// The product of the ratios between the sizes and strides of two case lines, of which the first is
// `problem`'s. Nothing if a ratio is above 1.5, or the lines differ in anything else.
std::optional<double> SizeRatio(const Problem& problem, absl::string_view line,
                                absl::string_view other);

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_NEARBY_PROBLEMS_H_

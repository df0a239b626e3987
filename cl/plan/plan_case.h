// Plans an operator that is picked at run time, from the families in the build.

#ifndef TESSERA_CL_PLAN_PLAN_CASE_H_
#define TESSERA_CL_PLAN_PLAN_CASE_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "core/ops/case_line.h"
#include "core/status.h"

namespace tessera {

// A variant in `options` comes before the case's own. For a Problem, pass {problem}.
inline absl::StatusOr<Plan> PlanCase(const Context& context, const Case& c,
                                     PlanOptions options = {}) {
  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(c.problem.op()));
  if (!options.variant) options.variant = c.variant;
  return Plan::Create(context, c.problem, implementation, options);
}

inline absl::StatusOr<Plan> PlanCase(const Context& context, absl::string_view line,
                                     const PlanOptions& options = {}) {
  TESSERA_ASSIGN_OR_RETURN(const Case c, ParseCase(line));
  return PlanCase(context, c, options);
}

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_PLAN_CASE_H_

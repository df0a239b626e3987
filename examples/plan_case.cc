// Plans an operator that is picked at run time, by a case line, from the families in the build.

#include <iostream>

#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "core/ops/case_line.h"

absl::Status PlanCase(const char* line) {
  TESSERA_ASSIGN_OR_RETURN(const tessera::Case c,
                           tessera::ParseCase(line, tessera::KnownOperators()));
  TESSERA_ASSIGN_OR_RETURN(const auto implementation, FindImplementation(c.problem.op()));
  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(
      const auto plan,
      tessera::Plan::Create(context, c.problem, implementation, {.variant = c.variant}));
  std::cout << tessera::FormatCase({c.problem, plan.variant()}) << '\n';
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? PlanCase(argv[1]) : absl::InvalidArgumentError("give one case line, in quotes");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}

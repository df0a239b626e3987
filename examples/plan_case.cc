// Plans an operator that is picked at run time, by a case line, from the families in the build.

#include <iostream>

#include "tessera/tessera.h"

absl::Status ShowPlan(const char* line) {
  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(const tessera::Plan plan, tessera::PlanCase(context, line));
  std::cout << tessera::FormatCase({plan.problem(), plan.variant()}) << '\n';
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? ShowPlan(argv[1]) : absl::InvalidArgumentError("give one case line, in quotes");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}

// The child process of score.py. It reads one JSON request, and answers in lines of JSON.
//
//   draw   A family's mutants.
//   build  Fills the program cache for some mutants, and says which do not compile. It runs none.
//   check  Runs cases with one program's text replaced, up to the first that fails.
//
// Recipes are always written for pocl, so that Oclgrind runs the very same programs.

#include <sys/resource.h>
#include <sys/time.h>

#include <cstdlib>
#include <iostream>
#include <string>

#include "absl/strings/ascii.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/runtime/files.h"
#include "conformance/check/check.h"
#include "conformance/mutation/mutants.h"
#include "core/status.h"
#include "nlohmann/json.hpp"

namespace tessera::mutation {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SizedCase, line, elements)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mutant, id, change, original, mutated, cases)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Population, ids, drawn)

namespace {

using nlohmann::json;

void Answer(const json& answer) {
  std::cout << answer.dump(-1, ' ', false, json::error_handler_t::replace) << std::endl;
}

absl::StatusOr<Implementation> Mutated(const Operator& op, const DeviceInfo& pocl,
                                       const Mutant& mutant) {
  TESSERA_ASSIGN_OR_RETURN(const Implementation real, FindImplementation(op));
  return Implementation{
      [=](const Problem& problem, const DeviceInfo&) { return real.choose(problem, pocl); },
      [=](const Problem& problem, const DeviceInfo&) { return real.variants(problem, pocl); },
      [=, &mutant](const Problem& problem, const DeviceInfo&,
                   const Variant& variant) -> absl::StatusOr<Recipe> {
        TESSERA_ASSIGN_OR_RETURN(Recipe recipe, real.write(problem, pocl, variant));
        bool planted = false;
        for (Launch& launch : recipe.launches) {
          if (launch.kernel.text != mutant.original) continue;
          launch.kernel.text = mutant.mutated;
          planted = true;
        }
        if (!planted) return absl::InternalError("the case does not run the mutant's program");
        return recipe;
      }};
}

absl::Status Draw(const json& request, const DeviceInfo& pocl) {
  TESSERA_ASSIGN_OR_RETURN(const Population population,
                           DrawMutants(request.at("family"), pocl, request.at("seed"),
                                       request.at("count"), request.at("wanted")));
  Answer(population);
  return absl::OkStatus();
}

absl::Status BuildFirstCase(const Context& context, const Mutant& mutant) {
  TESSERA_ASSIGN_OR_RETURN(const Case c, ParseCase(mutant.cases.at(0).line, KnownOperators()));
  TESSERA_ASSIGN_OR_RETURN(const Implementation real, FindImplementation(c.problem.op()));
  TESSERA_ASSIGN_OR_RETURN(const Implementation mutated,
                           Mutated(c.problem.op(), context.info(), mutant));
  TESSERA_RETURN_IF_ERROR(Plan::Create(context, c.problem, real, {.variant = c.variant}).status());
  return Plan::Create(context, c.problem, mutated, {.variant = c.variant}).status();
}

absl::Status Build(const json& request, const Device& pocl) {
  TESSERA_ASSIGN_OR_RETURN(const Context context, Context::Create(pocl));
  for (const json& mutant : request.at("mutants")) {
    Answer({{"error", std::string(BuildFirstCase(context, mutant).message())}});
  }
  return absl::OkStatus();
}

// Oclgrind reports to its log, and lets the run go on.
std::string OclgrindReport() {
  const char* path = std::getenv("OCLGRIND_LOG");
  return std::string(
      absl::StripAsciiWhitespace(path == nullptr ? "" : ReadFile(path).value_or("")));
}

absl::Status CheckCases(const json& request, const DeviceInfo& pocl) {
  const Mutant mutant = request.at("mutant");
  TESSERA_ASSIGN_OR_RETURN(const Context context,
                           Context::Create(request.at("device").get<std::string>()));
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const SizedCase& sized : mutant.cases) {
    TESSERA_ASSIGN_OR_RETURN(const Case c, ParseCase(sized.line, KnownOperators()));
    TESSERA_ASSIGN_OR_RETURN(const Implementation mutated, Mutated(c.problem.op(), pocl, mutant));
    // Processor time, so that a busy machine does not look like an endless loop.
    const itimerval limit = {.it_value = {.tv_sec = request.at("seconds")}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    Answer({{"started", sized.line}});
    const conformance::Result result = conformance::Check(context, c, mutated);
    std::string failure = OclgrindReport();
    if (failure.empty() && result.outcome == conformance::Outcome::kFailed)
      failure = result.message;
    Answer({{"failure", failure}});
    if (!failure.empty()) break;
  }
  return absl::OkStatus();
}

absl::Status Serve(const json& request) {
  TESSERA_ASSIGN_OR_RETURN(const Device pocl, SelectDevice("Portable Computing Language"));
  const std::string task = request.at("task");
  if (task == "draw") return Draw(request, pocl.info);
  if (task == "build") return Build(request, pocl);
  if (task == "check") return CheckCases(request, pocl.info);
  return InvalidArgument("there is no task '", task, "'");
}

}  // namespace
}  // namespace tessera::mutation

int main() {
  absl::Status status;
  try {
    status = tessera::mutation::Serve(nlohmann::json::parse(std::cin));
  } catch (const nlohmann::json::exception& error) {
    status = tessera::InvalidArgument("bad request: ", error.what());
  }
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 2;
}

// The server behind score.py. It reads requests and writes answers, each a line of JSON.
//
//   describe  The device, as planning sees it.
//   draw      A family's mutants, for a described device.
//   bound     A program's text, with its waits bounded.
//   check     Runs cases with one program's text replaced, up to the first that fails.
//
// Each request gets a child process, so that a mutant may crash or ruin its context. The last
// answer is that process's exit status, or minus its signal.
//
// Usage: mutator DEVICE [--warm]. With --warm the children inherit a context whose compiler has
// started, which saves two seconds each. That suits only a driver without threads.

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/runtime/files.h"
#include "cl/runtime/internals.h"
#include "conformance/check/check.h"
#include "conformance/mutation/bounded_waits.h"
#include "conformance/mutation/mutants.h"
#include "core/status.h"
#include "nlohmann/json.hpp"

namespace tessera {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(
    DeviceInfo, name, version, driver_version, extensions, kind, target, compute_units,
    max_work_group_size, local_memory_bytes, max_allocation_bytes, preferred_float_width,
    native_half, subnormals, images, max_image2d_width, max_image2d_height, max_image1d_pixels,
    image_pitch_alignment, image_base_alignment, nvidia_compute_capability, hopper_instructions,
    max_work_item_sizes, max_parameter_bytes, int64)

namespace mutation {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SizedCase, line, elements)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mutant, id, change, original, mutated, cases)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Draw, family, ptx, seeds, count, wanted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Population, ids, drawn)

namespace {

using nlohmann::json;

// Times are in seconds, and 0 is no limit. SIGPROF ends a process that uses up its processor time.
struct Limits {
  double processor = 0;
  double processor_for_a_pass = 0;  // A large case gets more.
  double wall = 0;                  // No case starts later.
  int passes = 0;                   // Of each case.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Limits, processor, processor_for_a_pass, wall,
                                                passes)

constexpr double kElementsOfALargeCase = 1e5;
constexpr unsigned kSecondsToEndACase = 60;

void Answer(const json& answer) {
  std::cout << answer.dump(-1, ' ', false, json::error_handler_t::replace) << std::endl;
}

void LimitProcessorTime(double seconds) {
  const auto micros = static_cast<int64_t>(seconds * 1e6);
  const itimerval limit = {.it_value = {.tv_sec = micros / 1000000, .tv_usec = micros % 1000000}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

// Recipes are written for the device of the draw, so that any other runs the very same programs.
absl::StatusOr<Implementation> Mutated(const Operator& op, const DeviceInfo& device,
                                       const Mutant& mutant) {
  TESSERA_ASSIGN_OR_RETURN(const Implementation real, FindImplementation(op));
  return Implementation{
      [=](const Problem& problem, const DeviceInfo&) { return real.choose(problem, device); },
      [=](const Problem& problem, const DeviceInfo&) { return real.variants(problem, device); },
      [=, &mutant](const Problem& problem, const DeviceInfo&,
                   const Variant& variant) -> absl::StatusOr<Recipe> {
        TESSERA_ASSIGN_OR_RETURN(Recipe recipe, real.write(problem, device, variant));
        bool planted = false;
        for (Launch& launch : recipe.launches) {
          std::string& text = launch.kernel.text;
          if (text == mutant.original) {
            text = mutant.mutated;
            planted = true;
          }
          // A fault in a tensor map starves another kernel, so all are bounded.
          TESSERA_ASSIGN_OR_RETURN(text, WithBoundedWaits(text));
        }
        if (!planted) return absl::InternalError("the case does not run the mutant's program");
        return recipe;
      },
      real.name};
}

// Oclgrind reports to its log, and lets the run go on.
std::string OclgrindReport() {
  const char* path = std::getenv("OCLGRIND_LOG");
  return std::string(
      absl::StripAsciiWhitespace(path == nullptr ? "" : ReadFile(path).value_or("")));
}

// Empty if the case passes.
std::string FailureOf(const Context& context, const Case& c, const Implementation& mutated,
                      int64_t elements, const Limits& limits) {
  struct Enough {};
  int passes = 0;
  const double pass_seconds =
      limits.processor_for_a_pass * (1 + static_cast<double>(elements) / kElementsOfALargeCase);
  const auto on_pass = [&] {
    if ((limits.passes > 0 && ++passes > limits.passes) || !OclgrindReport().empty())
      throw Enough();
    if (pass_seconds == 0) return;
    LimitProcessorTime(pass_seconds);
    // A stray write can deadlock pocl, which then uses no processor time.
    alarm(kSecondsToEndACase + static_cast<unsigned>(pass_seconds));
  };
  std::string failure;
  try {
    const conformance::Result result =
        conformance::Check(context, c, mutated, {.on_pass = on_pass});
    if (result.outcome == conformance::Outcome::kFailed) failure = result.message;
  } catch (const Enough&) {
    failure.clear();
  }
  if (pass_seconds > 0) LimitProcessorTime(0);
  const std::string report = OclgrindReport();
  return report.empty() ? failure : report;
}

absl::Status CheckCases(const json& request, const Context& context) {
  const auto start = std::chrono::steady_clock::now();
  const Mutant mutant = request.at("mutant");
  const DeviceInfo device = request.at("device");
  const Limits limits = request.at("limits");
  LimitProcessorTime(limits.processor);
  if (limits.wall > 0) alarm(static_cast<unsigned>(limits.wall) + kSecondsToEndACase);
  for (const SizedCase& sized : mutant.cases) {
    TESSERA_ASSIGN_OR_RETURN(const Case c, ParseCase(sized.line, KnownOperators()));
    TESSERA_ASSIGN_OR_RETURN(const Implementation mutated, Mutated(c.problem.op(), device, mutant));
    Answer({{"started", sized.line}});
    const std::string failure = FailureOf(context, c, mutated, sized.elements, limits);
    Answer({{"failure", failure}});
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    if (!failure.empty() || (limits.wall > 0 && spent.count() > limits.wall)) break;
  }
  return absl::OkStatus();
}

absl::Status Serve(const json& request, const std::string& selector,
                   std::optional<Context>& context) {
  const std::string task = request.at("task");
  if (task == "draw") {
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Population> populations,
                             DrawMutants(request, request.at("device")));
    Answer({{"populations", populations}});
    return absl::OkStatus();
  }
  if (task == "bound") {
    TESSERA_ASSIGN_OR_RETURN(const std::string text,
                             WithBoundedWaits(request.at("text").get<std::string>()));
    Answer({{"text", text}});
    return absl::OkStatus();
  }
  if (!context) {
    TESSERA_ASSIGN_OR_RETURN(context, Context::Create(selector));
  }
  if (task == "check") return CheckCases(request, *context);
  if (task != "describe") return InvalidArgument("there is no task '", task, "'");
  Answer({{"device", PlanningInfo(*context)}});
  return absl::OkStatus();
}

// Skips all destructors, as a driver may never finish with a ruined context.
[[noreturn]] void ServeAndExit(const std::string& line, const std::string& selector,
                               std::optional<Context>& context) {
  absl::Status status;
  try {
    status = Serve(json::parse(line), selector, context);
  } catch (const json::exception& error) {
    status = InvalidArgument("bad request: ", error.what());
  }
  if (!status.ok()) Answer({{"error", std::string(status.message())}});
  _exit(0);
}

absl::StatusOr<Context> WarmContext(const std::string& selector) {
  TESSERA_ASSIGN_OR_RETURN(Context context, Context::Create(selector));
  // The time makes it a program that no cache has.
  const std::string text =
      absl::StrCat("__kernel void warm(__global long* p) { *p = ",
                   std::chrono::system_clock::now().time_since_epoch().count(), "; }");
  TESSERA_RETURN_IF_ERROR(RuntimeInternals::GetProgram(context, {"warm", text}).status());
  return context;
}

absl::Status ServeAll(const std::string& selector, bool warm) {
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
  std::optional<Context> context;
  if (warm) {
    TESSERA_ASSIGN_OR_RETURN(context, WarmContext(selector));
  }
  for (std::string line; std::getline(std::cin, line);) {
    const pid_t child = fork();
    if (child == 0) ServeAndExit(line, selector, context);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
      return absl::ErrnoToStatus(errno, "cannot run a child process");
    // The child may have died in the middle of a line.
    std::cout << "\n";
    Answer({{"exit", WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status)}});
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace mutation
}  // namespace tessera

int main(int argc, char** argv) {
  const absl::Status status = tessera::mutation::ServeAll(argc > 1 ? argv[1] : "", argc > 2);
  if (!status.ok()) tessera::mutation::Answer({{"error", std::string(status.message())}});
  return status.ok() ? 0 : 2;
}

// `tessera bench` compiles everything, then times it, then verifies it. The first and last steps
// use every core, so they must not overlap a timing.

#include <algorithm>
#include <atomic>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "bench/roofline.h"
#include "bench/unfused.h"
#include "cl/plan/timer.h"
#include "cl/tuner/scratch.h"
#include "conformance/check/check.h"
#include "conformance/check/parallel_check.h"
#include "conformance/check/result.h"
#include "core/status.h"
#include "core/threads.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/commands/shared/user_files.h"
#include "tools/io/bench_json.h"
#include "tools/io/cases.h"
#include "tools/io/console.h"
#include "tools/io/files.h"

namespace tessera {
namespace {

TimingOptions TimingOf(const BenchFlags& flags) {
  TimingOptions options = {.runs_per_sample = flags.runs, .per_kernel = flags.profile};
  options.seconds = flags.sample_seconds.value_or(options.seconds);
  if (flags.samples > 0) options.min_samples = options.max_samples = flags.samples;
  return options;
}

// Of one problem's variants.
void PrintFastest(std::span<const Measurement> variants) {
  const auto us = [](const Measurement& m) { return m.timing.median_us; };
  const Measurement& fastest = *std::ranges::min_element(variants, {}, us);
  const auto heuristic = std::ranges::find_if(variants, &Measurement::heuristic);
  const std::string lead =
      heuristic == variants.end() || us(fastest) == 0
          ? ""
          : absl::StrFormat(", %.2fx the heuristic's speed", us(*heuristic) / us(fastest));
  Print(absl::StrFormat("fastest for %s %s: %.2f us%s: %s", fastest.name,
                        NameOf(OperandType(fastest.plan.problem())), us(fastest), lead,
                        FormatVariant(fastest.plan.variant())));
}

void PrintFastestOfEachProblem(std::span<const Measurement> rest) {
  while (!rest.empty()) {
    const std::string line = FormatProblem(rest.front().plan.problem());
    size_t count = 1;
    while (count < rest.size() && FormatProblem(rest[count].plan.problem()) == line) ++count;
    if (count > 1) PrintFastest(rest.first(count));
    rest = rest.subspan(count);
  }
}

class Benchmark {
 public:
  Benchmark(const CaseSession& session, const CommonFlags& common, const BenchFlags& flags)
      : session_(session), common_(common), flags_(flags), cases_(session.cases()) {
    for (const NamedCase& c : cases_) {
      name_width_ = std::max(name_width_, static_cast<int>(c.name.size()));
    }
  }

  absl::StatusOr<ExitStatus> Run() {
    const absl::Time start = absl::Now();
    const std::vector<absl::StatusOr<Plan>> plans = Compile();
    const absl::Time compiled = absl::Now();
    Print(absl::StrFormat("%-*s %-5s %12s %12s %8s %9s %8s  %s", name_width_, "name", "dtype",
                          "median_us", "wall_us", "host_us", "TOP/s", "GB/s", "variant"));
    for (size_t i = 0; i < plans.size(); ++i) {
      progress_line_.Set(absl::StrCat("Timing ", i + 1, "/", plans.size(), " ", cases_[i].name));
      const absl::Status status = plans[i].ok() ? Time(cases_[i], *plans[i]) : plans[i].status();
      if (!status.ok()) ReportNotTimed(cases_[i], status);
      // After each problem, so that a run which is cut short keeps its results.
      if (i + 1 == plans.size() || cases_[i + 1].name != cases_[i].name) {
        TESSERA_RETURN_IF_ERROR(Save());
      }
    }
    tensors_.clear();
    const absl::Time timed = absl::Now();
    PrintFastestOfEachProblem(measurements_);
    if (measurements_.empty() && !failed_)
      return InvalidArgument("nothing was timed", lacked_memory_ ? ", for lack of memory" : "");

    if (!flags_.no_verify) {
      Verify();
      TESSERA_RETURN_IF_ERROR(Save());
    }
    Print(absl::StrFormat("%.1f s compiling, %.1f s timing, %.1f s verifying",
                          absl::ToDoubleSeconds(compiled - start),
                          absl::ToDoubleSeconds(timed - compiled),
                          absl::ToDoubleSeconds(absl::Now() - timed)));
    Print(absl::StrCat(measurements_.size(), " timed, ", verified_, " verified, ",
                       cases_.size() - measurements_.size(), " not timed"));
    if (failed_) return ExitStatus::kMismatch;
    if (lacked_memory_) return absl::ResourceExhaustedError("some cases do not fit in memory");
    return ExitStatus::kSuccess;
  }

 private:
  std::vector<absl::StatusOr<Plan>> Compile() {
    std::atomic<size_t> started = 0;
    return ParallelMap(cases_.size(), [&](size_t i) {
      progress_line_.Set(absl::StrCat("Compiling ", ++started, "/", cases_.size()));
      return session_.PlanOf(cases_[i].value);
    });
  }

  absl::Status Time(const NamedCase& c, const Plan& plan) try {
    // Variants of one problem follow each other, and share its tensors.
    if (const std::string line = FormatProblem(plan.problem()); line != tensors_problem_) {
      tensors_problem_.clear();
      tensors_.clear();
      TESSERA_ASSIGN_OR_RETURN(
          tensors_, ScratchTensors(session_.context(), plan.problem(), ScratchData::kRandom));
      tensors_problem_ = line;
    }
    TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan.Bind(tensors_));
    TESSERA_ASSIGN_OR_RETURN(const Timing timing, TimeBinding(binding, TimingOf(flags_)));
    measurements_.push_back({c.name, plan, timing, CaseSession::IsHeuristicChoice(plan)});

    Measurement& measurement = measurements_.back();
    Print(absl::StrFormat("%s %12.2f %12.2f %8.2f %9.4g %8.1f  %s", Label(c), timing.median_us,
                          timing.wall_us, timing.enqueue_us, measurement.tera_ops_per_s(),
                          measurement.gigabytes_per_s(), FormatVariant(plan.variant())));
    for (const Timing::KernelTime& kernel : timing.kernels) {
      Print(absl::StrFormat("%*s %12.2f  %s", name_width_ + 6, "", kernel.median_us, kernel.name));
    }
    if (flags_.baselines) AddBaselines(measurement);
    return absl::OkStatus();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(kOutOfMemory);
  }

  absl::StatusOr<double> MicrosecondsOf(const Problem& problem) const try {
    TESSERA_ASSIGN_OR_RETURN(const Plan plan, session_.PlanOf({problem}));
    TESSERA_ASSIGN_OR_RETURN(const Tensors tensors,
                             ScratchTensors(session_.context(), problem, ScratchData::kRandom));
    TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan.Bind(tensors));
    TESSERA_ASSIGN_OR_RETURN(const Timing timing, TimeBinding(binding, TimingOf(flags_)));
    return timing.median_us;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(kOutOfMemory);
  }

  // 0 if the problem fuses nothing.
  absl::StatusOr<double> UnfusedMicroseconds(const Problem& problem) const {
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Problem> parts, UnfusedParts(problem));
    double sum = 0;
    for (const Problem& part : parts) {
      TESSERA_ASSIGN_OR_RETURN(const double us, MicrosecondsOf(part));
      sum += us;
    }
    return sum;
  }

  // One that cannot be timed, as when the unfused scores fit no memory, is left out.
  void AddBaselines(Measurement& m) {
    const auto add = [&](const char* name, const absl::StatusOr<double>& us,
                         std::optional<double>& kept) {
      if (!us.ok()) PrintWarnings({absl::StrCat("no ", name, " time: ", us.status().message())});
      if (us.value_or(0) == 0 || m.timing.median_us == 0) return;
      kept = *us;
      Print(absl::StrFormat("%*s %12.2f  %s, %.2f of this time", name_width_ + 6, "", *us, name,
                            *us / m.timing.median_us));
    };
    add("roofline", roofline_.Microseconds(m.plan.problem()), m.roofline_us);
    add("unfused", UnfusedMicroseconds(m.plan.problem()), m.unfused_us);
  }

  void ReportNotTimed(const NamedCase& c, const absl::Status& status) {
    // NVIDIA's driver also gives CL_OUT_OF_RESOURCES for a kernel's illegal address.
    const bool too_large = absl::IsResourceExhausted(status) &&
                           !absl::StrContains(status.message(), "CL_OUT_OF_RESOURCES");
    const bool refused =
        too_large || absl::IsInvalidArgument(status) || absl::IsUnimplemented(status);
    lacked_memory_ |= too_large;
    failed_ |= !refused;
    Print(absl::StrCat(Label(c), refused ? " not timed: " : " FAILED: ",
                       c.value.variant ? FormatVariant(*c.value.variant) + ": " : "",
                       status.message()));
  }

  void Verify() {
    std::vector<Case> cases;
    cases.reserve(measurements_.size());
    for (const Measurement& m : measurements_) {
      cases.push_back({m.plan.problem(), m.plan.variant()});
    }
    progress_line_.Set("Verifying");
    const auto progress = [&](const conformance::Result&, int64_t done, int64_t total) {
      progress_line_.Set(absl::StrCat("Verifying ", done, "/", total));
    };
    const std::vector<conformance::Result> results =
        conformance::CheckInParallel(session_.context(), cases, {.progress = progress});
    for (size_t i = 0; i < results.size(); ++i) {
      measurements_[i].verified = results[i].outcome == conformance::Outcome::kPassed;
      if (measurements_[i].verified) {
        ++verified_;
        continue;
      }
      failed_ = true;
      Print(absl::StrCat(
          "NOT VERIFIED: ", measurements_[i].name, ": ", results[i].message, "\n  ",
          conformance::ReproCommand(results[i], conformance::kDefaultSeed, ReproFlags(common_))));
    }
  }

  absl::Status Save() const {
    if (flags_.json.empty() || measurements_.empty()) return absl::OkStatus();
    return WriteBenchJson(measurements_, flags_.json);
  }

  std::string Label(const NamedCase& c) const {
    return absl::StrFormat("%-*s %-5s", name_width_, c.name, NameOf(OperandType(c.value.problem)));
  }

  const CaseSession& session_;
  const CommonFlags& common_;
  const BenchFlags& flags_;
  const std::vector<NamedCase>& cases_;
  int name_width_ = 4;
  Tensors tensors_;
  std::string tensors_problem_;
  std::vector<Measurement> measurements_;
  Roofline roofline_{[this](const Problem& problem) { return MicrosecondsOf(problem); }};
  int verified_ = 0;
  bool failed_ = false;
  bool lacked_memory_ = false;
  ProgressLine progress_line_{"Compiling"};
};

}  // namespace

absl::StatusOr<ExitStatus> RunBench(const CommonFlags& common, const BenchFlags& flags) {
  for (const auto& read : {common.cases.files, common.cases.workloads, {common.tuning}})
    TESSERA_RETURN_IF_ERROR(CheckDistinctFrom("--json", flags.json, read));
  TESSERA_RETURN_IF_ERROR(CheckMayOverwrite("--json", flags.json));
  TESSERA_ASSIGN_OR_RETURN(const CaseSession session, CaseSession::Open(common));
  std::vector<Case> cases;
  cases.reserve(session.cases().size());
  for (const NamedCase& c : session.cases()) cases.push_back(c.value);
  TESSERA_RETURN_IF_ERROR(CheckUsersKernelsBuild(session.context(), cases));
  PrintDevice(session.context().info());
  PrintUnsupported(session.unsupported());
  return Benchmark(session, common, flags).Run();
}

}  // namespace tessera

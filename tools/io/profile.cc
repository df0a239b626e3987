#include "tools/io/profile.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status.h"
#include "nlohmann/json.hpp"

namespace tessera {

double StepProfile::kernel_us() const {
  double sum = 0;
  for (const Timing::KernelTime& kernel : kernels) sum += kernel.median_us;
  return sum;
}

absl::Status Profiler::Add(const graph::Executable& executable, ProgressLine& progress_line) {
  std::string key;
  for (const auto& step : executable.steps())
    absl::StrAppend(&key, step.name, "\n", step.case_line, "\n");
  const auto [place, is_new] = places_.try_emplace(key, segments_.size());
  Timed& timed = is_new ? segments_.emplace_back() : segments_[place->second];
  if (timed.runs++ > 0) return absl::OkStatus();
  for (const auto& step : executable.steps()) {
    progress_line.Set(absl::StrCat("Timing ", timed.steps.size() + 1, "/",
                                   executable.steps().size(), " ", step.name));
    TESSERA_ASSIGN_OR_RETURN(const Timing timing,
                             TimeBinding(step.binding, {.seconds = 0.01, .per_kernel = true}));
    timed.steps.push_back({step.name, step.case_line, timing.kernels});
  }
  return absl::OkStatus();
}

std::vector<StepProfile> Profiler::Steps() const {
  std::vector<StepProfile> steps;
  for (const Timed& timed : segments_) {
    for (StepProfile step : timed.steps) {
      if (step.name.empty()) step.name = absl::StrCat("step ", steps.size() + 1);
      step.runs = timed.runs;
      for (Timing::KernelTime& kernel : step.kernels)
        kernel.median_us *= static_cast<double>(timed.runs);
      steps.push_back(std::move(step));
    }
  }
  return steps;
}

void PrintProfile(const std::vector<StepProfile>& steps) {
  double total_us = 0;
  size_t kernels = 0;
  for (const StepProfile& step : steps) total_us += step.kernel_us();
  Print(absl::StrFormat("%12s %6s  %s", "device_us", "share", "step, and its kernels"));
  for (const StepProfile& step : steps) {
    Print(absl::StrFormat("%12.2f %5.1f%%  %s%s: %s", step.kernel_us(),
                          total_us > 0 ? 100 * step.kernel_us() / total_us : 0, step.name,
                          step.runs > 1 ? absl::StrCat(", ", step.runs, " times") : "",
                          step.case_line));
    for (const Timing::KernelTime& kernel : step.kernels)
      Print(absl::StrFormat("%12.2f %10s%s", kernel.median_us, "", kernel.name));
    kernels += step.kernels.size();
  }
  Print(absl::StrFormat("%12.2f %6s  in %d steps and %d kernels", total_us, "", steps.size(),
                        kernels));
}

std::string FormatTrace(const std::vector<StepProfile>& steps) {
  using Json = nlohmann::json;
  // Viewers drop slices that overlap, so times are kept to binary fractions, whose sums are exact,
  // and which are whole nanoseconds.
  const auto rounded = [](double us) { return std::round(us * 8) / 8; };
  Json events = Json::array();
  double now_us = 0;
  for (const StepProfile& step : steps) {
    const auto add = [&](const char* category, const std::string& name, double us) {
      events.push_back({{"ph", "X"},
                        {"pid", 1},
                        {"tid", 1},
                        {"cat", category},
                        {"name", name},
                        {"ts", now_us},
                        {"dur", us},
                        {"args", {{"case", step.case_line}, {"runs", step.runs}}}});
    };
    double step_us = 0;
    for (const Timing::KernelTime& kernel : step.kernels) step_us += rounded(kernel.median_us);
    add("step", step.name, step_us);
    for (const Timing::KernelTime& kernel : step.kernels) {
      add("kernel", kernel.name, rounded(kernel.median_us));
      now_us += rounded(kernel.median_us);
    }
  }
  return Json{{"traceEvents", events}}.dump(1, ' ', /*ensure_ascii=*/false,
                                            Json::error_handler_t::replace) +
         "\n";
}

}  // namespace tessera

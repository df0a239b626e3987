#include "cl/plan/timer.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <span>
#include <utility>

#include "core/status.h"

namespace tessera {
namespace {

// An enqueue blocks once the driver's queue is full, which behind a closed gate is for ever.
constexpr int kMaxHeldLaunches = 256;
constexpr double kSampleUs = 2000;
constexpr double kWarmUpShare = 0.2;
constexpr int kMaxExtraSamples = 5;

class Stopwatch {
 public:
  double us() const {
    return std::chrono::duration<double, std::micro>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// A user event that holds commands back. It opens at the latest when it is destroyed.
class Gate {
 public:
  explicit Gate(const Context& context)
      : event_(EventHandle::Adopt(clCreateUserEvent(context.get(), &code_))) {}
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() { Open(); }

  Events events() const { return {&event_, 1}; }
  absl::Status status() const { return ClStatus(code_, "a user event"); }
  void Open() {
    if (!std::exchange(open_, true) && code_ == CL_SUCCESS) {
      code_ = clSetUserEventStatus(event_.get(), CL_COMPLETE);
    }
  }

 private:
  cl_int code_ = CL_SUCCESS;
  Event event_;
  bool open_ = false;
};

double Quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  const double at = share * static_cast<double>(values.size() - 1);
  const double below = std::floor(at);
  return std::lerp(values[static_cast<size_t>(below)], values[static_cast<size_t>(std::ceil(at))],
                   at - below);
}

absl::StatusOr<double> ElapsedUs(const Event& first, const Event& last) {
  const auto read = [](const Event& event, cl_profiling_info name, cl_ulong& ns) {
    return ClStatus(clGetEventProfilingInfo(event.get(), name, sizeof(ns), &ns, nullptr),
                    "clGetEventProfilingInfo");
  };
  cl_ulong start = 0;
  cl_ulong end = 0;
  TESSERA_RETURN_IF_ERROR(read(first, CL_PROFILING_COMMAND_START, start));
  TESSERA_RETURN_IF_ERROR(read(last, CL_PROFILING_COMMAND_END, end));
  return static_cast<double>(end - start) / 1e3;
}

class Sampler {
 public:
  Sampler(Context profiling, std::span<const Kernel> kernels)
      : profiling_(std::move(profiling)), kernels_(kernels) {}

  int max_runs() const { return std::max(kMaxHeldLaunches / static_cast<int>(kernels_.size()), 1); }

  absl::StatusOr<double> DeviceUs(int runs) const {
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Event> events, RunHeld(runs, /*all_events=*/false));
    TESSERA_ASSIGN_OR_RETURN(const double us, ElapsedUs(events.front(), events.back()));
    return us / runs;
  }

  absl::StatusOr<std::vector<Timing::KernelTime>> KernelTimes(int samples) const {
    std::vector<std::vector<double>> us(kernels_.size());
    for (int sample = 0; sample < samples; ++sample) {
      TESSERA_ASSIGN_OR_RETURN(const std::vector<Event> events, RunHeld(1, /*all_events=*/true));
      for (size_t i = 0; i < us.size(); ++i) {
        TESSERA_ASSIGN_OR_RETURN(us[i].emplace_back(), ElapsedUs(events[i], events[i]));
      }
    }
    std::vector<Timing::KernelTime> times(us.size());
    for (size_t i = 0; i < us.size(); ++i) times[i] = {kernels_[i].name(), Quantile(us[i], 0.5)};
    return times;
  }

 private:
  // An event for each launch, of which only the first and last are real unless `all_events`.
  absl::StatusOr<std::vector<Event>> RunHeld(int runs, bool all_events) const {
    std::vector<Event> events(runs * kernels_.size());
    Gate gate(profiling_);
    for (size_t i = 0; i < events.size(); ++i) {
      if (i == kMaxHeldLaunches) gate.Open();
      const bool timed = all_events || i == 0 || i + 1 == events.size();
      TESSERA_RETURN_IF_ERROR(kernels_[i % kernels_.size()].EnqueueOn(
          profiling_, i == 0 ? gate.events() : Events(), timed ? &events[i] : nullptr));
    }
    gate.Open();
    TESSERA_RETURN_IF_ERROR(gate.status());
    TESSERA_RETURN_IF_ERROR(events.back().Wait());
    return events;
  }

  Context profiling_;
  std::span<const Kernel> kernels_;
};

// Returns the runs for each sample.
absl::StatusOr<int> WarmUp(const Sampler& sampler, const TimingOptions& options) {
  // The first run may finish compiling a kernel, so it says little about the later ones.
  TESSERA_ASSIGN_OR_RETURN(double us, sampler.DeviceUs(1));
  const auto runs = [&] {
    const double wanted = options.runs_per_sample > 0 ? options.runs_per_sample : kSampleUs / us;
    return static_cast<int>(std::clamp<double>(std::ceil(wanted), 1, sampler.max_runs()));
  };
  const Stopwatch watch;
  do {
    TESSERA_ASSIGN_OR_RETURN(us, sampler.DeviceUs(runs()));
  } while (watch.us() < kWarmUpShare * options.seconds * 1e6);
  return runs();
}

// As a caller runs it: on the binding's own queue, without events.
absl::Status MeasureHost(const Binding& binding, int samples, Timing& timing) {
  std::vector<double> enqueue_us;
  std::vector<double> wall_us;
  for (int sample = 0; sample < samples; ++sample) {
    const Stopwatch watch;
    for (int run = 0; run < timing.runs_per_sample; ++run) TESSERA_RETURN_IF_ERROR(binding.Run());
    enqueue_us.push_back(watch.us() / timing.runs_per_sample);
    TESSERA_RETURN_IF_ERROR(binding.context().Finish());
    wall_us.push_back(watch.us() / timing.runs_per_sample);
  }
  timing.enqueue_us = Quantile(enqueue_us, 0.5);
  timing.wall_us = Quantile(wall_us, 0.5);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Timing> TimeBinding(const Binding& binding, const TimingOptions& options) {
  if (options.min_samples < 1 || options.max_samples < 1 || options.runs_per_sample < 0 ||
      !std::isfinite(options.seconds)) {
    return InvalidArgument("timing needs at least one sample, a finite time and no negative runs");
  }
  Timing timing;
  if (binding.kernels().empty()) return timing;
  TESSERA_RETURN_IF_ERROR(binding.context().Finish());
  TESSERA_ASSIGN_OR_RETURN(Context profiling,
                           binding.context().WithNewQueue(CL_QUEUE_PROFILING_ENABLE));
  const Sampler sampler(std::move(profiling), binding.kernels());
  TESSERA_ASSIGN_OR_RETURN(timing.runs_per_sample, WarmUp(sampler, options));

  std::vector<double>& us = timing.samples_us;
  for (const Stopwatch watch;
       timing.samples < options.max_samples &&
       (timing.samples < options.min_samples || watch.us() < options.seconds * 1e6);
       ++timing.samples) {
    TESSERA_ASSIGN_OR_RETURN(us.emplace_back(), sampler.DeviceUs(timing.runs_per_sample));
  }
  timing.median_us = Quantile(us, 0.5);
  timing.min_us = Quantile(us, 0);
  timing.spread_us = Quantile(us, 0.75) - Quantile(us, 0.25);

  const int extra_samples = std::clamp(timing.samples / 3, 1, kMaxExtraSamples);
  if (options.per_kernel) {
    TESSERA_ASSIGN_OR_RETURN(timing.kernels, sampler.KernelTimes(extra_samples));
  }
  TESSERA_RETURN_IF_ERROR(MeasureHost(binding, extra_samples, timing));
  return timing;
}

}  // namespace tessera

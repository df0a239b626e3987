#include "cl/plan/timer.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cl/runtime/internals.h"
#include "cl/writer/lowering.h"
#include "cl/writer/tensor_argument.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr int kMostLaunches = 64;
constexpr double kSampleUs = 2000;
// A generous guess at the host's cost, which sets how far it is allowed to run ahead.
constexpr double kHostUsPerLaunch = 22;
constexpr int kSamplesPerWarmUp = 5;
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

// A kernel that keeps the queue busy, on one work-item, while the host enqueues what follows. A
// user event would not do: NVIDIA's driver submits nothing until it is set, and then at the host's
// pace.
class Delay {
 public:
  static absl::StatusOr<Delay> Create(const Context& profiling) {
    const writer::Lowering lowering;
    writer::KernelWriter w("delay", lowering);
    const writer::TensorArgument out(w, "out", {.dtype = DataType::kU32, .access = Access::kWrite});
    const writer::Tile state = w.Var("state", writer::Tile::Integer(DataType::kU32, 1));
    w.For("step", {.end = w.Scalar("steps", DataType::kS32), .unroll = 1},
          [&](const writer::Tile&) { state.Assign((state ^ (state >> 7)) * 0x2545f491); });
    out.Store(out.Origin(), state);
    TESSERA_ASSIGN_OR_RETURN(const KernelSource source, w.Finish());
    TESSERA_ASSIGN_OR_RETURN(Kernel kernel, Kernel::Create(profiling, source));
    TESSERA_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(profiling, {DataType::kU32, {1}}));
    Delay delay(std::move(kernel), std::move(tensor));

    constexpr int kTrialSteps = 20000;
    Event done;
    TESSERA_RETURN_IF_ERROR(delay.Enqueue(kTrialSteps, &done));
    TESSERA_RETURN_IF_ERROR(delay.Enqueue(kTrialSteps, &done));
    TESSERA_RETURN_IF_ERROR(done.Wait());
    TESSERA_ASSIGN_OR_RETURN(const double us, ElapsedUs(done, done));
    delay.steps_per_us_ = kTrialSteps / std::max(us, 1.0);
    return delay;
  }

  absl::Status Enqueue(double us, Event* done = nullptr) {
    const auto steps = static_cast<int64_t>(std::min(us * steps_per_us_, 1e9));
    TESSERA_RETURN_IF_ERROR(
        kernel_.Bind({{{"out", out_}}, {{"steps", steps}}, Window::Of({1}), {{1, 1, 1}}}));
    return kernel_.Enqueue({}, done);
  }

 private:
  Delay(Kernel kernel, Tensor out) : kernel_(std::move(kernel)), out_(std::move(out)) {}

  Kernel kernel_;
  Tensor out_;
  double steps_per_us_ = 1;
};

class Sampler {
 public:
  Sampler(Context profiling, Delay delay, const Binding& binding)
      : profiling_(std::move(profiling)), delay_(std::move(delay)) {
    const auto list = [&](const Kernel& kernel) {
      kernels_.push_back(&kernel);
      return absl::OkStatus();
    };
    binding.ForEachLaunch(list).IgnoreError();
  }

  int max_runs() const { return std::max(kMostLaunches / static_cast<int>(kernels_.size()), 1); }

  // Finds roughly how long a run takes. The first may still finish compiling a kernel.
  absl::Status Calibrate() {
    TESSERA_RETURN_IF_ERROR(DeviceUs(1, 1).status());
    for (int round = 0; round < 2 && device_us_ < kSampleUs; ++round) {
      TESSERA_ASSIGN_OR_RETURN(const std::vector<double> us,
                               DeviceUs(1, round == 0 ? 1 : RunsFor(kSampleUs)));
      device_us_ = us.front();
    }
    return absl::OkStatus();
  }

  int RunsFor(double us) const {
    return static_cast<int>(std::clamp<double>(std::ceil(us / device_us_), 1, max_runs()));
  }
  double SampleUs(int runs) const { return runs * device_us_ + DelayUs(runs); }

  // The device does not rest between the samples, so its clock settles as under real load.
  absl::StatusOr<std::vector<double>> DeviceUs(int samples, int runs) {
    std::vector<std::vector<Event>> events(samples);
    for (std::vector<Event>& sample : events) {
      TESSERA_ASSIGN_OR_RETURN(sample, Enqueue(runs, /*all_events=*/false));
    }
    TESSERA_RETURN_IF_ERROR(events.back().back().Wait());
    std::vector<double> times;
    for (const std::vector<Event>& sample : events) {
      TESSERA_ASSIGN_OR_RETURN(const double us, ElapsedUs(sample.front(), sample.back()));
      times.push_back(us / runs);
    }
    return times;
  }

  absl::StatusOr<std::vector<Timing::KernelTime>> KernelTimes(int samples) {
    std::vector<std::vector<double>> us(kernels_.size());
    for (int sample = 0; sample < samples; ++sample) {
      TESSERA_ASSIGN_OR_RETURN(const std::vector<Event> events, Enqueue(1, /*all_events=*/true));
      TESSERA_RETURN_IF_ERROR(events.back().Wait());
      for (size_t i = 0; i < us.size(); ++i) {
        TESSERA_ASSIGN_OR_RETURN(us[i].emplace_back(), ElapsedUs(events[i], events[i]));
      }
    }
    std::vector<Timing::KernelTime> times(us.size());
    for (size_t i = 0; i < us.size(); ++i) times[i] = {kernels_[i]->name(), Quantile(us[i], 0.5)};
    return times;
  }

 private:
  // None if the host gains on the device anyway.
  double DelayUs(int runs) const {
    const double host_us = kHostUsPerLaunch * static_cast<double>(kernels_.size());
    return device_us_ > host_us ? 0 : (runs + 2) * host_us - runs * device_us_;
  }

  // An event for each launch, of which only the first and last are real unless `all_events`.
  absl::StatusOr<std::vector<Event>> Enqueue(int runs, bool all_events) {
    if (DelayUs(runs) > 0) TESSERA_RETURN_IF_ERROR(delay_.Enqueue(DelayUs(runs)));
    std::vector<Event> events(runs * kernels_.size());
    for (size_t i = 0; i < events.size(); ++i) {
      const bool timed = all_events || i == 0 || i + 1 == events.size();
      TESSERA_RETURN_IF_ERROR(
          kernels_[i % kernels_.size()]->EnqueueBare(profiling_, timed ? &events[i] : nullptr));
    }
    return events;
  }

  Context profiling_;
  Delay delay_;
  std::vector<const Kernel*> kernels_;  // Of each launch.
  double device_us_ = 0;
};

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
  const ErrorScope error_scope(binding.context(), ErrorScope::Faults::kIgnore);
  TESSERA_RETURN_IF_ERROR(binding.context().Finish());
  TESSERA_ASSIGN_OR_RETURN(const Context profiling,
                           binding.context().WithNewQueue(CL_QUEUE_PROFILING_ENABLE));
  const ErrorScope profiling_scope(profiling, ErrorScope::Faults::kIgnore);
  // Kernels that a failure left running would race with the caller's next use of the tensors.
  absl::Cleanup drain = [&] {
    profiling.Finish().IgnoreError();
    binding.context().Finish().IgnoreError();
  };
  TESSERA_ASSIGN_OR_RETURN(Delay delay, Delay::Create(profiling));
  Sampler sampler(profiling, std::move(delay), binding);
  TESSERA_RETURN_IF_ERROR(sampler.Calibrate());
  timing.runs_per_sample = options.runs_per_sample > 0
                               ? std::min(options.runs_per_sample, sampler.max_runs())
                               : sampler.RunsFor(kSampleUs);
  const double fitting = options.seconds * 1e6 / sampler.SampleUs(timing.runs_per_sample);
  timing.samples = static_cast<int>(
      std::min<double>(std::max<double>(fitting, options.min_samples), options.max_samples));

  const int warm_up = 1 + timing.samples / kSamplesPerWarmUp;
  std::vector<double>& us = timing.samples_us;
  TESSERA_ASSIGN_OR_RETURN(us, sampler.DeviceUs(warm_up + timing.samples, timing.runs_per_sample));
  us.erase(us.begin(), us.begin() + warm_up);
  timing.median_us = Quantile(us, 0.5);
  timing.min_us = Quantile(us, 0);
  timing.spread_us = Quantile(us, 0.75) - Quantile(us, 0.25);

  const int extra_samples = std::clamp(timing.samples / 3, 1, kMaxExtraSamples);
  if (options.per_kernel) {
    TESSERA_ASSIGN_OR_RETURN(timing.kernels, sampler.KernelTimes(extra_samples));
  }
  TESSERA_RETURN_IF_ERROR(profiling.Finish());
  TESSERA_RETURN_IF_ERROR(MeasureHost(binding, extra_samples, timing));
  std::move(drain).Cancel();
  return timing;
}

}  // namespace tessera

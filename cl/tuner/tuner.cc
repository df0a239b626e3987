#include "cl/tuner/tuner.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cl/tuner/clocks.h"
#include "cl/tuner/output_check.h"
#include "cl/tuner/scratch.h"
#include "core/status.h"
#include "core/threads.h"

namespace tessera {
namespace {

constexpr TimingOptions kScreening = {.min_samples = 3, .max_samples = 10, .seconds = 0.01};
constexpr TimingOptions kRound = {.min_samples = 3, .max_samples = 20, .seconds = 0.03};
constexpr double kScreeningShareOfBudget = 0.75;
// However steady the rounds are, a smaller lead does not last from one process to the next.
constexpr double kSmallestLead = 0.02;

struct Limits {
  size_t candidates;
  size_t finalists;
  int rounds;
};

Limits LimitsOf(Effort effort) {
  if (effort == Effort::kQuick) return {8, 1, 3};
  if (effort == Effort::kNormal) return {32, 2, 5};
  return {std::numeric_limits<size_t>::max(), 3, 5};
}

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

struct Contender {
  double median_us() const { return Median(medians_us); }
  // The larger of the variation between rounds and that within one.
  double noise_us() const {
    const auto [low, high] = std::minmax_element(medians_us.begin(), medians_us.end());
    return std::max((*high - *low) / 2, Median(spreads_us));
  }

  Plan plan;
  std::vector<double> medians_us;
  std::vector<double> spreads_us;
};

bool IsFaster(const Contender& a, const Contender& b) { return a.median_us() < b.median_us(); }

std::string Describe(const Variant& variant, const absl::Status& status) {
  return absl::StrCat(FormatVariant(variant), ": ", status.message());
}

class Search {
 public:
  Search(Plan heuristic, const Implementation& implementation, const TuneOptions& options,
         const Clocks& clocks, double start)
      : heuristic_{std::move(heuristic)},
        implementation_(implementation),
        options_(options),
        clocks_(clocks),
        limits_(LimitsOf(options.effort)),
        start_(start) {}

  absl::StatusOr<TuneResult> Run() {
    const DeviceInfo device = PlanningInfo(context());
    const std::vector<Variant> variants = implementation_.variants(problem(), device);
    TESSERA_ASSIGN_OR_RETURN(tensors_, ScratchTensors(context(), problem(), ScratchData::kRandom));
    TESSERA_RETURN_IF_ERROR(Time(heuristic_, kScreening));

    std::vector<Contender> finalists = Screen(Candidates(variants));
    if (!finalists.empty()) {
      TESSERA_ASSIGN_OR_RETURN(finalists, FastestRightOnes(finalists, variants.front()));
    }
    TESSERA_ASSIGN_OR_RETURN(const Contender winner, Confirm(std::move(finalists)));

    result_.improved = winner.plan.variant() != heuristic_.plan.variant();
    result_.entry = TuningEntry::For(device, problem(), winner.plan.variant(), &implementation_);
    result_.entry.median_us = winner.median_us();
    result_.entry.heuristic_us = heuristic_.median_us();
    return result_;
  }

 private:
  const Context& context() const { return heuristic_.plan.context(); }
  const Problem& problem() const { return heuristic_.plan.problem(); }

  absl::StatusOr<Plan> PlanOf(const Variant& variant) const {
    return Plan::Create(context(), problem(), implementation_, {.variant = variant});
  }

  absl::Status Time(Contender& contender, const TimingOptions& options) const {
    TESSERA_ASSIGN_OR_RETURN(const Timing timing, clocks_.time(contender.plan, tensors_, options));
    contender.medians_us.push_back(timing.median_us);
    contender.spreads_us.push_back(timing.spread_us);
    return absl::OkStatus();
  }

  bool OutOfTime() const {
    return options_.budget_seconds.has_value() &&
           clocks_.seconds() - start_ >= kScreeningShareOfBudget * *options_.budget_seconds;
  }

  std::vector<Variant> Candidates(std::vector<Variant> variants) const {
    // The simplest is listed first, but is the least promising.
    if (!variants.empty()) std::rotate(variants.begin(), variants.begin() + 1, variants.end());
    std::erase(variants, heuristic_.plan.variant());
    variants.resize(std::min(variants.size(), limits_.candidates));
    return variants;
  }

  // Those that seem faster than the heuristic's choice, fastest first.
  std::vector<Contender> Screen(const std::vector<Variant>& candidates) {
    std::vector<Contender> faster;
    std::vector<absl::StatusOr<Plan>> batch;
    const size_t batch_size = CoreCount();
    for (size_t i = 0; i < candidates.size() && !OutOfTime(); ++i) {
      // In batches, so that nothing compiles during a timing, or long after the budget is spent.
      if (i % batch_size == 0) {
        batch = ParallelMap(std::min(batch_size, candidates.size() - i),
                            [&](size_t j) { return PlanOf(candidates[i + j]); });
      }
      const absl::StatusOr<Plan>& plan = batch[i % batch_size];
      absl::Status status = plan.status();
      if (status.ok()) {
        Contender contender{*plan};
        status = Time(contender, kScreening);
        if (status.ok() && IsFaster(contender, heuristic_)) faster.push_back(std::move(contender));
      }
      if (!status.ok()) result_.failures.push_back(Describe(candidates[i], status));
      ++result_.tried;
      if (options_.progress) options_.progress(result_.tried, static_cast<int>(candidates.size()));
    }
    std::stable_sort(faster.begin(), faster.end(), IsFaster);
    return faster;
  }

  absl::StatusOr<std::vector<Contender>> FastestRightOnes(const std::vector<Contender>& contenders,
                                                          const Variant& simplest) {
    TESSERA_ASSIGN_OR_RETURN(const Plan trusted, PlanOf(simplest));
    TESSERA_ASSIGN_OR_RETURN(const OutputCheck check, OutputCheck::Create(trusted));
    std::vector<Contender> right;
    for (const Contender& contender : contenders) {
      if (right.size() == limits_.finalists) break;
      const absl::Status status = check.Check(contender.plan);
      if (status.ok()) {
        // Without its screening time: the best of many timings is partly luck.
        right.push_back({contender.plan});
      } else {
        (absl::IsDataLoss(status) ? result_.mismatches : result_.failures)
            .push_back(Describe(contender.plan.variant(), status));
      }
    }
    return right;
  }

  // The fastest finalist that leads by more than the noise, or else the heuristic's choice.
  absl::StatusOr<Contender> Confirm(std::vector<Contender> finalists) {
    if (finalists.empty()) return heuristic_;
    heuristic_.medians_us.clear();
    heuristic_.spreads_us.clear();
    for (int round = 0; round < limits_.rounds; ++round) {
      TESSERA_RETURN_IF_ERROR(Time(heuristic_, kRound));
      for (Contender& finalist : finalists) TESSERA_RETURN_IF_ERROR(Time(finalist, kRound));
    }
    std::stable_sort(finalists.begin(), finalists.end(), IsFaster);
    for (const Contender& finalist : finalists) {
      const double noise = std::max(heuristic_.noise_us() + finalist.noise_us(),
                                    kSmallestLead * heuristic_.median_us());
      if (heuristic_.median_us() - finalist.median_us() > noise) return finalist;
    }
    return heuristic_;
  }

  Contender heuristic_;
  const Implementation& implementation_;
  const TuneOptions& options_;
  const Clocks& clocks_;
  const Limits limits_;
  const double start_;
  Tensors tensors_;
  TuneResult result_;
};

double SteadySeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

absl::StatusOr<Timing> TimePlan(const Plan& plan, const Tensors& tensors,
                                const TimingOptions& options) {
  TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan.Bind(tensors));
  return TimeBinding(binding, options);
}

}  // namespace

absl::StatusOr<TuneResult> TuneWithClocks(const Context& context, const Problem& problem,
                                          const Implementation& implementation,
                                          const TuneOptions& options, const Clocks& clocks) {
  if (options.budget_seconds.has_value() && !(*options.budget_seconds >= 0)) {
    return InvalidArgument("tune: the budget is ", *options.budget_seconds,
                           " seconds, but must be 0 or more");
  }
  const double start = clocks.seconds();
  TESSERA_ASSIGN_OR_RETURN(Plan heuristic, Plan::Create(context, problem, implementation));
  return Search(std::move(heuristic), implementation, options, clocks, start).Run();
}

absl::StatusOr<TuneResult> Tune(const Context& context, const Problem& problem,
                                const Implementation& implementation, const TuneOptions& options) {
  return TuneWithClocks(context, problem, implementation, options, {SteadySeconds, TimePlan});
}

}  // namespace tessera

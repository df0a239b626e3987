// `tessera conform` on cases: hands them to worker processes, and journals and prints the results.

#include <algorithm>
#include <atomic>
#include <csignal>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "conformance/check/result.h"
#include "conformance/generate/coverage.h"
#include "conformance/generate/tiers.h"
#include "conformance/report/report.h"
#include "conformance/runner/journal.h"
#include "conformance/runner/pool.h"
#include "conformance/runner/process.h"
#include "conformance/runner/progress.h"
#include "conformance/runner/protocol.h"
#include "conformance/runner/serve.h"
#include "conformance/runner/triage.h"
#include "core/status.h"
#include "core/threads.h"
#include "tools/commands/commands.h"
#include "tools/commands/conform/run_identity.h"
#include "tools/commands/conform/worklist.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/commands/shared/interrupt.h"
#include "tools/io/console.h"
#include "tools/io/report_lock.h"

namespace tessera {
namespace {

using conformance::Outcome;
using conformance::Result;
using runner::Seconds;
using runner::Task;

constexpr double kSecondsBetweenLines = 30;  // Of progress, where there is no terminal.

class Campaign {
 public:
  Campaign(const CommonFlags& common, const ConformFlags& flags, Worklist worklist,
           std::vector<std::string> environment)
      : flags_(flags),
        folder_(ReportFolderOf(common, flags)),
        random_seconds_(flags.random_seconds.value_or(std::numeric_limits<double>::infinity())),
        worklist_(std::move(worklist)),
        results_(worklist_.report.results),
        checked_(results_.size()) {
    pool_ = {.command = {"/proc/self/exe", kConformWorker, "--device", common.device, "--target",
                         std::string(NameOf(worklist_.report.device.target))},
             .environment = std::move(environment),
             .device = runner::DeviceKey(worklist_.report.device),
             .jobs = flags.jobs > 0 ? flags.jobs : static_cast<int>(CoreCount()),
             .timeout_seconds = flags.timeout_seconds,
             .seed = worklist_.report.seed,
             .twice = flags.twice,
             .interrupted = Interrupted,
             .on_output = PrintRelayed,
             .on_bad_exit = [this](const absl::Status& status) {
               Print(absl::StrCat("FAILED: after its last case, ", status.message()));
               bad_exit_ = true;
             }};
  }

  absl::StatusOr<ExitStatus> Run(const runner::RunIdentity& software) {
    TESSERA_RETURN_IF_ERROR(OpenJournal(software));
    Announce();
    CatchInterrupts();
    // If SIGCHLD were ignored, waitpid could not tell how a worker ended.
    std::signal(SIGCHLD, SIG_DFL);
    absl::Status status = Sweep();
    DropUnchecked();
    if (status.ok()) status = ExamineFailures();
    folder_.keeps_failures |= !status.ok();
    if (absl::IsCancelled(status)) status = absl::OkStatus();
    status.Update(CountGoals());
    // An interrupted run's own journal stays, or --resume would go on from the earlier one.
    if (journal_ && worklist_.report.unchecked == 0 &&
        conformance::Summary::Of(results_).skipped == std::ssize(results_))
      journal_->RestoreEarlier();
    if (worklist_.report.unchecked > 0 && journal_)
      Print("To check the rest, run the same command with --resume.");
    TESSERA_ASSIGN_OR_RETURN(const ExitStatus verdict,
                             WriteReportAndSummary(worklist_.report, folder_));
    TESSERA_RETURN_IF_ERROR(status);
    return bad_exit_ ? ExitStatus::kMismatch : verdict;
  }

 private:
  absl::Status OpenJournal(const runner::RunIdentity& software) {
    if (flags_.report.empty() || worklist_.random) return absl::OkStatus();
    runner::RunIdentity identity = SweepIdentity(worklist_.report, flags_.twice);
    identity.insert(identity.end(), software.begin(), software.end());
    journal_.emplace(flags_.report, std::move(identity));
    if (!flags_.resume) return journal_->Start();
    TESSERA_ASSIGN_OR_RETURN(runner::Journal::Resumed resumed,
                             journal_->Resume(results_, flags_.timeout_seconds));
    checked_ = std::move(resumed.checked);
    if (resumed.damaged_lines > 0)
      PrintWarnings({absl::StrCat("the journal has ",
                                  CountOf(resumed.damaged_lines, "damaged line, whose case runs",
                                          "damaged lines, whose cases run"),
                                  " again")});
    return absl::OkStatus();
  }

  void Announce() {
    const conformance::Report& report = worklist_.report;
    const std::string what =
        worklist_.random
            ? absl::StrCat("random cases from seed ", report.seed, " for ",
                           runner::FormatClock(std::min(random_seconds_, 1e9)))
            : absl::StrCat(CountOf(results_.size(), "case", "cases"),
                           report.tier.empty() ? "" : " of the " + report.tier + " tier");
    PrintChecking(
        report.selection.empty()
            ? what
            : absl::StrCat(what, ", narrowed by ", conformance::ShellWords(report.selection), ","),
        report.device);
    if (!worklist_.random) progress_.total = std::ssize(results_);
    if (const int64_t earlier = std::count(checked_.begin(), checked_.end(), true); earlier > 0)
      Print(absl::StrCat("Resuming after ", earlier, " of them"));
    for (size_t i = 0; i < results_.size(); ++i) {
      if (checked_[i]) ShowResult(results_[i]);
    }
  }

  void ShowResult(Result& result) {
    ++progress_.done;
    if (result.outcome == Outcome::kSkipped) {
      Print(absl::StrCat("skipped: ", result.line, ": ", result.message));
      return;
    }
    result.known_failure = worklist_.known.ReasonFor(result.line);
    if (result.outcome == Outcome::kPassed) return;
    ++progress_.failed;
    if (result.known_failure.empty())
      Print(absl::StrCat("FAILED: ", result.message, "\n  ", Command(result)));
  }

  std::string Command(const Result& result) const {
    return conformance::ReproCommand(result, worklist_.report.seed, worklist_.report.repro_flags);
  }

  absl::Status Sweep() {
    // Compiling is most of the cost, so every batch counts the same in the estimate of the time
    // left.
    std::vector<std::vector<size_t>> pending;
    std::vector<double> weights(results_.size());
    for (const conformance::BatchRange& batch : worklist_.batches) {
      std::vector<size_t> indices;
      for (size_t i = batch.begin; i < batch.end; ++i) {
        if (!checked_[i]) indices.push_back(i);
      }
      for (const size_t i : indices) weights[i] = 1.0 / indices.size();
      if (!indices.empty()) pending.push_back(std::move(indices));
    }
    const double start = Seconds();
    size_t handed_out = 0;  // Batches, or random cases.
    const auto next_listed = [&] {
      std::vector<Task> tasks;
      if (handed_out == pending.size()) return tasks;
      for (const size_t i : pending[handed_out++]) tasks.push_back({i, results_[i]});
      return tasks;
    };
    const auto next_random = [&] {
      std::vector<Task> tasks;
      while (tasks.empty() && Seconds() < start + random_seconds_ && !Interrupted()) {
        for (Result& described : worklist_.random())
          tasks.push_back({handed_out++, std::move(described)});
      }
      return tasks;
    };
    const auto done = [&](const Task& task, Result result) {
      if (task.index < weights.size()) progress_.share += weights[task.index] / pending.size();
      return Keep(task, std::move(result));
    };
    double last_line = start;
    const auto tick = [&] {
      const double now = Seconds();
      if (worklist_.random) progress_.share = (now - start) / random_seconds_;
      ShowProgress(progress_.Line(now - start));
      if (ShowsProgress() || now < last_line + kSecondsBetweenLines) return;
      PrintRelayed(progress_.Line(now - start) + "\n");
      last_line = now;
    };
    return runner::CheckAll(
        pool_, {.next = [&] { return worklist_.random ? next_random() : next_listed(); },
                .done = done,
                .tick = tick,
                .seconds = random_seconds_});
  }

  absl::Status Keep(const Task& task, Result result) {
    if (task.index >= results_.size()) {
      results_.resize(task.index + 1);
      checked_.resize(task.index + 1);
    }
    const absl::Status written =
        journal_ ? journal_->Append(runner::FormatRecord(task.index, task.described.line, result))
                 : absl::OkStatus();
    checked_[task.index] = true;
    ShowResult(results_[task.index] = std::move(result));
    return written;
  }

  void DropUnchecked() {
    std::vector<Result> all = std::exchange(results_, {});
    for (size_t i = 0; i < all.size(); ++i) {
      if (checked_[i]) results_.push_back(std::move(all[i]));
    }
    if (!worklist_.random) worklist_.report.unchecked = std::ssize(all) - std::ssize(results_);
  }

  void ShowTriage(const Result& failure) const {
    if (failure.shrunk_line.empty() && failure.saved_in.empty()) return;
    std::string text = "Failure of " + failure.line;
    if (!failure.shrunk_line.empty())
      absl::StrAppend(&text, "\n  shrinks to: ", Command({.line = failure.shrunk_line}));
    if (!failure.saved_in.empty())
      absl::StrAppend(&text, "\n  tensors and kernels: ", flags_.report, "/", failure.saved_in);
    Print(text);
  }

  // A run with a journal has every result by now, so the indices are still the journal's.
  absl::Status ExamineFailures() {
    const std::vector<size_t> chosen = runner::ChooseFailures(results_, flags_.shrink);
    if (chosen.empty()) return absl::OkStatus();
    const ProgressLine progress_line("Shrinking " + CountOf(chosen.size(), "failure", "failures"));
    return runner::TriageFailures(
        pool_, chosen, results_,
        {folder_, worklist_.report.seed, flags_.shrink_seconds, worklist_.report.repro_flags},
        [&](size_t index, bool fresh) {
          ShowTriage(results_[index]);
          if (!fresh || !journal_) return absl::OkStatus();
          return journal_->Append(runner::FormatRecord(index, "", results_[index]));
        });
  }

  absl::Status CountGoals() {
    conformance::Report& report = worklist_.report;
    // Listing the goals takes seconds, so it is done only for a run that finished, and that either
    // writes a report or must reach them all.
    if (!worklist_.has_goals || report.unchecked > 0) return absl::OkStatus();
    TESSERA_ASSIGN_OR_RETURN(const conformance::Tier tier, conformance::ParseTier(report.tier));
    if (flags_.report.empty() && tier != conformance::Tier::kFull) return absl::OkStatus();
    const ProgressLine progress_line("Counting what the cases reached");
    TESSERA_ASSIGN_OR_RETURN(report.goals, conformance::GoalsOf(report.device, flags_.ops, tier));
    conformance::CountGoals(results_, report.goals);
    return absl::OkStatus();
  }

  const ConformFlags& flags_;
  conformance::ReportFolder folder_;
  const double random_seconds_;
  Worklist worklist_;
  std::vector<Result>& results_;  // The report's.
  std::vector<bool> checked_;
  runner::PoolOptions pool_;
  std::optional<runner::Journal> journal_;
  runner::Progress progress_;
  std::atomic<bool> bad_exit_ = false;
};

}  // namespace

absl::StatusOr<ExitStatus> RunConform(const CommonFlags& common, const ConformFlags& flags) {
  ReportLock lock;
  TESSERA_RETURN_IF_ERROR(lock.Take({flags.report}));
  if (!common.model.path.empty()) return RunModelConform(common, flags);
  ShareKernelsAmongGroupSizes();
  if (flags.graph_seconds) return RunGraphConform(common, flags);
  std::vector<std::string> environment = runner::Environment();
  const runner::RunIdentity software =
      flags.report.empty() ? runner::RunIdentity() : SoftwareIdentity();
  TESSERA_ASSIGN_OR_RETURN(Worklist worklist, MakeWorklist(common, flags));
  return Campaign(common, flags, std::move(worklist), std::move(environment)).Run(software);
}

absl::StatusOr<ExitStatus> RunConformWorker(const CommonFlags& common) {
  TESSERA_RETURN_IF_ERROR(runner::Serve([&] { return OpenContext(common); }, FindImplementation));
  return ExitStatus::kSuccess;
}

}  // namespace tessera

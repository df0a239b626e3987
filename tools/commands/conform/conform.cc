// `tessera conform` on cases: hands them to worker processes, and journals and prints the results.

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iterator>
#include <limits>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/check/result.h"
#include "conformance/generate/coverage.h"
#include "conformance/generate/tiers.h"
#include "conformance/report/report.h"
#include "conformance/runner/journal.h"
#include "conformance/runner/ledger.h"
#include "conformance/runner/pool.h"
#include "conformance/runner/process.h"
#include "conformance/runner/progress.h"
#include "conformance/runner/protocol.h"
#include "conformance/runner/triage.h"
#include "core/status.h"
#include "core/threads.h"
#include "tools/commands/commands.h"
#include "tools/commands/conform/run_identity.h"
#include "tools/commands/conform/users_cases.h"
#include "tools/commands/conform/worklist.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/commands/shared/interrupt.h"
#include "tools/commands/shared/user_files.h"
#include "tools/io/console.h"
#include "tools/io/report_lock.h"

namespace tessera {
namespace {

using conformance::Outcome;
using conformance::Result;
using runner::Seconds;
using runner::Task;

constexpr double kSecondsBetweenLines = 30;  // Of progress, where there is no terminal.
constexpr int kMostPrintedFailures = 10;

class Campaign {
 public:
  Campaign(const CommonFlags& common, const ConformFlags& flags, Worklist worklist,
           std::vector<std::string> environment)
      : flags_(flags),
        folder_(ReportFolderOf(common, flags)),
        random_seconds_(flags.random_seconds.value_or(std::numeric_limits<double>::infinity())),
        has_given_inputs_(!common.model.inputs.empty()),
        worklist_(std::move(worklist)),
        identity_(SweepIdentity(worklist_, flags)),
        results_(worklist_.report.results),
        known_cases_(results_.size()),
        ledger_(std::exchange(results_, {}), worklist_.batches) {
    pool_ = {.command = {"/proc/self/exe", kConformWorker, "--device", common.device, "--target",
                         std::string(NameOf(worklist_.report.device.target))},
             .environment = std::move(environment),
             .device = runner::DeviceKey(worklist_.report.device),
             .jobs = flags.jobs > 0 ? flags.jobs : static_cast<int>(CoreCount()),
             .timeout_seconds = flags.timeout_seconds,
             .seed = worklist_.report.seed,
             .twice = flags.twice,
             .times = flags.times,
             .interrupted = Interrupted,
             .on_output = PrintRelayed,
             .on_bad_exit = [this](const absl::Status& status) {
               Print(absl::StrCat("FAILED: after its last case, ", status.message()));
               bad_exit_ = true;
             }};
    std::ranges::copy(UserFileFlags(common), std::back_inserter(pool_.command));
    std::ranges::copy(UserFilesIdentity(common), std::back_inserter(identity_));
  }

  absl::StatusOr<ExitStatus> Run(const runner::RunIdentity& software) {
    TESSERA_RETURN_IF_ERROR(OpenJournal(software));
    Announce();
    CatchInterrupts();
    // If SIGCHLD were ignored, waitpid could not tell how a worker ended.
    std::signal(SIGCHLD, SIG_DFL);
    absl::Status status = Sweep();
    CloseLedger();
    FindGroups();
    if (status.ok()) status = ExamineFailures();
    folder_.keeps_failures |= !status.ok();
    if (absl::IsCancelled(status)) status = absl::OkStatus();
    status.Update(CountGoals());
    // An interrupted run's own journal stays, or --resume would go on from the earlier one.
    std::optional<runner::Journal>& journal = ledger_.journal();
    if (journal && worklist_.report.unchecked == 0 &&
        conformance::Summary::Of(results_).skipped == std::ssize(results_))
      journal->RestoreEarlier();
    if (worklist_.report.unchecked > 0 && journal)
      Print("To check the rest, run the same command with --resume.");
    TESSERA_ASSIGN_OR_RETURN(const ExitStatus verdict,
                             WriteReportAndSummary(worklist_.report, folder_, groups_));
    TESSERA_RETURN_IF_ERROR(status);
    return bad_exit_ ? ExitStatus::kMismatch : verdict;
  }

 private:
  absl::Status OpenJournal(const runner::RunIdentity& software) {
    if (flags_.report.empty() || worklist_.random) return absl::OkStatus();
    identity_.insert(identity_.end(), software.begin(), software.end());
    if (!flags_.resume) return ledger_.Start({flags_.report, identity_});
    TESSERA_ASSIGN_OR_RETURN(const int damaged,
                             ledger_.Resume({flags_.report, identity_}, flags_.timeout_seconds));
    if (damaged > 0)
      PrintWarnings({absl::StrCat(
          "the journal has ",
          CountOf(damaged, "damaged line, whose case runs", "damaged lines, whose cases run"),
          " again")});
    return absl::OkStatus();
  }

  size_t CountBatches() const { return worklist_.batches.size() + worklist_.lazy_batches; }

  void Announce() {
    const conformance::Report& report = worklist_.report;
    const std::string what =
        worklist_.random
            ? absl::StrCat("random cases from seed ", report.seed, " for ",
                           runner::FormatClock(std::min(random_seconds_, 1e9)))
            : absl::StrCat(worklist_.lazy_batches > 0 ? CountOf(CountBatches(), "batch", "batches")
                                                      : CountOf(known_cases_, "case", "cases"),
                           report.tier.empty() ? "" : " of the " + report.tier + " tier");
    PrintChecking(
        report.selection.empty()
            ? what
            : absl::StrCat(what, ", narrowed by ", conformance::ShellWords(report.selection), ","),
        report.device);
    if (!worklist_.random && worklist_.lazy_batches == 0) progress_.total = known_cases_;
    size_t earlier = 0;
    ledger_.ForEachChecked([&](const Result&) { ++earlier; });
    if (earlier > 0) Print("Resuming after " + CountOf(earlier, "case", "cases"));
    ledger_.ForEachChecked([&](const Result& result) { ShowResult(result); });
  }

  void ShowResult(const Result& result) {
    ++progress_.done;
    if (result.outcome == Outcome::kSkipped && flags_.verbose)
      Print(absl::StrCat("skipped: ", result.line, ": ", result.message));
    if (result.outcome == Outcome::kPassed && has_given_inputs_)
      Print(absl::StrCat("passed: ", result.line, ": ", result.message));
    if (result.outcome != Outcome::kFailed) return;
    ++progress_.failed;
    if (!worklist_.known.ReasonFor(result.line).empty()) return;
    if (flags_.verbose || ++printed_failures_ <= kMostPrintedFailures) {
      Print(absl::StrCat("FAILED: ", result.message, "\n  ", worklist_.report.Repro(result.line)));
    } else if (printed_failures_ == kMostPrintedFailures + 1) {
      Print("More cases fail. All are grouped at the end, and --verbose prints each.");
    }
  }

  // The next batch's number, or nothing at the end.
  std::optional<size_t> TakeBatch(double start) {
    const std::lock_guard lock(ledger_mutex_);
    if (Interrupted()) return std::nullopt;
    if (worklist_.random && Seconds() < start + random_seconds_) return handed_out_++;
    if (handed_out_ < pending_.size()) return pending_[handed_out_++];
    return std::nullopt;
  }

  std::vector<Result> ListBatch(size_t batch) {
    if (!worklist_.random) return worklist_.list_batch(batch - worklist_.batches.size());
    const std::lock_guard lock(random_mutex_);
    return worklist_.random();
  }

  absl::StatusOr<std::vector<Task>> NextTasks(double start) {
    while (const std::optional<size_t> batch = TakeBatch(start)) {
      std::unique_lock lock(ledger_mutex_);
      if (!ledger_.IsListed(*batch)) {
        lock.unlock();
        std::vector<Result> described = ListBatch(*batch);
        if (worklist_.random && described.empty()) continue;
        lock.lock();
        TESSERA_RETURN_IF_ERROR(ledger_.List(*batch, std::move(described)));
      }
      std::vector<Task> tasks = ledger_.Unchecked(*batch);
      if (tasks.empty()) {
        ++batches_done_;
        continue;
      }
      // Compiling is most of the cost, so every batch counts the same in the estimate of the time
      // left.
      shares_.resize(std::max(shares_.size(), tasks.back().index + 1));
      for (const Task& task : tasks) shares_[task.index] = 1.0 / tasks.size();
      return tasks;
    }
    return std::vector<Task>();
  }

  absl::Status Keep(const Task& task, Result result) {
    // For the passes of a tier it would only swell the journal and the report.
    if (result.outcome == Outcome::kPassed && !worklist_.report.tier.empty()) result.worst.reset();
    ShowResult(result);
    const std::lock_guard lock(ledger_mutex_);
    batches_done_ += shares_[task.index];
    if (!worklist_.random) progress_.share = batches_done_ / pending_.size();
    return ledger_.Record(task.index, std::move(result));
  }

  absl::Status Sweep() {
    for (size_t batch = 0; batch < CountBatches(); ++batch) {
      if (!ledger_.IsListed(batch) || !ledger_.Unchecked(batch).empty()) pending_.push_back(batch);
    }
    const double start = Seconds();
    double last_line = start;
    const auto tick = [&] {
      const double now = Seconds();
      if (worklist_.random) progress_.share = (now - start) / random_seconds_;
      ShowProgress(progress_.Line(now - start));
      if (ShowsProgress() || now < last_line + kSecondsBetweenLines) return;
      PrintRelayed(progress_.Line(now - start) + "\n");
      last_line = now;
    };
    TESSERA_RETURN_IF_ERROR(runner::CheckAll(
        pool_,
        {.next = [&] { return NextTasks(start); },
         .done = [&](const Task& task, Result result) { return Keep(task, std::move(result)); },
         .tick = tick,
         .seconds = random_seconds_}));
    return Interrupted() ? absl::CancelledError("interrupted") : absl::OkStatus();
  }

  void CloseLedger() {
    if (!worklist_.random) {
      const size_t unlisted = CountBatches() - std::min(CountBatches(), ledger_.listed_batches());
      worklist_.report.unchecked = ledger_.CountUnchecked() + static_cast<int64_t>(unlisted);
      if (unlisted > 0)
        Print(CountOf(unlisted, "batch is not yet listed, and counts",
                      "batches are not yet listed, and each counts") +
              " as one unchecked case.");
    }
    results_ = ledger_.TakeChecked();
    worklist_.known.Mark(results_);
  }

  void FindGroups() {
    const ProgressLine progress_line("Grouping the failures");
    groups_ = conformance::GroupFailures(conformance::Column::Of(worklist_.report).results);
  }

  absl::Status ExamineFailures() {
    const std::vector<size_t> chosen = runner::ChooseFailures(
        results_, groups_, flags_.shrink.value_or(std::max<int>(kUsualShrinks, groups_.size())));
    if (chosen.empty()) return absl::OkStatus();
    runner::TriageOptions options = {folder_, worklist_.report.seed, flags_.shrink_seconds,
                                     worklist_.report.repro_flags};
    std::set<const Result*> examples;  // Each is printed with its group.
    for (const conformance::FailureGroup& group : groups_) {
      examples.insert(&group.example());
      if (group.matched_failures > group.matched_passes) options.rules.push_back(*group.rule);
    }
    const ProgressLine progress_line("Shrinking " + CountOf(chosen.size(), "failure", "failures"));
    return runner::TriageFailures(pool_, chosen, results_, options, [&](size_t index, bool fresh) {
      const Result& failure = results_[index];
      const std::string text = TriageText(failure, worklist_.report, flags_.report);
      if (!text.empty() && !examples.contains(&failure)) Print("Failure of " + failure.line + text);
      return fresh ? ledger_.Amend(index, failure) : absl::OkStatus();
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
    conformance::CountGoals(report.device, results_, report.goals);
    return absl::OkStatus();
  }

  const ConformFlags& flags_;
  conformance::ReportFolder folder_;
  const double random_seconds_;
  const bool has_given_inputs_;
  Worklist worklist_;
  runner::RunIdentity identity_;
  std::vector<Result>& results_;  // The report's. The ledger holds them during the sweep.
  const size_t known_cases_;      // Those that were listed before it.
  runner::Ledger ledger_;
  std::mutex ledger_mutex_;
  std::mutex random_mutex_;
  std::vector<size_t> pending_;  // The batches that had work left at the start.
  size_t handed_out_ = 0;
  double batches_done_ = 0;
  std::vector<double> shares_;  // Each case's share of its batch.
  int printed_failures_ = 0;
  std::vector<conformance::FailureGroup> groups_;
  runner::PoolOptions pool_;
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
  if (!common.kernel.empty()) TESSERA_RETURN_IF_ERROR(CheckKernelSuitsOperators(flags.ops));
  TESSERA_ASSIGN_OR_RETURN(Worklist worklist, MakeWorklist(common, flags));
  if (HasUsersKernels()) TESSERA_RETURN_IF_ERROR(TryUsersKernels(common, worklist));
  return Campaign(common, flags, std::move(worklist), std::move(environment)).Run(software);
}

}  // namespace tessera

#include "conformance/runner/triage.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cl/ops/registry.h"
#include "cl/runtime/files.h"
#include "conformance/check/check.h"
#include "conformance/check/shrink.h"
#include "core/status.h"
#include "xxhash.h"

namespace tessera::runner {
namespace {

using conformance::Cause;
using conformance::Outcome;
using conformance::Result;
using conformance::Verdict;

constexpr int kMostCandidates = 500;

bool FailsAlike(const Result& result, const Result& original) {
  return result.outcome == Outcome::kFailed && result.cause == original.cause;
}

absl::StatusOr<Case> Smallest(Worker& worker, const Case& c, const Result& failure,
                              const TriageOptions& options) {
  const double deadline = Seconds() + options.seconds;
  const auto matches = [](const std::string& line) {
    return [features = conformance::FeaturesOf(line)](const conformance::Rule& rule) {
      return Matches(rule, features);
    };
  };
  std::vector<conformance::Rule> foreign = options.rules;
  std::erase_if(foreign, matches(failure.line));
  int candidates = 0;
  absl::Status status;
  Case smallest = conformance::Shrink(c, [&](const Case& candidate) {
    if (std::ranges::any_of(foreign, matches(FormatCase(candidate)))) return Verdict::kDoesNotFail;
    if (++candidates > kMostCandidates || Seconds() >= deadline) return Verdict::kOutOfBudget;
    const absl::StatusOr<Result> result = worker.Check(conformance::Describe(candidate));
    status = result.status();
    if (!status.ok()) return Verdict::kOutOfBudget;
    return FailsAlike(*result, failure) ? Verdict::kFails : Verdict::kDoesNotFail;
  });
  TESSERA_RETURN_IF_ERROR(status);
  return smallest;
}

// The text of case.txt, which describes the failure and can be given to --cases.
std::string CaseFile(const Result& original, const Result& saved, const TriageOptions& options) {
  std::string notes = absl::StrCat(saved.outcome == Outcome::kFailed
                                       ? saved.message
                                       : "It did not fail when these files were saved.",
                                   "\n", ReproCommand(saved, options.seed, options.repro_flags));
  if (saved.line != original.line) absl::StrAppend(&notes, "\nShrunk from: ", original.line);
  return absl::StrCat("# ", absl::StrReplaceAll(notes, {{"\n", "\n# "}, {"\r", ""}}), "\n",
                      saved.line, "\n");
}

// A resumed journal may name files that have since been removed.
bool HasFiles(const Result& failure, const std::string& report) {
  std::error_code error;
  return !failure.saved_in.empty() &&
         std::filesystem::exists(absl::StrCat(report, "/", failure.saved_in, "/case.txt"), error);
}

}  // namespace

std::vector<size_t> ChooseFailures(std::span<const Result> results,
                                   std::span<const conformance::FailureGroup> groups,
                                   size_t count) {
  std::vector<size_t> chosen;
  for (size_t turn = 0; turn < count && chosen.size() < count; ++turn) {
    for (const conformance::FailureGroup& group : groups) {
      if (turn < group.failures.size()) chosen.push_back(group.failures[turn] - results.data());
    }
  }
  chosen.resize(std::min(chosen.size(), count));
  return chosen;
}

absl::StatusOr<Result> TriageFailure(Worker& worker, Result failure, const TriageOptions& options) {
  absl::StatusOr<Case> c = ParseCase(failure.line, KnownOperators());
  if (!c.ok()) return failure;  // Its message says so already.
  if (failure.cause != Cause::kUnfit) {
    TESSERA_ASSIGN_OR_RETURN(c, Smallest(worker, *c, failure, options));
    if (FormatCase(*c) != failure.line) failure.shrunk_line = FormatCase(*c);
  }
  if (options.report.path.empty()) return failure;

  // Named after the case, so that the folders of shards and of earlier runs cannot be confused.
  const auto hash =
      static_cast<uint32_t>(XXH64(failure.line.data(), failure.line.size(), options.seed));
  const auto save = [&](const std::string& directory) -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(const Result saved,
                             worker.Check(conformance::Describe(*c), directory));
    return ReplaceFile(directory + "/case.txt", CaseFile(failure, saved, options),
                       /*durable=*/false);
  };
  TESSERA_ASSIGN_OR_RETURN(
      failure.saved_in,
      options.report.SaveFailure(
          absl::StrCat("failures/", failure.op, "_", absl::Hex(hash, absl::kZeroPad8)), save));
  return failure;
}

absl::Status TriageFailures(const PoolOptions& pool, std::span<const size_t> chosen,
                            std::span<Result> results, const TriageOptions& options,
                            absl::FunctionRef<absl::Status(size_t index, bool fresh)> done) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  const auto work = [&](Worker& worker) -> absl::Status {
    for (size_t i = next++; i < chosen.size(); i = next++) {
      Result& failure = results[chosen[i]];
      const bool fresh = !HasFiles(failure, options.report.path);
      if (fresh) {
        TESSERA_ASSIGN_OR_RETURN(failure, TriageFailure(worker, failure, options));
      }
      const std::lock_guard lock(mutex);
      TESSERA_RETURN_IF_ERROR(done(chosen[i], fresh));
    }
    return absl::OkStatus();
  };
  return WithWorkers(pool, work, [] {});
}

}  // namespace tessera::runner

// Workers that really crash and hang, and the journal.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "cl/runtime/files.h"
#include "conformance/runner/journal.h"
#include "conformance/runner/ledger.h"
#include "conformance/runner/pool.h"
#include "conformance/runner/process.h"
#include "conformance/runner/progress.h"
#include "conformance/runner/protocol.h"
#include "conformance/runner/triage.h"
#include "core/npy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::runner {
namespace {

using conformance::Cause;
using conformance::Outcome;
using conformance::Result;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

Result Product(const std::string& fault, const std::string& words = "a=9x7 b=7x20") {
  const std::string line = absl::StrCat("gemm ", words, fault.empty() ? "" : " variant=", fault);
  return conformance::Describe(ParseCase(line, KnownOperators()).value());
}

std::string Message(const absl::Status& status) { return std::string(status.message()); }

TEST(Process, GetsTheEnvironmentAsItWasTaken) {
  setenv("TESSERA_TEST_DRIVERS", "first:second", /*replace=*/1);
  const std::vector<std::string> environment = Environment();
  *std::strchr(std::getenv("TESSERA_TEST_DRIVERS"), ':') = '\0';
  Process child(nullptr, nullptr);
  ASSERT_EQ(child.Start({"/bin/sh", "-c", absl::StrCat("echo $TESSERA_TEST_DRIVERS >&", kChannel)},
                        environment),
            absl::OkStatus());
  EXPECT_EQ(child.Receive(60).value_or(""), "first:second");
}

class RunnerTest : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(directory_); }

  // Each run on one worker.
  std::vector<Result> CheckRuns(const std::vector<std::vector<Result>>& runs) {
    std::vector<Result> results;
    size_t handed_out = 0;
    size_t index = 0;
    std::mutex mutex;
    const auto next = [&] {
      const std::lock_guard lock(mutex);
      std::vector<Task> tasks;
      if (handed_out == runs.size()) return tasks;
      for (const Result& described : runs[handed_out++]) tasks.push_back({index++, described});
      return tasks;
    };
    const auto done = [&](const Task& task, const Result& result) {
      results.resize(std::max(results.size(), task.index + 1));
      results[task.index] = result;
      return absl::OkStatus();
    };
    status_ = CheckAll(options_, {.next = next, .done = done});
    return results;
  }

  Result Examine(const Result& described, double seconds = 600) {
    Worker worker(options_, nullptr);
    return TriageFailure(worker, worker.Check(described).value(),
                         {{directory_}, options_.seed, seconds})
        .value();
  }

  std::string Saved(const Result& result, const std::string& name) const {
    return ReadFile(absl::StrCat(directory_, "/", result.saved_in, "/", name)).value_or("");
  }

  const std::string directory_ =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  PoolOptions options_ = {.command = {"conformance/runner/faulty_worker"}};
  absl::Status status_;
};

TEST_F(RunnerTest, EachFaultCostsOnlyItsCase) {
  options_.jobs = 2;
  const Result good = Product("good");
  const std::vector<Result> results =
      CheckRuns({{good, Product("crash"), good, Product("quit"), good},
                 {Product("poison"), good, Product("wrong"), good, Product("")}});
  ASSERT_EQ(status_, absl::OkStatus());
  ASSERT_EQ(results.size(), 10);
  for (const int i : {0, 2, 4, 6, 8})
    EXPECT_EQ(results[i].outcome, Outcome::kPassed) << i << results[i].message;
  for (const int i : {1, 3, 5, 7, 9}) EXPECT_EQ(results[i].outcome, Outcome::kFailed) << i;
  EXPECT_THAT(results[1].message,
              AllOf(HasSubstr("died of signal 6"), HasSubstr("last words: out of registers")));
  EXPECT_EQ(results[1].cause, Cause::kCrash);
  EXPECT_THAT(results[3].message, HasSubstr("exited with status 0"));
  EXPECT_THAT(results[5].message, HasSubstr("an illegal address"));
  EXPECT_EQ(results[7].heat_map.cells.size(), 180);
  EXPECT_THAT(results[9].line, EndsWith(" variant=planted")) << "the heuristic's choice";
}

TEST_F(RunnerTest, WhatOclgrindLogsFailsItsCase) {
  options_.command.insert(options_.command.begin(),
                          {"/usr/bin/env", "OCLGRIND_LOG=" + directory_ + "/log"});
  const std::vector<Result> results = CheckRuns({{Product("race"), Product("good")}});
  EXPECT_EQ(results.at(0).message, "Oclgrind: Write-write data race");
  EXPECT_EQ(results.at(0).outcome, Outcome::kFailed);
  EXPECT_EQ(results.at(1).outcome, Outcome::kPassed);
  EXPECT_EQ(ReadFile(directory_ + "/log").value_or(""), "Write-write data race\n");
}

TEST_F(RunnerTest, AHangEndsAtTheTimeout) {
  Worker worker(options_, nullptr);
  EXPECT_EQ(worker.Check(Product("good"))->outcome, Outcome::kPassed);
  options_.timeout_seconds = 1.5;
  const Result hung = worker.Check(Product("hang")).value();
  EXPECT_EQ(hung.outcome, Outcome::kFailed);
  EXPECT_EQ(hung.cause, Cause::kHang);
  EXPECT_EQ(hung.seconds, 1.5);
  EXPECT_THAT(hung.message, HasSubstr("no answer in 1.5 s"));
  options_.timeout_seconds = std::numeric_limits<double>::infinity();
  EXPECT_EQ(worker.Check(Product("good"))->outcome, Outcome::kPassed);
}

TEST_F(RunnerTest, AnInterruptEndsAHangAndBlamesNoCase) {
  std::atomic<bool> hanging = false;
  options_.on_output = [&](absl::string_view lines) {
    hanging = hanging || lines == "waiting for a lock\n";
  };
  options_.interrupted = [&] { return hanging.load(); };
  EXPECT_EQ(CheckRuns({{Product("good"), Product("hang"), Product("good")}}).size(), 1);
  EXPECT_TRUE(absl::IsCancelled(status_)) << status_;
}

TEST_F(RunnerTest, AWorkerThatFailsAsItExitsIsReported) {
  std::string reported;
  options_.on_bad_exit = [&](const absl::Status& status) { reported = Message(status); };
  EXPECT_EQ(CheckRuns({{Product("leak")}}).at(0).outcome, Outcome::kPassed);
  EXPECT_THAT(reported, HasSubstr("exited with status 23"));
}

TEST_F(RunnerTest, AWorkerThatCannotStartStopsTheRunAndBlamesNoCase) {
  options_.command = {"/bin/sh", "-c", "echo no device; exit 2"};
  EXPECT_THAT(CheckRuns({{Product("good")}}), testing::IsEmpty());
  EXPECT_THAT(Message(status_), AllOf(HasSubstr("cannot start a worker"), HasSubstr("no device")));
  options_.command = {"/bin/sh", "-c", "echo RAnother >&3"};
  options_.device = "Mine";
  EXPECT_THAT(CheckRuns({{Product("good")}}), testing::IsEmpty());
  EXPECT_THAT(Message(status_), HasSubstr("its device is not Mine"));
}

TEST_F(RunnerTest, AWrongCaseIsShrunkAndSaved) {
  const Result failure = Examine(Product("wrong", "a=19x7 b=7x20 a_strides=8,1 b_constant=1"));
  EXPECT_EQ(failure.shrunk_line, "gemm dtype=f32 a=5x1 b=1x7 variant=wrong");
  EXPECT_THAT(Saved(failure, "case.txt"), EndsWith("\n" + failure.shrunk_line + "\n"));
  EXPECT_THAT(Saved(failure, "kernel_1.cl"), HasSubstr("kernel void product"));
  const auto tensor = [&](const std::string& name) {
    return ParseNpy(Saved(failure, name + ".npy"), DataType::kF32).value();
  };
  const double product = tensor("a").Get(4) * tensor("b").Get(6);
  EXPECT_EQ(tensor("dst.expected").Get(34), product);
  EXPECT_EQ(tensor("dst.got").Get(34), product + 1);
}

TEST_F(RunnerTest, ACrashIsShrunkWithinItsBudget) {
  const Result crash = Product("crash", "a=6x2 b=2x2");
  const Result failure = Examine(crash);
  EXPECT_EQ(failure.shrunk_line, "gemm dtype=f32 a=5x1 b=1x1 variant=crash");
  EXPECT_THAT(Saved(failure, "case.txt"), HasSubstr("died of signal 6"));
  EXPECT_EQ(Examine(crash, /*seconds=*/0).shrunk_line, "");
}

TEST_F(RunnerTest, AFailureIsNotShrunkIntoAnotherGroup) {
  const conformance::Rule short_sums = {
      {{conformance::Feature::Kind::kDimension, "k"}, conformance::Condition::Test::kAtMost, 1}};
  Worker worker(options_, nullptr);
  const Result crash = worker.Check(Product("crash", "a=5x3 b=3x1")).value();
  EXPECT_EQ(TriageFailure(worker, crash, {.rules = {short_sums}})->shrunk_line,
            "gemm dtype=f32 a=5x2 b=2x1 variant=crash");
}

TEST(ChooseFailures, TakesOneOfEachGroupFirst) {
  const std::vector<Result> results(6);
  const std::vector<conformance::FailureGroup> groups = {
      {.failures = {&results[4], &results[0], &results[1]}}, {.failures = {&results[2]}}};
  EXPECT_THAT(ChooseFailures(results, groups, 3), ElementsAre(4, 2, 0));
  EXPECT_THAT(ChooseFailures(results, groups, 9), ElementsAre(4, 2, 0, 1));
}

class JournalTest : public RunnerTest {
 protected:
  absl::StatusOr<Journal::Resumed> Resume(const std::string& seed = "1", double timeout = 0) {
    journal_.emplace(directory_, RunIdentity{{"device", "caf\xe9"}, {"seed", seed}});
    results_ = {Product(""), Product("good"), Product("good")};
    return journal_->Resume(results_, timeout);
  }

  void Add(const std::string& text) const { std::ofstream(path_, std::ios::app) << text; }

  const std::string path_ = directory_ + "/journal.jsonl";
  std::optional<Journal> journal_;
  std::vector<Result> results_;
};

TEST_F(JournalTest, KeepsAllThatCheckingFound) {
  ASSERT_THAT(Resume()->checked, ElementsAre(false, false, false));
  Result failure = Product("native:m0=2");
  failure.message = "two\nlines \xff";
  failure.cause = Cause::kHang;
  failure.element_share = std::numeric_limits<double>::infinity();
  failure.rms_share = 0.25;
  failure.heat_map = {.rows = 1, .columns = 2, .cells = {{1, 0}, {1, 1}}};
  failure.shrunk_line = "small";
  failure.worst = {"dst", {1, 2}, -std::numeric_limits<double>::infinity(), 0.1, 0.5};
  failure.time = {12.5, 0.25};
  Result pass = results_[2];
  pass.outcome = Outcome::kPassed;
  pass.element_share = pass.rms_share = pass.seconds = 0.0123456789;
  EXPECT_EQ(FormatRecord(2, pass.line, pass), "[2,0.01235,0.01235,0.01235]");
  ASSERT_EQ(journal_->Append(FormatRecord(2, pass.line, pass)), absl::OkStatus());
  ASSERT_EQ(journal_->Append(FormatRecord(0, results_[0].line, failure)), absl::OkStatus());

  ASSERT_THAT(Resume()->checked, ElementsAre(true, false, true));
  EXPECT_EQ(FormatRecord(0, "", results_[0]), FormatRecord(0, "", failure));
  EXPECT_EQ(results_[0].line, failure.line);
  EXPECT_EQ(results_[0].family, "native");
  EXPECT_EQ(results_[0].element_share, failure.element_share);
  EXPECT_EQ(results_[0].worst->got, failure.worst->got);
  EXPECT_EQ(results_[0].time->noise_us, 0.25);
  EXPECT_EQ(results_[2].outcome, Outcome::kPassed);
}

TEST_F(JournalTest, ALongerTimeoutRunsOnlyHangsAgain) {
  ASSERT_EQ(Resume().status(), absl::OkStatus());
  Result failure = Product("native");
  failure.seconds = 12341;
  Add(FormatRecord(1, "", failure) + "\n");
  failure.cause = Cause::kHang;
  Add(FormatRecord(0, "", failure) + "\n");
  EXPECT_THAT(Resume("1", 12341)->checked, ElementsAre(true, true, false));
  EXPECT_THAT(Resume("1", 12342)->checked, ElementsAre(false, true, false));
  EXPECT_EQ(results_[0].line, Product("").line);
}

TEST_F(JournalTest, SurvivesACutAtEveryByte) {
  ASSERT_EQ(Resume().status(), absl::OkStatus());
  Add("[0,0,0,1]\n[1,0,0,1,{\"failed\":\"wrong\"}]\n");
  const std::string whole = ReadFile(path_).value();
  for (size_t size = 0; size <= whole.size(); ++size) {
    const std::string kept = whole.substr(0, size);
    std::ofstream(path_) << kept;
    ASSERT_EQ(Resume().status(), absl::OkStatus()) << size;
    ASSERT_EQ(journal_->Append("[2,0,0,1]"), absl::OkStatus());
    const Journal::Resumed resumed = Resume().value();
    const auto lines = std::ranges::count(kept, '\n');
    EXPECT_THAT(resumed.checked, ElementsAre(lines >= 2, lines >= 3, true)) << size;
    EXPECT_EQ(resumed.damaged_lines, 0) << size;
  }
}

TEST_F(JournalTest, ADamagedLineIsNoResult) {
  ASSERT_EQ(Resume().status(), absl::OkStatus());
  Add("[3,0,0,1]\n[-1,0,0,1]\n[0,0]\n[0,0,0,1,7]\n[0,0,0,1,{\"heat_map\":[9,9,0,0]}]\n{\n[1,0,0,1]"
      "\n");
  const Journal::Resumed resumed = Resume().value();
  EXPECT_THAT(resumed.checked, ElementsAre(false, true, false));
  EXPECT_EQ(resumed.damaged_lines, 6);
}

TEST_F(JournalTest, ALedgerResumesBatchesThatWereListedInAnyOrder) {
  const auto resumed = [&](int damaged) {
    Ledger ledger({}, {});
    EXPECT_EQ(ledger.Resume({directory_, {}}, 0).value(), damaged);
    return ledger;
  };
  Ledger first = resumed(0);
  ASSERT_EQ(first.List(7, {Product("late"), Product("unchecked")}), absl::OkStatus());
  ASSERT_EQ(first.List(2, {Product("early")}), absl::OkStatus());
  for (const size_t batch : {7, 2}) {
    const Task task = first.Unchecked(batch).front();
    ASSERT_EQ(first.Record(task.index, task.described), absl::OkStatus());
  }
  Ledger second = resumed(0);
  EXPECT_EQ(second.CountUnchecked(), 1);
  EXPECT_EQ(second.Unchecked(7).front().described.line, Product("unchecked").line);
  EXPECT_THAT(second.TakeChecked(), ElementsAre(testing::Field(&Result::family, "early"),
                                                testing::Field(&Result::family, "late")));

  std::string text = ReadFile(path_).value();
  text[text.find("\"batch\":7")] = '!';
  std::ofstream(path_) << text;
  Ledger third = resumed(1);
  EXPECT_FALSE(third.IsListed(7));
  EXPECT_THAT(third.TakeChecked(), ElementsAre(testing::Field(&Result::family, "early")));
}

TEST_F(JournalTest, RefusesAnotherRunAndLosesNothing) {
  ASSERT_EQ(Resume().status(), absl::OkStatus());
  Add("[0,0,0,1]\n[1,");
  const std::string before = ReadFile(path_).value();
  EXPECT_THAT(Message(Resume("2").status()), HasSubstr("its seed is '1', not '2'"));
  ASSERT_EQ(journal_->Start(), absl::OkStatus());
  EXPECT_EQ(ReadFile(path_ + ".old").value(), before);
  std::ofstream(path_) << "{\"tessera_journal\":2}\n";
  EXPECT_THAT(Message(Resume().status()), HasSubstr("not version 1"));
}

TEST_F(JournalTest, LeavesAnotherKindOfFileAlone) {
  Journal journal(directory_, {{"seed", "1"}});
  Add("{\"day\":1}\n");
  EXPECT_THAT(Message(journal.Start()), HasSubstr("journal.jsonl is no journal"));
  EXPECT_THAT(Message(Resume().status()), HasSubstr("journal.jsonl is no journal"));
  std::filesystem::rename(path_, path_ + ".old");
  ASSERT_EQ(journal.Start(), absl::OkStatus());
  ASSERT_EQ(journal.Start(), absl::OkStatus()) << "one with no record is not kept";
  ASSERT_EQ(journal.Append("[0,0,0,1]"), absl::OkStatus());
  EXPECT_THAT(Message(journal.Start()), HasSubstr("journal.jsonl.old is no journal"));
  EXPECT_EQ(ReadFile(path_ + ".old").value(), "{\"day\":1}\n");
}

TEST(Progress, EstimatesFromTheShareDone) {
  const Progress progress = {.done = 30, .failed = 1, .total = 90, .share = 0.25};
  EXPECT_EQ(progress.Line(2), "30/90 cases, 1 failed, 0:02 gone");
  EXPECT_EQ(progress.Line(1250), "30/90 cases, 1 failed, 20:50 gone, about 1:02:30 left");
}

}  // namespace
}  // namespace tessera::runner

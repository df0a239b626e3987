// What a nightly farm needs of reports: skips by reason, slowdowns, comparisons as files, and
// drafts of known failures.

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/check/known_failures.h"
#include "conformance/report/column.h"
#include "conformance/report/diff.h"
#include "conformance/report/diff_files.h"
#include "conformance/report/draft.h"
#include "conformance/report/json_fields.h"
#include "conformance/report/skips.h"
#include "conformance/report/testing.h"
#include "core/ops/known_operators.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Skips, NumbersDoNotSplitAReason) {
  Report run = RunOn("gpu", {Passed("a")});
  for (const char* message :
       {"lacks 12 f16 of 2x3, 1.5", "lacks 7 f16 of 4, 2", "lacks 7 f32 of 4, 2", "groups of 1024",
        "groups of 1024", "lacks 1 f16 of 8x8x8, 0.25"})
    run.results.push_back({.outcome = Outcome::kSkipped, .message = message});
  std::string counts;
  for (const auto& [reason, cases] : CountSkips(Column::Of(run).results))
    absl::StrAppend(&counts, cases, ": ", reason, "; ");
  EXPECT_EQ(counts, "3: lacks N f16 of N, N; 2: groups of 1024; 1: lacks 7 f32 of 4, 2; ");
}

class Slowdowns : public testing::Test {
 protected:
  // A neighbour halves the speed for all samples of `busy` of the cases, and for some of as many.
  Report Timed(int cases, double busy) {
    const auto uniform = [&] { return random_() / 4294967296.0; };
    Report run = RunOn("gpu", {});
    for (int i = 0; i < cases; ++i) {
      const double luck = uniform();
      const double us = (100 + i) * (1 + 0.02 * uniform()) * (luck < busy ? 2 : 1);
      run.results.push_back(Passed(absl::StrCat("abs x=", i)));
      run.results.back().time = {us, us * (luck > 1 - busy ? 1 : 0.02 * uniform())};
    }
    return run;
  }

  static size_t CountSlower(const Report& before, const Report& after) {
    const Column columns[] = {Column::Of(before), Column::Of(after)};
    return CompareColumns({columns, 1}, {columns + 1, 1}, {}).at(0).slower.size();
  }

  std::mt19937 random_{1};
};

TEST_F(Slowdowns, QuietRunsShowASmallOneAndBusyRunsOnlyALargeOne) {
  for (const auto& [busy, factor] : {std::pair(0.0, 1.4), {0.05, 8.0}}) {
    const Report before = Timed(2000, busy);
    Report after = Timed(2000, busy);
    EXPECT_EQ(CountSlower(before, after), 0) << busy;
    after.results[7].time->us *= factor;
    EXPECT_EQ(CountSlower(before, after), 1) << busy;
  }
}

TEST_F(Slowdowns, OneOfEveryCaseIsNoNoiseAndSpeedUpsHideNone) {
  const Report before = Timed(500, 0);
  Report after = Timed(500, 0);
  for (Result& result : after.results) result.time->us *= 2;
  EXPECT_EQ(CountSlower(before, after), 500);
  for (int i = 0; i < 5; ++i) after.results[i].time->us /= 8;
  EXPECT_EQ(CountSlower(before, after), 495);
  after.device.name = "another";
  EXPECT_EQ(CountSlower(before, after), 0);
}

TEST_F(Slowdowns, ACasesOwnNoiseCounts) {
  const Report before = Timed(100, 0);
  Report after = Timed(100, 0);
  after.results[0].time = {200, 150};
  EXPECT_EQ(CountSlower(before, after), 0);
}

TEST(ComparisonFiles, HoldEveryChangeAndKeepTextAsText) {
  const std::string hostile = "<img src=x>\"\xff";
  const Report before = RunOn(hostile, {Passed("a" + hostile), Failed("b"), Passed("c")});
  Report after = RunOn(hostile, {Failed("a" + hostile), Passed("b")});
  after.origin.host = after.results[0].message = hostile;
  const Column columns[] = {Column::Of(before), Column::Of(after)};
  const std::vector<Changes> devices = CompareColumns({columns, 1}, {columns + 1, 1}, {});
  const Json json = Json::parse(ComparisonJson(devices));
  const Json& device = json["devices"].at(0);
  EXPECT_EQ(json["regressed"], true);
  EXPECT_EQ(device["new_failures"].at(0)["new"]["message"], "<img src=x>\"\uFFFD");
  EXPECT_EQ(device["fixed"].at(0)["old"]["outcome"], "failed");
  EXPECT_TRUE(device["vanished"].at(0)["new"].is_null());
  EXPECT_EQ(device["groups"].size(), 1);
  EXPECT_THAT(ComparisonPage(devices),
              AllOf(HasSubstr("failed: &lt;img src=x&gt;&quot;\uFFFD"), Not(HasSubstr("<img"))));
}

// Checks that it excuses each failure of a case, and no pass.
std::string CheckedDraft(const std::vector<Report>& runs) {
  const Draft draft = DraftKnownFailures(JoinRuns(runs).value());
  int64_t excused = 0;
  for (Report run : runs) {
    KnownFailures::Parse(draft.text, run.device, KnownOperators()).value().Mark(run.results);
    EXPECT_EQ(Summary::Of(run.results).unexpected_passes, 0) << draft.text;
    excused += Summary::Of(run.results).known_failures;
  }
  EXPECT_EQ(excused, draft.listed) << draft.text;
  return absl::StrCat(draft.text, "left out: ", draft.left_out);
}

Report Products(const std::string& device, bool (*fails)(int k, bool half, bool bias)) {
  Report run = RunOn(device, {});
  for (int i = 0; i < 48; ++i) {
    const int k = 1 + i / 4;
    const std::string line = absl::StrCat("gemm dtype=", i % 2 ? "f16" : "f32", " a=2x", k,
                                          " b=", k, "x2", i & 2 ? " bias=2" : "");
    run.results.push_back(fails(k, i % 2, i & 2) ? Failed(line) : Passed(line));
  }
  return run;
}

TEST(Draft, UsesAPatternOnlyWhereItIsExact) {
  EXPECT_THAT(
      CheckedDraft({Products("gpu", [](int, bool half, bool bias) { return half && bias; })}),
      AllOf(HasSubstr("\ncase: * dtype=f16 bias=*\n"), Not(HasSubstr("line:"))));
  // Each failure's words are all in the line of a pass.
  EXPECT_THAT(
      CheckedDraft({Products("gpu", [](int k, bool, bool bias) { return k > 9 && !bias; })}),
      AllOf(HasSubstr("\nline: gemm dtype=f16 a=2x10 b=10x2 variant=native\n"),
            Not(HasSubstr("case:"))));
}

TEST(Draft, KeepsDevicesDriversAndReasonsApart) {
  std::vector<Report> runs = {Products("g*\ncase: *", [](int, bool half, bool) { return half; }),
                              Products("gpu", [](int, bool half, bool) { return half; }),
                              Products("gpu", [](int k, bool, bool) { return k == 1; }),
                              Products("gpu", [](int k, bool, bool) { return k == 1; })};
  runs[1].device.driver_version = "1";
  runs[2].device.driver_version = runs[3].device.driver_version = "2";
  runs[3].seed = 7;
  runs[3].results[0] = Passed("gemm dtype=f32 a=2x1 b=1x2");
  runs[2].results[1] = Known(runs[2].results[1]);
  runs[2].results.push_back({.name = "output y"});
  EXPECT_THAT(CheckedDraft(runs),
              AllOf(HasSubstr("device: gpu\ndriver: 1\n"), HasSubstr("reason: the vendor's bug"),
                    HasSubstr("left out: 2")));
}

}  // namespace
}  // namespace tessera::conformance

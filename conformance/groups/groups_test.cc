// Plants faults in a made-up sweep, and checks the groups that its failures fall into.

#include "conformance/groups/groups.h"

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

// What a planted fault may depend on. A size is 0 where the operator has none.
struct Drawn {
  std::string op;
  std::string dtype;
  int m = 0;
  int n = 0;
  int k = 0;
  int w = 0;
  int n0 = 0;
  bool image = false;
  bool nchw = false;
  bool offset = false;
  double luck = 0;  // From 0 to 1.
  std::string line;
};

Drawn Draw(std::mt19937& random) {
  const auto size = [&](int most) { return static_cast<int>(1 + random() % most); };
  constexpr const char* kOps[] = {"gemm", "conv2d", "depthwise_conv2d", "softmax"};
  Drawn c = {.op = kOps[random() % 4], .dtype = size(2) == 1 ? "f16" : "f32"};
  c.luck = size(1000) / 1000.0;
  const char* slot = c.op == "gemm" ? "b" : "src";
  std::string variant = "normalize";
  std::string shapes;
  if (c.op == "softmax") {
    const int rows = size(9);
    shapes = absl::StrCat("src=", rows, "x", size(99));
  } else {
    c.image = size(3) == 1;
    c.n0 = 1 << size(3);
    variant = absl::StrCat(c.op == "gemm" ? "native" : "direct", ":n0=", c.n0);
  }
  if (c.op == "gemm") {
    for (int* extent : {&c.m, &c.n, &c.k}) *extent = size(40);
    shapes = absl::StrFormat("a=%dx%d b=%dx%d", c.m, c.k, c.k, c.n);
  } else if (c.op != "softmax") {
    c.w = size(12);
    c.nchw = size(2) == 1;
    const int h = size(12);
    const int channels = size(16);
    shapes = c.nchw ? absl::StrFormat("src=1x%dx%dx%d layout=nchw weights=", channels, h, c.w)
                    : absl::StrFormat("src=1x%dx%dx%d weights=", h, c.w, channels);
    shapes += c.op == "conv2d" ? (c.nchw ? absl::StrFormat("8x%dx1x1", channels)
                                         : absl::StrFormat("8x1x1x%d", channels))
              : c.nchw         ? absl::StrFormat("%dx1x1x1", channels)
                               : absl::StrFormat("1x1x1x%d", channels);
  }
  c.offset = !c.image && size(5) == 1;
  c.line = absl::StrCat(c.op, " dtype=", c.dtype, " ", shapes,
                        c.image ? absl::StrCat(" ", slot, "_storage=image2d") : "",
                        c.offset ? absl::StrCat(" ", slot, "_offset=3") : "", " variant=", variant);
  return c;
}

struct Fault {
  std::function<bool(const Drawn&)> strikes;
  Cause cause = Cause::kWrong;
};

class PlantedFaults : public testing::TestWithParam<int> {
 protected:
  // The groups' texts, without their counts.
  std::vector<std::string> Group(const std::vector<Fault>& faults, int cases = 800) {
    std::mt19937 random(GetParam());
    results_.clear();
    for (int i = 0; i < cases; ++i) {
      const Drawn c = Draw(random);
      const auto fault = std::ranges::find_if(faults, [&](const Fault& f) { return f.strikes(c); });
      results_.push_back({.line = c.line, .outcome = Outcome::kPassed});
      if (fault != faults.end()) results_.back() = {.line = c.line, .cause = fault->cause};
    }
    std::vector<const Result*> pointers;
    for (const Result& result : results_) pointers.push_back(&result);
    groups_ = GroupFailures(pointers);
    std::vector<std::string> texts;
    for (const FailureGroup& group : groups_)
      texts.push_back(group.Text().substr(0, group.Text().find(" (")));
    CheckCounts();
    return texts;
  }

  void CheckCounts() const {
    int64_t members = 0;
    for (const FailureGroup& group : groups_) {
      members += std::ssize(group.failures);
      if (!group.rule) continue;
      Summary matched;
      for (const Result& result : results_) {
        if (Matches(*group.rule, FeaturesOf(result.line))) matched.Add(result);
      }
      EXPECT_EQ(group.matched_failures, matched.failed) << group.Text();
      EXPECT_EQ(group.matched_passes, matched.passed) << group.Text();
    }
    EXPECT_EQ(members, Summary::Of(results_).failed);
  }

  std::vector<Result> results_;
  std::vector<FailureGroup> groups_;
};

bool InWideImages(const Drawn& c) { return c.image && c.w > 4; }

TEST_P(PlantedFaults, OneFaultIsOneGroupAcrossOperators) {
  EXPECT_THAT(Group({{InWideImages}}),
              ElementsAre("wrong values in every case that reads an image, with w past 4"));
  EXPECT_THAT(Group({{[](const Drawn& c) { return c.dtype == "f16"; }, Cause::kError}}),
              ElementsAre("an error in every case in f16"));
  EXPECT_THAT(Group({{[](const Drawn&) { return true; }}}, 50),
              ElementsAre("wrong values in every case"));
}

TEST_P(PlantedFaults, IndependentFaultsAreGroupsOfTheirOwn) {
  const std::vector<Fault> faults = {
      {InWideImages},
      {[](const Drawn& c) { return c.k % 4 != 0 && c.n0 == 8; }},
      {[](const Drawn& c) { return c.op == "softmax" && c.dtype == "f16"; }},
      {[](const Drawn& c) { return c.nchw && c.offset; }, Cause::kCrash}};
  EXPECT_THAT(Group(faults),
              UnorderedElementsAre(
                  HasSubstr("every case that reads an image, with w past 4"),
                  HasSubstr("every case with the variant's n0=8 and k not a multiple of 4"),
                  "wrong values in every case of softmax in f16",
                  "a crash in every case that has a tensor at an offset, with layout=nchw"));
}

TEST_P(PlantedFaults, FaultsThatOverlapAreToldApart) {
  EXPECT_THAT(Group({{[](const Drawn& c) { return c.m % 4 != 0; }},
                     {[](const Drawn& c) { return c.n > 0 && c.n % c.n0 != 0; }}}),
              UnorderedElementsAre(HasSubstr("every case with m not a multiple of 4"),
                                   HasSubstr("leaves a remainder of n by the variant's n0")));
  for (const FailureGroup& group : groups_) {
    const FailureGroup& other = groups_[&group == groups_.data() ? 1 : 0];
    EXPECT_FALSE(Matches(*other.rule, FeaturesOf(group.example().line)));
  }
}

TEST_P(PlantedFaults, AFlakyFaultIsOneGroupThatSaysSo) {
  const Fault flaky = {
      [](const Drawn& c) { return c.op == "gemm" && c.dtype == "f16" && c.luck < 0.4; }};
  EXPECT_THAT(Group({flaky}),
              ElementsAre(ContainsRegex("in [0-9]+ of the [0-9]+ cases of gemm in f16$")));
  EXPECT_THAT(Group({flaky, {InWideImages}}),
              UnorderedElementsAre(HasSubstr(" cases of gemm in f16"), HasSubstr("w past 4")));
}

TEST_P(PlantedFaults, AFaultThatShowsInTwoWaysIsOneGroup) {
  EXPECT_THAT(Group({{[](const Drawn& c) { return c.image && c.luck < 0.5; }, Cause::kCrash},
                     {[](const Drawn& c) { return c.image; }}}),
              ElementsAre("wrong values or a crash in every case that reads an image"));
}

TEST_P(PlantedFaults, ASmallSweepStillGetsItsRule) {
  EXPECT_THAT(Group({{[](const Drawn& c) { return c.image; }}}, 24),
              ElementsAre("wrong values in every case that reads an image"));
}

INSTANTIATE_TEST_SUITE_P(Seeds, PlantedFaults, testing::Range(1, 3));

TEST(GroupFailures, TakesLinesOfUnknownOperatorsAndLeavesOutKnownFailures) {
  const std::vector<Result> results = {
      {.line = "mine dtype=f32 mode=a", .outcome = Outcome::kPassed},
      {.line = "mine dtype=f32 mode=b x=1"},
      {.line = "mine dtype=f32 mode=b x=2"},
      {.line = "mine dtype=f32 mode=b x=3", .outcome = Outcome::kSkipped},
      {.line = "mine dtype=f32 mode=c", .known_failure = "A reason"},
      {.name = "a model's output"}};
  std::vector<const Result*> pointers;
  for (const Result& result : results) pointers.push_back(&result);
  const std::vector<FailureGroup> groups = GroupFailures(pointers);
  ASSERT_EQ(groups.size(), 1);
  EXPECT_EQ(groups[0].Text(), "an error in every case with mode=b (2 failed, 0 passed)");
}

TEST(Features, ALineHasALayoutAndAStorage) {
  EXPECT_EQ(LayoutOf("conv2d dtype=f32 src=1x1x1x4"), "nhwc");
  EXPECT_EQ(LayoutOf("conv2d layout=nchw"), "nchw");
  EXPECT_EQ(LayoutOf("gemm a=1x1"), "");
  EXPECT_EQ(StorageOf("gemm a=1x1"), "buffer");
  EXPECT_EQ(StorageOf("gemm b_storage=image2d a_storage=image1d"), "image1d+image2d");
}

}  // namespace
}  // namespace tessera::conformance

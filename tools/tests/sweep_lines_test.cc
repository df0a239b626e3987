// Sweep lines on the command line. conformance/sweep tests the language itself.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tools/tests/command_fixture.h"

namespace tessera {
namespace {

class SweepCommand : public CommandFixture {
 protected:
  std::vector<std::string> List(const std::string& arguments) const {
    return absl::StrSplit(Run("conform --list " + arguments), '\n', absl::SkipEmpty());
  }
};

TEST_F(SweepCommand, ListsWhatItReadsBack) {
  const std::vector<std::string> cases = List("conv2d h=3 w=2..4 c=4 o=4 kh=3 layout=all");
  EXPECT_EQ(cases.size(), 4);
  EXPECT_THAT(Read("stderr"), testing::HasSubstr("Left out 2 combinations:\n  2 like conv2d: "));
  Write("twice.sweep", Read("stdout") + Read("stdout"));
  EXPECT_EQ(List("--cases twice.sweep"), cases);
  const std::vector<std::string> tier = List("--op fill");
  Write("tier.sweep", Read("stdout"));
  EXPECT_THAT(tier, testing::IsSupersetOf(List("--cases tier.sweep")));
}

TEST_F(SweepCommand, NarrowsByFlags) {
  Write("a.sweep", "softmax src=1..3 dtype=f16,f32\nreshape src=11,12");
  EXPECT_THAT(List("--cases a.sweep --op softmax --dtype f16 --exclude src=2"),
              testing::ElementsAre("softmax dtype=f16 src=1", "softmax dtype=f16 src=3"));
  EXPECT_THAT(List("--cases a.sweep --filter '*=f32 src=?' --filter =12 --exclude 'soft*=2'"),
              testing::ElementsAre("softmax dtype=f32 src=1", "softmax dtype=f32 src=3",
                                   "reshape dtype=f32 src=12"));
  EXPECT_THAT(Refusal("conform --cases a.sweep --op gemm"), testing::HasSubstr("no line is of"));
}

TEST_F(SweepCommand, LinesTakeTurnsInASeededDraw) {
  Write("a.sweep", "softmax src=1..999999\nreshape src=1..999999\nunary src=7,8");
  const auto draw = [&](const std::string& flags) -> std::vector<std::string> {
    return absl::StrSplit(Run("bench --list --cases a.sweep --draw 12 " + flags), '\n',
                          absl::SkipEmpty());
  };
  const std::vector<std::string> cases = draw("--seed 5");
  EXPECT_THAT(cases, testing::Contains(testing::StartsWith("softmax")).Times(5));
  EXPECT_THAT(cases, testing::Contains(testing::StartsWith("unary")).Times(2));
  EXPECT_EQ(draw("--seed 5"), cases);
  EXPECT_NE(draw("--seed 6"), cases);
  // Each element is read and written, so these have from 500,000 to 599,999.
  EXPECT_THAT(draw("--op reshape --min-mib 3.82 --max-mib 4.57"),
              testing::Each(testing::MatchesRegex("reshape dtype=f32 src=5.....")));
  EXPECT_THAT(Refusal("bench --cases a.sweep --draw 2 --min-mib 9"),
              testing::HasSubstr("--draw found no case"));
}

TEST_F(SweepCommand, ShardsMergeIntoTheWhole) {
  // The last shard has no case.
  for (const char* shard : {"0", "1", "2"})
    Run(absl::StrCat("conform reshape src=3,5 --jobs 1 --shard ", shard, "/3 --report r", shard));
  EXPECT_THAT(Run("report merge r0 r1 r2 --report all"), testing::HasSubstr("2 passed, 0 failed"));
}

TEST_F(SweepCommand, DrawsFromALineTooLargeToList) {
  const std::string line = "'reshape src=3 src_offset=0..999 dst_offset=0..999'";
  EXPECT_THAT(Refusal("conform " + line), testing::HasSubstr("the limit is 500000"));
  EXPECT_THAT(Run("conform --jobs 1 --random 0.5s " + line),
              testing::HasSubstr(" passed, 0 failed"));
}

}  // namespace
}  // namespace tessera

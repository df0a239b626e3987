// ONNX's own test cases, through `tessera check`.

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/command_fixture.h"

namespace tessera {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class OnnxSuiteTest : public CommandFixture {
 protected:
  void Check(const std::string& suite, const std::string& shard, int least_passed,
             const std::vector<testing::Matcher<std::string>>& expected_failures = {}) const {
    const std::string text =
        Run("check '" + OnnxData(suite) + "' --shard " + shard, expected_failures.empty() ? 0 : 1);
    std::vector<std::string> failures;
    int passed = 0;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      if (absl::StartsWith(line, "FAILED")) failures.emplace_back(line);
      if (absl::StrContains(line, " passed, ")) passed = std::stoi(std::string(line));
    }
    EXPECT_THAT(failures, testing::ElementsAreArray(expected_failures));
    EXPECT_GE(passed, least_passed) << text;
  }
};

// The halves come first, so that each of Bazel's two shards gets one.
TEST_F(OnnxSuiteTest, FirstHalfOfTheNodeCases) {
  // Five cases of ONNX 1.12 fail. One expects bf16 to be truncated, where Tessera rounds to
  // nearest, and four give an input a shape that their own model rules out.
  const auto truncated = HasSubstr(
      "test_cast_FLOAT_to_BFLOAT16: test_data_set_0: output 'output': 5 of 12 elements differ; "
      "element 1 is 0.48046875,");
  const auto misshapen =
      ContainsRegex("test_castlike_.*BFLOAT16.*'like' is 1, but the model takes 3x4");
  Check("node", "0/2", 374, {truncated, misshapen, misshapen, misshapen, misshapen});
}

TEST_F(OnnxSuiteTest, SecondHalfOfTheNodeCases) { Check("node", "1/2", 380); }

TEST_F(OnnxSuiteTest, ModulesConvertedFromPyTorch) { Check("pytorch-converted", "0/1", 82); }

}  // namespace
}  // namespace tessera

// ONNX's own test cases, through `tessera check`.

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "tools/command_fixture.h"

namespace tessera {
namespace {

class OnnxSuiteTest : public CommandFixture {
 protected:
  // Expects the exit status that says that none failed.
  int Passed(const std::string& suite, const std::string& shard = "0/1") const {
    const std::string text = Run("check '" + OnnxData(suite) + "' --shard " + shard);
    const std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
    int passed = 0;
    EXPECT_TRUE(
        !lines.empty() &&
        absl::SimpleAtoi(lines.back().substr(0, lines.back().find(" passed, 0 failed")), &passed))
        << text;
    return passed;
  }
};

// The halves come first, so that each of Bazel's two shards gets one.
TEST_F(OnnxSuiteTest, FirstHalfOfTheNodeCases) { EXPECT_GE(Passed("node", "0/2"), 325); }

TEST_F(OnnxSuiteTest, SecondHalfOfTheNodeCases) { EXPECT_GE(Passed("node", "1/2"), 325); }

TEST_F(OnnxSuiteTest, ModulesConvertedFromPyTorch) { EXPECT_GE(Passed("pytorch-converted"), 75); }

}  // namespace
}  // namespace tessera

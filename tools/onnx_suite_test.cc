// ONNX's own test cases, through `tessera check`.

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "tools/command_fixture.h"

namespace tessera {
namespace {

class OnnxSuiteTest : public CommandFixture {
 protected:
  // Any failure makes the command's exit status other than 0.
  void Check(const std::string& suite, const std::string& shard, int least_passed) const {
    const std::string text = Run("check '" + OnnxData(suite) + "' --shard " + shard);
    int passed = 0;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      if (absl::StrContains(line, " passed, 0 failed, ")) passed = std::stoi(std::string(line));
    }
    EXPECT_GE(passed, least_passed) << text;
  }
};

// The halves come first, so that each of Bazel's two shards gets one.
TEST_F(OnnxSuiteTest, FirstHalfOfTheNodeCases) { Check("node", "0/2", 379); }

TEST_F(OnnxSuiteTest, SecondHalfOfTheNodeCases) { Check("node", "1/2", 380); }

TEST_F(OnnxSuiteTest, ModulesConvertedFromPyTorch) { Check("pytorch-converted", "0/1", 82); }

}  // namespace
}  // namespace tessera

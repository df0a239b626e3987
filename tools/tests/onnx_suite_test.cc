// ONNX's own test cases, through `tessera check`.

#include <cmath>
#include <filesystem>
#include <iostream>
#include <map>
#include <numbers>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/host_tensor.h"
#include "graph/import/onnx/reader/model.h"
#include "gtest/gtest.h"
#include "tools/tests/command_fixture.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

// The inverse transform of each column of 0, 1, ..., 99 as 10 x 10, in closed form. ONNX's output
// has a rounding error of 1.9e-7 in place of a 0, which is past its own tolerance.
HostTensor InverseDftOfRamp() {
  std::vector<double> values;
  for (int bin = 0; bin < 10; ++bin) {
    for (int column = 0; column < 10; ++column) {
      values.push_back(bin == 0 ? 45 + column : -5);
      values.push_back(bin == 0 ? 0 : -5 / std::tan(std::numbers::pi * bin / 10));
    }
  }
  return {DataType::kF32, {1, 10, 10, 2}, values};
}

// The others are the outputs that ONNX 1.24 corrected. It counts MaxUnpool's indices in
// output_shape, and aligns corners with the whole length of the output, as ONNX Runtime does.
std::map<std::string, HostTensor> CorrectedOutputs() {
  const auto image = [](int64_t height, int64_t width, const std::vector<double>& values) {
    return HostTensor(DataType::kF32, {1, 1, height, width}, values);
  };
  return {
      {"test_dft_inverse", InverseDftOfRamp()},
      {"test_dft_inverse_opset19", InverseDftOfRamp()},
      {"test_maxunpool_export_with_output_shape",
       image(5, 5, {0, 0, 0, 0, 0, 5, 0, 6, 0, 0, 0, 0, 0, 7, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0})},
      {"test_resize_downsample_scales_linear_align_corners", image(1, 2, {1, 4})},
      {"test_resize_downsample_scales_cubic_align_corners",
       image(3, 3, {1, 2.5, 4, 7, 8.5, 10, 13, 14.5, 16})}};
}

class OnnxSuiteTest : public CommandFixture {
 protected:
  // Links each case into the test's directory, or copies it there with its corrected output.
  void Gather(const std::string& suite) const {
    const std::map<std::string, HostTensor> corrected = CorrectedOutputs();
    for (const fs::path& test : fs::directory_iterator(OnnxData(suite))) {
      // These expect the draws of NumPy's generator, which ONNX does not specify.
      if (test.filename().string().starts_with("test_bernoulli")) continue;
      const fs::path copy = directory_ / test.filename();
      const auto output = corrected.find(test.filename());
      if (output == corrected.end()) {
        fs::create_symlink(test, copy);
        continue;
      }
      fs::create_directories(copy / "test_data_set_0");
      for (const fs::path& file : fs::recursive_directory_iterator(test)) {
        if (fs::is_regular_file(file) && file.filename() != "output_0.pb")
          fs::create_symlink(file, copy / file.lexically_relative(test));
      }
      ASSERT_TRUE(
          graph::onnx::WriteTensor(copy / "test_data_set_0/output_0.pb", "", output->second).ok());
    }
  }

  // Any failure makes the command's exit status other than 0.
  void Check(const std::string& suite, const std::string& shard, int least_passed) const {
    Gather(suite);
    const std::string text = Run("check . --shard " + shard);
    int passed = 0;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      if (absl::StrContains(line, " passed, 0 failed, ")) passed = std::stoi(std::string(line));
    }
    std::cout << passed << " cases passed\n";
    EXPECT_GE(passed, least_passed) << text;
  }
};

// The halves come first, so that each of Bazel's two shards gets one.
TEST_F(OnnxSuiteTest, FirstHalfOfTheNodeCases) { Check("node", "0/2", 625); }

TEST_F(OnnxSuiteTest, SecondHalfOfTheNodeCases) { Check("node", "1/2", 768); }

TEST_F(OnnxSuiteTest, ModulesConvertedFromPyTorch) { Check("pytorch-converted", "0/1", 82); }

}  // namespace
}  // namespace tessera

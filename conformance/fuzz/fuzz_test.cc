// The fuzz targets without libFuzzer: on a few seeds, and on seeded mutations of them.

#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "cl/runtime/files.h"
#include "conformance/fuzz/mutators.h"
#include "conformance/fuzz/targets.h"
#include "core/npy.h"
#include "gtest/gtest.h"

namespace tessera::fuzz {
namespace {

void Explore(Target target, decltype(MutateText) mutate, const std::string& seed) {
  SCOPED_TRACE(absl::CEscape(seed));
  ASSERT_EQ(target(seed), absl::StatusOr<bool>(true));
  int refused = 0;
  for (uint32_t i = 1; i <= 200; ++i) {
    const std::string input = mutate(mutate(seed, i * 7919), i * 104729);
    const absl::StatusOr<bool> accepted = target(input);
    ASSERT_TRUE(accepted.ok()) << accepted.status() << "\n" << absl::CEscape(input);
    refused += *accepted ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 200);
}

TEST(Fuzz, CaseLines) {
  for (const char* line :
       {"gemm a=2x4x3 b=3x5 alpha=0.5 a_strides=40,1,5 variant=native:m0=2",
        "conv2d src=1x9x9x2 weights=4x3x3x2 stride=2 pad=0,1,2,3", "reduce src=2x3x4 axes=0,2"}) {
    Explore(CaseLine, MutateText, line);
  }
}

TEST(Fuzz, SweepFiles) {
  for (const char* text :
       {"let t = {dtype=f16 | bias=all}\nconv2d $t h=3..9+2 w=h*2 c=4,8 o=c/2 kh=3\n placement=all",
        "gemm a=Mx1..8*2 n=3 M=2|5 b_scale=1,2,... variant=native:m0=1,2,n0=4|local @tag"}) {
    Explore(SweepFile, MutateText, text);
  }
}

TEST(Fuzz, TuningFiles) {
  Explore(TuningFile, MutateText, R"({"tessera_tuning":1}
      {"device":"d","driver":"7","problem":"p a=2x2","variant":"f:m0=4","median_us":2,"heuristic_us":3.5})");
}

TEST(Fuzz, NpyFiles) { Explore(Npy, MutateText, FormatNpy(HostTensor(DataType::kS16, {2, 3}))); }

std::string OnnxExample(absl::string_view name) {
  return ReadFile(absl::StrCat("../onnx_testdata/files/data/", name, "/model.onnx")).value();
}

TEST(Fuzz, ModelsReachTheConversionToHalves) {
  const absl::StatusOr<graph::Graph> graph =
      OnnxModelInHalves(OnnxExample("node/test_conv_with_strides_padding"));
  ASSERT_TRUE(graph.ok()) << graph.status();
  std::vector<DataType> results;
  for (const graph::Node& node : graph->nodes())
    results.push_back(graph->value(node.outputs.at("dst")).info.dtype);
  // Two operands are rounded, convolved, and widened for the output.
  using enum DataType;
  EXPECT_EQ(results, (std::vector{kF16, kF16, kF16, kF32}));
}

TEST(Fuzz, Models) {
  for (const char* name :
       {"node/test_conv_with_strides_padding", "node/test_lstm_defaults",
        "node/test_maxpool_2d_pads", "node/test_tile",
        "node/test_layer_normalization_2d_axis0_expanded", "pytorch-converted/test_PixelShuffle"}) {
    Explore(OnnxModel, MutateModel, OnnxExample(name));
  }
}

}  // namespace
}  // namespace tessera::fuzz

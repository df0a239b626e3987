// Sampling, folding and filtering images. The expected values are worked out by hand.

#include <limits>
#include <string>

#include "graph/import/onnx/tests/node_examples.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;

TEST(SamplingTranslation, GridSampleReadsBothNamesOfAMode) {
  const HostTensor image = F({1, 1, 2, 2}, {1, 2, 3, 4});
  const HostTensor grid = F({1, 1, 3, 2}, {0, 0, 0.5, -0.5, -1, 0.5});
  const HostTensor sampled = F({1, 1, 1, 3}, {2.5, 2, 1.5});
  Expect({"GridSample", {{"mode", "bilinear"}}, {image, grid}, sampled, 16});
  Expect({"GridSample", {{"mode", "linear"}}, {image, grid}, sampled, 20});
  Expect({"GridSample", {{"align_corners", 1}}, {image, grid}, F({1, 1, 1, 3}, {2.5, 2.25, 2.5})});
}

TEST(SamplingTranslation, GridSampleOfLinesVolumesAndLabels) {
  Expect({"GridSample",
          {{"padding_mode", "reflection"}},
          {F({1, 1, 2}, {1, 3}), F({1, 3, 1}, {1.5, 2, -2.5})},
          F({1, 1, 3}, {3, 2, 3})});
  Expect({"GridSample",
          {{"mode", "nearest"}},
          {Of(kU8, {1, 1, 2, 1, 2}, {1, 2, 3, 255}),
           F({1, 1, 1, 3, 3}, {0.5, 0, -0.5, 0.5, 0, 0.5, 0, 2, 0})},
          Of(kU8, {1, 1, 1, 1, 3}, {2, 255, 0})});
  Expect({"GridSample", {}, {Zeros({1, 2, 3, 3}), Zeros({1, 0, 4, 2})}, Zeros({1, 2, 0, 4})});
}

TEST(SamplingTranslation, PositionsThatAreNotFiniteLieOutside) {
  using Limits = std::numeric_limits<double>;
  const HostTensor line = F({1, 1, 2}, {1, 3});
  const HostTensor grid = F({1, 3, 1}, {Limits::quiet_NaN(), Limits::infinity(), -1e30});
  Expect({"GridSample", {}, {line, grid}, Zeros({1, 1, 3})});
  Expect({"GridSample", {{"padding_mode", "border"}}, {line, grid}, F({1, 1, 3}, {1, 3, 1})});
}

TEST(SamplingTranslation, AffineGrid) {
  const HostTensor theta = F({1, 2, 3}, {2, 0, 1, 0, 4, 10});
  Expect(
      {"AffineGrid", {}, {theta, List({1, 3, 2, 2})}, F({1, 2, 2, 2}, {0, 8, 2, 8, 0, 12, 2, 12})});
  Expect({"AffineGrid",
          {{"align_corners", 1}},
          {theta, List({1, 3, 1, 2})},
          F({1, 1, 2, 2}, {-1, 10, 3, 10})});
  Expect({"AffineGrid",
          {},
          {F({1, 3, 4}, {0, 0, 2, 0, 0, 0, 0, 7, 4, 0, 0, 0}), List({1, 1, 2, 1, 2})},
          F({1, 2, 1, 2, 3}, {-1, 7, -2, -1, 7, 2, 1, 7, -2, 1, 7, 2})});
}

TEST(SamplingTranslation, DeformConvAtEachRank) {
  // The taps read at 0.5 and 1, and then at 1 and 2.5, which is half outside.
  Expect({"DeformConv",
          {},
          {F({1, 1, 3}, {2, 4, 8}), F({1, 1, 2}, {1, 10}), F({1, 2, 2}, {0.5, 0, 0, 0.5}),
           F({1}, {100}), F({1, 2, 2}, {1, 1, 1, 2})},
          F({1, 1, 2}, {143, 184})});
  // One group moves down, and the other right.
  Expect({"DeformConv",
          {{"group", 2}, {"offset_group", 2}, {"strides", Dims{2, 2}}},
          {F({1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}), F({2, 1, 1, 1}, {1, 10}),
           F({1, 4, 1, 1}, {1, 0, 0, 1})},
          F({1, 2, 1, 1}, {3, 60})});
  Expect(
      {"DeformConv",
       {{"strides", Dims{2, 1, 2}}},
       {F({1, 1, 2, 1, 2}, {1, 2, 3, 4}), F({1, 1, 1, 1, 1}, {2}), F({1, 3, 1, 1, 1}, {1, 0, 0.5})},
       F({1, 1, 1, 1, 1}, {7})});
}

TEST(SamplingTranslation, Col2Im) {
  const HostTensor columns = F({1, 2, 2}, {1, 2, 10, 20});
  Expect({"Col2Im", {}, {columns, List({3}), List({2})}, F({1, 1, 3}, {1, 12, 20})});
  Expect({"Col2Im",
          {{"strides", Dims{3}}, {"pads", Dims{1, 0}}},
          {columns, List({4}), List({2})},
          F({1, 1, 4}, {10, 0, 2, 20})});
  Expect({"Col2Im",
          {{"dilations", Dims{2, 1, 1}}},
          {columns, List({3, 1, 2}), List({2, 1, 1})},
          F({1, 1, 3, 1, 2}, {1, 2, 0, 0, 10, 20})});
}

TEST(SamplingTranslation, AntialiasedResize) {
  const HostTensor line = F({4}, {0, 8, 16, 56});
  Expect({"Resize",
          {{"mode", "linear"}, {"antialias", 1}},
          {line, {}, {}, List({2})},
          F({2}, {5, 35})});
  Expect({"Resize",
          {{"mode", "linear"}, {"antialias", 1}, {"exclude_outside", 1}},
          {line, {}, F({1}, {0.5})},
          F({2}, {40.0 / 7, 32})});
}

TEST(SamplingTranslation, CroppingResize) {
  const std::string mode = "coordinate_transformation_mode";
  Expect({"Resize",
          {{"mode", "linear"}, {mode, "tf_crop_and_resize"}, {"extrapolation_value", -1.f}},
          {F({1, 3}, {0, 4, 12}), F({4}, {0, 0.25, 1, 1.25}), {}, List({1, 3})},
          F({1, 3}, {2, 8, -1})});
  Expect({"Resize",
          {{mode, "tf_crop_and_resize"}, {"axes", Dims{1}}, {"extrapolation_value", 9.f}},
          {Of(kS32, {1, 3}, {1, 2, 3}), F({2}, {1.5, 0}), {}, List({4})},
          Of(kS32, {1, 4}, {9, 3, 2, 1})});
}

TEST(SamplingTranslation, FurtherOutputsMakeAnOldBatchNormTrain) {
  // The batch has a mean of 3 and a variance of 4.
  const double results[] = {6.5, 7, 3, 0.5};
  for (size_t output = 1; output < 5; ++output) {
    Expect({"BatchNormalization",
            {{"epsilon", 0.f}, {"momentum", 0.5f}},
            {F({2, 1}, {1, 5}), F({1}, {1}), Zeros({1}), F({1}, {10}), F({1}, {10})},
            F({1}, {results[output - 1]}),
            9,
            output});
  }
}

TEST(SamplingTranslation, ConvolvesBf16) {
  Expect({"Conv",
          {},
          {Of(kBF16, {1, 1, 3}, {1, 2, 3}), Of(kBF16, {1, 1, 2}, {1, 10})},
          Of(kBF16, {1, 1, 2}, {21, 32})});
}

TEST(SamplingTranslation, NamesWhatIsMalformed) {
  constexpr absl::StatusCode kCode = absl::StatusCode::kInvalidArgument;
  const HostTensor image = Zeros({1, 2, 2, 2});
  const HostTensor filter = Zeros({1, 2, 1, 1});
  ExpectError(kCode, "grid", {"GridSample", {}, {image, Zeros({1, 2, 2, 3})}});
  ExpectError(kCode, "size", {"AffineGrid", {}, {Zeros({1, 2, 3}), List({1, 2, 2})}});
  ExpectError(kCode, "negative", {"AffineGrid", {}, {Zeros({1, 2, 3}), List({1, 1, -2, 2})}});
  ExpectError(kCode, "input 2", {"DeformConv", {}, {image, filter, Zeros({1, 2, 2, 1})}});
  ExpectError(kCode, "offset_group", {"DeformConv", {{"offset_group", 3}}, {image, filter, image}});
  ExpectError(kCode, "columns", {"Col2Im", {}, {Zeros({1, 2, 3}), List({3}), List({2})}});
  ExpectError(kCode, "roi",
              {"Resize",
               {{"coordinate_transformation_mode", "tf_crop_and_resize"}},
               {Zeros({2}), {}, {}, List({3})}});
}

}  // namespace
}  // namespace tessera::graph::onnx

// The Winograd and Fourier operators and methods, as far as they can be checked without a device.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "conformance/check/bounds.h"
#include "conformance/check/compare.h"
#include "conformance/check/tests/testing.h"
#include "conformance/inputs/fills.h"
#include "conformance/inputs/formula.h"
#include "conformance/inputs/random.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "reference/reference.h"

namespace tessera::conformance {
namespace {

using absl::StrCat;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

DeviceInfo Gpu() {
  return {.kind = DeviceKind::kGpu,
          .target = Target::kNvidia,
          .compute_units = 100,
          .max_work_group_size = 1024,
          .local_memory_bytes = 48 << 10};
}

absl::StatusOr<Recipe> RecipeOf(const std::string& line) {
  TESSERA_ASSIGN_OR_RETURN(const Case c, ParseCase(line, RegisteredOperators()));
  const Implementation how = FindImplementation(c.problem.op()).value();
  return how.write(c.problem, Gpu(), c.variant.value_or(how.choose(c.problem, Gpu()).variant));
}

HostTensors RandomInputs(const Problem& problem) {
  Random random(1);
  HostTensors inputs;
  DrawInputs(problem, RandomFill(problem, FormulaOf(problem)), false, random, inputs);
  return inputs;
}

HostTensor Reference(const std::string& line, const HostTensors& inputs) {
  return reference::Run(ProblemOf(line), inputs).value().at(kOutput);
}

std::vector<double> ValuesOf(const HostTensor& tensor) {
  std::vector<double> values(tensor.elements());
  tensor.GetRun(0, 1, values);
  return values;
}

// Judges a kernel that is exact, except that it reads every `period`th element of `slot` as zero.
void ExpectRejectsDropping(const std::string& line, const std::string& slot, int64_t period) {
  const Problem problem = ProblemOf(line);
  const Numerics numerics = RecipeOf(line).value().numerics;
  ASSERT_TRUE(numerics.transform.has_value()) << line;
  HostTensors inputs = RandomInputs(problem);
  reference::Expected expected = reference::Compute(problem, inputs).value();
  AddTransformError(numerics.transform.value_or(TransformError()), inputs, expected);
  const SumBound bound = SumBound::Of(expected.terms, problem.tensor(kOutput).dtype, numerics);
  EXPECT_EQ(Compare(Reference(line, inputs), expected, {}, bound).mismatch, "") << line;

  HostTensor& dropped = inputs.at(slot);
  for (int64_t i = period / 2; i < dropped.elements(); i += period) dropped.Set(i, 0);
  EXPECT_GT(Compare(Reference(line, inputs), expected, {}, bound).rms_share, 10) << line;
}

// The tap is dropped in only one channel, so it is one term among as many as 41,472.
TEST(TransformBounds, RejectOneDroppedTap) {
  struct Method {
    int64_t height;
    int64_t width;
    const char* variant;
  };
  for (const auto& [height, width, variant] :
       {Method{3, 3, "winograd:tile_h=2,tile_w=2"}, Method{3, 3, "winograd:tile_h=4,tile_w=4"},
        Method{5, 5, "winograd"}, Method{7, 7, "winograd"}, Method{1, 7, "winograd"},
        Method{5, 1, "winograd"}, Method{3, 3, "fft"}, Method{9, 9, "fft"}}) {
    for (const char* type : {"f32", "f16"}) {
      for (const int64_t channels : {3, 512}) {
        ExpectRejectsDropping(StrCat("conv2d dtype=", type, " src=1x14x14x", channels,
                                     " weights=", FormatDims({4, height, width, channels}),
                                     " fast_methods=1 variant=", variant),
                              "weights", height * width * channels);
      }
    }
  }
}

TEST(TransformBounds, RejectOneDroppedSample) {
  ExpectRejectsDropping("fft1d dtype=f16 src=2x840x2", "src", 1680);
  ExpectRejectsDropping("fft2d dtype=f32 src=2x49x15x1 inverse=1", "src", 735);
}

TEST(TransformReferences, GiveKnownSpectra) {
  const std::vector<double> ramp = {1, 2, 3, 4};
  const HostTensors line = {{"src", HostTensor(DataType::kF32, {4, 1}, ramp)}};
  const HostTensor spectrum = Reference("fft1d src=4x1", line);
  EXPECT_THAT(ValuesOf(spectrum), Pointwise(DoubleNear(1e-12), {10, 0, -2, 2, -2, 0, -2, -2}));
  EXPECT_THAT(ValuesOf(Reference("fft1d src=4x2 inverse=1 real_output=1", {{"src", spectrum}})),
              Pointwise(DoubleNear(1e-6), ramp));
  const HostTensors square = {{"src", HostTensor(DataType::kF32, {2, 2, 1}, ramp)}};
  EXPECT_THAT(ValuesOf(Reference("fft2d src=2x2x1 real_output=1", square)),
              Pointwise(DoubleNear(1e-12), {10, -2, -4, 0}));
}

TEST(TransformReferences, ComposeToAConvolution) {
  for (const auto& [tile, side] : {std::pair{2, 3}, {4, 3}, {4, 5}, {2, 7}}) {
    const std::string weights = FormatDims({3, side, side, 2});
    const std::string conv = StrCat("conv2d src=2x9x8x2 pad=1,0,2,1 weights=", weights);
    const std::string form = StrCat(" tile=", tile, " kernel=", side);
    const HostTensors inputs = RandomInputs(ProblemOf(conv));
    const HostTensor a =
        Reference("winograd_input src=2x9x8x2 pad=1,0,2,1" + form, {{"src", inputs.at("src")}});
    const HostTensor b = Reference(StrCat("winograd_filter tile=", tile, " src=", weights),
                                   {{"src", inputs.at("weights")}});
    const HostTensor product = Reference(
        StrCat("matmul transpose_b=1 a=", FormatDims(a.shape()), " b=", FormatDims(b.shape())),
        {{"a", a}, {"b", b}});
    const HostTensor got = Reference(StrCat("winograd_output src=", FormatDims(product.shape()),
                                            form, " size=", 13 - side, ",", 10 - side),
                                     {{"src", product}});
    EXPECT_THAT(ValuesOf(got), Pointwise(DoubleNear(1e-3), ValuesOf(Reference(conv, inputs))))
        << form;
  }
}

TEST(TransformErrors, NameTheCause) {
  const std::string conv = "conv2d src=1x9x9x4 weights=";
  const std::vector<std::pair<std::string, std::string>> lines = {
      {"fft1d src=8x3", "last axis"},
      {"fft1d src=8x2 axis=1", "axis"},
      {"fft1d src=33554432x1", "limit"},
      {"fft2d src=8x8x2 axes=0,-2", "twice"},
      {"winograd_input src=1x9x9x4 tile=2 kernel=5", "F(4, 5)"},
      {"winograd_input src=1x2x9x4", "larger than the padded"},
      {"winograd_filter src=4x3x2x4", "width has a tile of 2 and a kernel of 2"},
      {"winograd_output src=36x4x4 size=4", "36 points"},
      {"winograd_output src=16x5x4 size=4", "5 tiles"},
      {conv + "4x4x4x4 variant=winograd", "kernel is 4x4"},
      {conv + "4x1x1x4 variant=winograd", "kernel is 1x1"},
      {conv + "4x3x3x4 variant=winograd:tile_h=3", "tile of 3"},
      {conv + "4x3x3x4 variant=winograd stride=1,2", "stride is 2"},
      {conv + "4x3x3x4 variant=fft stride=3", "stride is 3"},
      {conv + "4x3x3x4 variant=fft dtype=s8 src_scale=1 weights_scale=1 dst_scale=1", "floats"},
  };
  for (const auto& [line, cause] : lines) {
    const absl::Status status = RecipeOf(line).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << line << ": " << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr(cause)) << line;
  }
}

// Whether the heuristic or the tuner could arrive at the method.
bool Offers(const std::string& words, const std::string& method) {
  const Problem problem = ProblemOf("conv2d src=8x28x28x256 weights_constant=1 " + words);
  const Implementation how = FindImplementation(problem.op()).value();
  std::vector<Variant> variants = how.variants(problem, Gpu());
  variants.push_back(how.choose(problem, Gpu()).variant);
  return std::ranges::any_of(variants,
                             [&](const Variant& v) { return absl::StartsWith(v.family, method); });
}

TEST(TransformMethods, CostAccuracyOnlyIfAllowed) {
  EXPECT_TRUE(Offers("weights=256x3x3x256", "winograd"));
  for (const char* weights : {"weights=256x5x5x256", "weights=256x7x7x256"}) {
    for (const char* method : {"winograd", "fft"}) {
      EXPECT_FALSE(Offers(weights, method)) << weights << " " << method;
      EXPECT_TRUE(Offers(StrCat(weights, " fast_methods=1"), method)) << weights << " " << method;
    }
  }
}

TEST(TransformMethods, LeaveSparseWeightsAloneIfGuarded) {
  EXPECT_FALSE(Offers("weights=256x3x3x256 sparse_weights=1", "winograd"));
  EXPECT_TRUE(Offers("weights=256x3x3x256 sparse_weights=1 fast_methods=1", "winograd"));
}

TEST(TransformMethods, ReadConstantWeightsOnlyWhenBound) {
  for (const char* method : {"winograd", "fft"}) {
    const Recipe recipe =
        RecipeOf(
            StrCat("conv2d src=1x9x9x4 weights=4x3x3x4 weights_constant=1 fast_methods=1 variant=",
                   method))
            .value();
    std::vector<Launch::Phase> phases;
    for (const Launch& launch : recipe.launches) {
      for (const auto& [name, view] : launch.tensors) {
        if (view.source == "weights") phases.push_back(launch.phase);
      }
    }
    EXPECT_THAT(phases, testing::ElementsAre(Launch::Phase::kBind)) << method;
  }
}

}  // namespace
}  // namespace tessera::conformance

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/suites/families.h"
#include "conformance/suites/quantization_scales.h"

namespace tessera::conformance {
namespace {

struct Stage {
  const char* words;
  bool scaled = true;
  bool per_channel = false;
  bool bias = false;
};

constexpr Stage kStages[] = {
    {.words = "dtype=s8 dst_zero_point=-5", .bias = true},
    {.words = "dtype=u8 dst_zero_point=100 min=40 max=200", .per_channel = true},
    {.words = "dtype=s16"},
    {.words = "dtype=u8 rule=fixed_point dst_zero_point=121", .per_channel = true, .bias = true},
    {.words = "dtype=s8 rule=fixed_point dst_zero_point=-20 min=-20"},
    {.words = "dtype=s16 rule=fixed_point", .bias = true},
    {.words = "dtype=u8 rule=integer_scale multiplier=3 shift=9 offset=21000", .scaled = false},
    {.words = "dtype=s16 rule=integer_scale multiplier=1234567891 shift=31 offset=-7",
     .scaled = false,
     .bias = true},
};

// Powers of two make ties. The others shift left, use every bit, and take sums past 2^24, where
// their conversion to f32 rounds.
struct Factor {
  double value;
  bool power_of_two = false;
};
constexpr Factor kFactors[] = {{0.5, true}, {0.125, true}, {2.7}, {0.00731}, {3.1e-7}};

void AddStage(const Stage& stage, AlignmentClass alignment, SuiteBuilder& suite) {
  const CaseOptions options = {PlacementOf(alignment),
                               suite.ChoiceFor("output_stage src=64x64", suite.device())};
  const ExtentSequence channels = ExtentSequence::Of(alignment, 16, /*element_bytes=*/2);
  std::vector<Dims> shapes = {
      {37, channels.first}, {5, channels.Above(16)}, {9, channels.AtLeast(131)}, {0, 8}};
  if (suite.full()) shapes.insert(shapes.end(), {{1, 1}, {67}, {2, 3, 5, channels.Below(16)}});
  for (const Dims& shape : shapes) {
    const std::string line = absl::StrCat("output_stage ", stage.words, " src=", FormatDims(shape),
                                          stage.bias ? absl::StrCat(" bias=", shape.back()) : "");
    if (!stage.scaled) {
      suite.Add(line, options);
      continue;
    }
    for (const Factor& factor : kFactors) {
      const int64_t channels = stage.per_channel ? shape.back() : 1;
      suite.Add(absl::StrCat(line, " dst_scale=0.5 src_scale=",
                             ChannelScales(factor.value / 2, channels, factor.power_of_two)),
                options);
    }
  }
}

}  // namespace

void AddCases(const OutputStage& /*op*/, SuiteBuilder& suite) {
  for (size_t i = 0; i < std::size(kStages) * (suite.full() ? 2 : 1); ++i) {
    const size_t round = i / std::size(kStages);
    AddStage(kStages[i % std::size(kStages)],
             kAlignmentClasses[(i + round) % std::size(kAlignmentClasses)], suite);
  }
  suite.Add("output_stage dtype=s8 src=2x3x5x7 bias=7 src_scale=0.01", {Placement::kScattered});
  suite.Add("output_stage dtype=u8 src=1 src_scale=0.01 dst_zero_point=128");
}

}  // namespace tessera::conformance

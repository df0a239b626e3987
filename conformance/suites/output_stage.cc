#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/suites/families.h"
#include "conformance/suites/scales.h"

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

void AddStage(const Stage& stage, const CaseOptions& options, SuiteBuilder& suite) {
  for (const Dims& shape : {Dims{1, 1}, Dims{37, 3}, Dims{1, 15}, Dims{9, 16}, Dims{5, 17},
                            Dims{2, 3, 5, 131}, Dims{67}, Dims{0, 8}}) {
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

void AddOutputStageCases(SuiteBuilder& suite) {
  const std::vector<Variant> variants = suite.VariantsFor("output_stage src=1024x1024");
  constexpr Placement kPlacements[] = {Placement::kAligned, Placement::kUnaligned,
                                       Placement::kScattered};
  const size_t every = std::size(kStages) * std::size(kPlacements) * variants.size();
  const size_t groups = suite.full() ? every : std::max(std::size(kStages), variants.size());
  for (size_t i = 0; i < groups && !variants.empty(); ++i) {
    // The counts of stages and placements have no common factor, so all pairs come up.
    const size_t variant = suite.full() ? i * variants.size() / every : i % variants.size();
    AddStage(kStages[i % std::size(kStages)],
             {kPlacements[i % std::size(kPlacements)], variants[variant]}, suite);
  }
}

}  // namespace tessera::conformance

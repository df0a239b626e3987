#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/suites/families.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

using absl::StrCat;
using Pair = std::array<int64_t, 2>;

struct Form {
  Pair tile;
  Pair kernel;
};

// The first three hold each axis's form, and the default tier takes only those.
constexpr Form kForms[] = {
    {{4, 4}, {3, 3}}, {{2, 4}, {3, 5}}, {{1, 2}, {1, 7}}, {{2, 2}, {3, 3}}, {{4, 4}, {5, 5}},
    {{2, 2}, {7, 7}}, {{1, 2}, {1, 3}}, {{2, 1}, {3, 1}}, {{1, 4}, {1, 3}}, {{4, 1}, {3, 1}},
    {{1, 4}, {1, 5}}, {{4, 1}, {5, 1}}, {{2, 1}, {7, 1}}, {{4, 2}, {3, 3}},
};

// What decides a program, and the words of its cases.
struct WinogradConfig {
  std::string Start(const char* op) const {
    return StrCat(op, f16 ? " dtype=f16" : " dtype=f32", planar ? " layout=nchw " : " ");
  }
  std::string Shape(int64_t outer, const Pair& size, int64_t depth) const {
    return FormatDims(planar ? Dims{outer, depth, size[0], size[1]}
                             : Dims{outer, size[0], size[1], depth});
  }
  // The input of a convolution with this output. The padding is uneven, and leaves some input.
  std::string Input(const Pair& output, const Pair& dilation = {1, 1}) const {
    const Pair reach = {(form.kernel[0] - 1) * dilation[0], (form.kernel[1] - 1) * dilation[1]};
    const Pair before = {reach[0] / 2, reach[1] * 2 / 3};
    const Pair after = {reach[0] / 2, reach[1] / 4};
    const auto size = [&](int i) { return output[i] + reach[i] - before[i] - after[i]; };
    return StrCat("src=", Shape(2, {size(0), size(1)}, channels), " pad=", before[0], ",",
                  before[1], ",", after[0], ",", after[1]);
  }
  // Below, at and above one tile, and several work-groups of them.
  std::vector<Pair> Outputs() const {
    const auto [h, w] = form.tile;
    return {{2, 3}, {2 * h, 2 * w}, {h + 1, 3 * w - 1}, {3 * h - 1, w + 1}, {23, 29}};
  }
  std::string Epilogue(int64_t outputs) const {
    return plain ? "" : StrCat(" bias=", outputs, " activation=leaky_relu activation_alpha=0.25");
  }

  Form form;
  bool f16;
  bool planar;
  bool plain;
  int64_t channels;
  Placement placement;
};

// `turn` moves the forms on to other types and layouts.
std::vector<WinogradConfig> ConfigsOf(const SuiteBuilder& suite, size_t turn) {
  constexpr int64_t kChannels[] = {12, 5, 6};
  constexpr Placement kPlacements[] = {Placement::kAligned, Placement::kUnaligned,
                                       Placement::kScattered};
  std::vector<WinogradConfig> configs;
  for (size_t i = 0; i < (suite.full() ? std::size(kForms) : 3); ++i) {
    for (size_t j = 0; j < (suite.full() ? 2 : 1); ++j) {
      const size_t kind = i + j + turn;
      configs.push_back({.form = kForms[i],
                         .f16 = kind % 2 == 1,
                         .planar = kind / 2 % 2 == 1,
                         .plain = (i + j) % 3 == 2,
                         .channels = kChannels[(i + j) % 3],
                         .placement = kPlacements[(i + j + i / 3) % 3]});
    }
  }
  return configs;
}

std::string Word(const char* key, const Pair& pair) {
  return StrCat(" ", key, "=", pair[0], ",", pair[1]);
}

std::string FormWords(const Form& form) {
  return Word("tile", form.tile) + Word("kernel", form.kernel);
}

}  // namespace

void AddCases(const WinogradInput& /*op*/, SuiteBuilder& suite) {
  for (const WinogradConfig& g : ConfigsOf(suite, 1)) {
    for (const Pair& output : g.Outputs()) {
      suite.Add(g.Start("winograd_input") + g.Input(output) + FormWords(g.form), {g.placement});
    }
  }
  suite.Add("winograd_input dtype=f32 src=0x5x5x4");
}

void AddCases(const WinogradFilter& /*op*/, SuiteBuilder& suite) {
  for (const WinogradConfig& g : ConfigsOf(suite, 2)) {
    for (const int64_t filters : {2, 7, 67}) {
      suite.Add(StrCat(g.Start("winograd_filter"), "src=",
                       g.Shape(filters, g.form.kernel, g.channels), Word("tile", g.form.tile)),
                {g.placement});
    }
  }
  suite.Add("winograd_filter dtype=f32 src=4x3x3x0");
}

void AddCases(const WinogradOutput& /*op*/, SuiteBuilder& suite) {
  for (const WinogradConfig& g : ConfigsOf(suite, 3)) {
    const auto& [tile, kernel] = g.form;
    const int64_t points = (tile[0] + kernel[0] - 1) * (tile[1] + kernel[1] - 1);
    for (const Pair& size : g.Outputs()) {
      const int64_t tiles = 2 * CeilDiv(size[0], tile[0]) * CeilDiv(size[1], tile[1]);
      suite.Add(StrCat(g.Start("winograd_output"), "src=", FormatDims({points, tiles, g.channels}),
                       FormWords(g.form), Word("size", size), g.Epilogue(g.channels)),
                {g.placement});
    }
  }
  suite.Add("winograd_output dtype=f32 src=16x0x4 size=3,3");
}

void AddWinogradConv2dCases(SuiteBuilder& suite) {
  size_t turn = 0;
  for (const WinogradConfig& g : ConfigsOf(suite, 0)) {
    const int64_t groups = turn % 5 == 2 ? 2 - g.channels % 2 : 1;
    const Pair dilation = turn % 5 == 1 ? Pair{2, 3} : Pair{1, 1};
    const int64_t outputs = g.channels + 8;
    const Variant variant{"winograd", {{"tile_h", g.form.tile[0]}, {"tile_w", g.form.tile[1]}}};
    // The guard would leave the larger forms little to compute.
    const bool small = g.form.tile[0] + g.form.kernel[0] + g.form.tile[1] + g.form.kernel[1] <= 10;
    const char* fast = small || turn % 7 == 6 ? "" : " fast_methods=1";
    const char* constant = turn++ % 3 == 1 ? "" : " weights_constant=1";
    for (const Pair& output : g.Outputs()) {
      suite.Add(StrCat(g.Start("conv2d"), g.Input(output, dilation), Word("dilation", dilation),
                       " weights=", g.Shape(outputs, g.form.kernel, g.channels / groups),
                       " groups=", groups, constant, fast, g.Epilogue(outputs)),
                {g.placement, variant});
    }
  }
  // The products that the targets choose for a typical layer.
  for (const Target target : suite.full() ? AllTargets() : std::vector{Target::kNvidia}) {
    DeviceInfo device = suite.device();
    device.target = target;
    const Variant choice = suite.ChoiceFor(
        "conv2d src=32x28x28x256 weights=256x3x3x256 pad=1 weights_constant=1", device);
    suite.Add(
        "conv2d src=3x27x26x36 weights=132x3x3x36 pad=1 weights_constant=1 bias=132 "
        "activation=leaky_relu activation_alpha=0.25",
        {Placement::kAligned, choice});
  }
  if (!suite.full()) return;
  for (const char* words : {
           "dtype=f32 src=2x14x14x512 weights=256x3x3x512 pad=1 weights_constant=1",
           "dtype=f32 src=1x65x65x64 weights=64x3x3x64 pad=12 dilation=12",
           "dtype=f32 src=1x1x1x8 weights=32x3x3x8 pad=1 sparse_weights=1",
           "dtype=f32 src=1x6x7x8 weights=12x3x3x8 pad=5 bias=12",
           "dtype=f32 src=2x9x9x8 weights=8x3x3x1 groups=8",
           "dtype=f16 src=1x9x9x8 weights=12x3x3x8 src_storage=image2d weights_storage=image2d",
       }) {
    suite.Add(StrCat("conv2d ", words, " variant=winograd"));
  }
}

}  // namespace tessera::conformance

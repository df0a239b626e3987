#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "conformance/suites/families.h"
#include "conformance/suites/groups.h"
#include "conformance/tile.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

struct Geometry {
  std::array<int64_t, 2> kernel;
  std::array<int64_t, 2> stride = {1, 1};
  std::array<int64_t, 4> pad = {0, 0, 0, 0};
  std::array<int64_t, 2> dilation = {1, 1};
};

// Padding is less than the dilated kernel, so that any output size has an input.
constexpr Geometry kGeometries[] = {
    {.kernel = {3, 3}, .pad = {1, 1, 1, 1}},
    {.kernel = {3, 3}, .stride = {2, 2}, .pad = {0, 0, 1, 1}},
    {.kernel = {2, 3}, .stride = {1, 3}},
    {.kernel = {3, 3}, .pad = {2, 3, 2, 3}, .dilation = {2, 3}},
    {.kernel = {5, 2}, .stride = {2, 1}, .pad = {3, 0, 1, 1}},
    {.kernel = {3, 2}, .stride = {3, 2}, .pad = {1, 2, 0, 0}, .dilation = {1, 2}},
};

// The convolution with size.m output pixels in each image, size.n outputs and size.k channels.
std::string ShapeWords(const Size& size, const Geometry& geometry, bool channels_last) {
  int64_t height = 1;
  for (int64_t divisor = 2; divisor * divisor <= size.m; ++divisor) {
    if (size.m % divisor == 0) height = divisor;
  }
  const auto input = [&](int axis, int64_t output) {
    const int64_t least = (output - 1) * geometry.stride[axis] +
                          (geometry.kernel[axis] - 1) * geometry.dilation[axis] + 1 -
                          geometry.pad[axis] - geometry.pad[axis + 2];
    return least + output % geometry.stride[axis];  // Sometimes with input left over.
  };
  const auto dims = [&](int64_t outer, int64_t h, int64_t w) {
    return FormatDims(channels_last ? Dims{outer, h, w, size.k} : Dims{outer, size.k, h, w});
  };
  return absl::StrCat("src=", dims(size.batch, input(0, height), input(1, size.m / height)),
                      " weights=", dims(size.n, geometry.kernel[0], geometry.kernel[1]),
                      " stride=", absl::StrJoin(geometry.stride, ","),
                      " pad=", absl::StrJoin(geometry.pad, ","),
                      " dilation=", absl::StrJoin(geometry.dilation, ","));
}

void SweepVariants(SuiteBuilder& suite) {
  const Sweepable sweepable = {
      .problems = {"conv2d src=32x28x28x128 weights=128x3x3x128 pad=1",
                   "conv2d src=8x224x224x3 weights=64x7x7x3 stride=2 pad=3",
                   "conv2d src=1x7x7x512 weights=512x3x3x512 pad=1"},
      .types = {"dtype=f16", "dtype=f32", "dtype=f32 weights_storage=image2d",
                "dtype=f32 precision=tf32", "dtype=f16 weights_storage=image2d",
                "dtype=f16 precision=f16_accumulate"},
      .covers_parameters = false};
  const std::vector<std::string> layouts = {"layout=nhwc", "layout=nchw"};
  const std::vector<std::string> epilogues = {
      "weights_constant=1", "bias={n} activation=relu", "",
      "bias={n} weights_constant=1 activation=clamp activation_alpha=0 activation_beta=6"};
  Rota rota;
  for (const Group& group : GroupsOf(sweepable, suite)) {
    const std::string& layout = rota.Next(group, layouts);
    const std::string& epilogue = rota.Next(group, epilogues);
    const bool channels_last = layout == layouts[0];
    const int row_axes = channels_last ? 1 : 2;
    const CaseOptions options = {
        group.placement(), group.variant, {{"src", row_axes}, {"weights", 3}, {"dst", row_axes}}};
    // The taps multiply k, so fewer channels reach the same depth.
    const int64_t most_channels =
        RoundUp(Tile::Of(group.variant).k, 16) + (group.alignment == Alignment::kAligned ? 16 : 3);
    size_t turn = 0;
    for (Size size : SizesOf(group, suite)) {
      size.k = std::min(size.k, most_channels);
      const Geometry& geometry = kGeometries[turn++ % std::size(kGeometries)];
      suite.Add(absl::StrCat("conv2d ", group.type, " ", layout, " ",
                             ShapeWords(size, geometry, channels_last), " ",
                             absl::StrReplaceAll(epilogue, {{"{n}", absl::StrCat(size.n)}})),
                options);
    }
  }
}

}  // namespace

void AddConv2dCases(SuiteBuilder& suite) {
  SweepVariants(suite);
  for (const char* words : {
           // Has broken other libraries, as have its neighbours.
           "dtype=f32 src=1x35x35x48 weights=64x5x5x48 pad=2",
           "dtype=f16 src=1x35x35x48 weights=64x5x5x48 pad=2 bias=64",
           "dtype=f32 src=1x17x17x48 weights=64x1x7x48 pad=0,3,0,3",
           "dtype=f32 src=1x17x17x48 weights=64x7x1x48 pad=3,0,3,0",
           // A first layer.
           "dtype=f16 src=2x31x29x3 weights=64x7x7x3 stride=2 pad=3 weights_constant=1",
           "dtype=f32 layout=nchw src=2x3x31x29 weights=16x3x7x7 stride=2 pad=3",
           // Pointwise: a plain product, unless it is strided or padded.
           "dtype=f16 src=2x9x7x40 weights=24x1x1x40 bias=24 activation=hard_swish",
           "dtype=f16 src=2x9x7x40 weights=24x1x1x40 stride=2",
           "dtype=f16 src=2x9x7x40 weights=24x1x1x40 pad=1",
           "dtype=f32 layout=nchw src=2x40x8x7 weights=24x40x1x1 bias=24",
           // The kernel covers the input, or overhangs it; whole windows lie in the padding.
           "dtype=f32 src=3x4x5x8 weights=12x4x5x8",
           "dtype=f32 src=3x2x2x8 weights=12x5x5x8 pad=2",
           "dtype=f32 src=1x6x7x8 weights=12x2x2x8 pad=3",
           "dtype=f32 src=1x13x13x8 weights=12x3x3x8 pad=12 dilation=12",
           "dtype=f32 src=1x9x9x8 weights=12x3x3x8 weights_storage=image1d",
           // Empty dimensions.
           "dtype=f32 src=0x5x5x4 weights=8x3x3x4",
           "dtype=f16 src=1x5x5x4 weights=0x3x3x4",
           "dtype=f32 src=1x5x5x0 weights=8x3x3x0 bias=8",
       }) {
    suite.Add(absl::StrCat("conv2d ", words));
  }
  suite.Add("conv2d dtype=f16 src=2x7x6x5 weights=9x3x2x5 bias=9 pad=1", {Placement::kScattered});
  suite.Add("conv2d dtype=f32 layout=nchw src=2x5x7x6 weights=9x5x3x2 pad=1",
            {Placement::kUnaligned});
}

}  // namespace tessera::conformance

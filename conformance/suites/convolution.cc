#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "conformance/suites/families.h"
#include "conformance/suites/groups.h"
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
    {.kernel = {1, 1}},
    {.kernel = {5, 2}, .stride = {2, 1}, .pad = {3, 0, 1, 1}},
    {.kernel = {3, 2}, .stride = {3, 2}, .pad = {1, 2, 0, 0}, .dilation = {1, 2}},
};

// The squarest height of an image with so many pixels.
int64_t HeightOf(int64_t pixels) {
  int64_t height = 1;
  for (int64_t divisor = 2; divisor * divisor <= pixels; ++divisor) {
    if (pixels % divisor == 0) height = divisor;
  }
  return height;
}

// The convolution with size.m output pixels in each image, size.n outputs and size.k channels.
std::string ShapeWords(const Size& size, const Geometry& geometry, bool channels_last) {
  const int64_t height = HeightOf(size.m);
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

// Spreads a product's rows over images, and its depth over taps. A batch, height or width of 1
// would need another program, so only a size with one row gets them.
Size AsImages(Size size, const SizeRules& rules, const Geometry& geometry, int64_t batch) {
  const int64_t taps = geometry.kernel[0] * geometry.kernel[1];
  if (size.k > 2 * rules.tile.k) size.k = rules.k.AtLeast(CeilDiv(size.k, taps));
  if (size.m == 1) return size;
  size.batch = batch;
  size.m = rules.m.AtLeast(CeilDiv(size.m, batch));
  while (HeightOf(size.m) == 1) size.m = rules.m.Above(size.m);
  return size;
}

void SweepVariants(SuiteBuilder& suite) {
  const Sweepable sweepable = {
      .problems = {"conv2d src=32x28x28x128 weights=128x3x3x128 pad=1",
                   "conv2d src=8x224x224x3 weights=64x7x7x3 stride=2 pad=3",
                   "conv2d src=1x7x7x512 weights=512x3x3x512 pad=1",
                   "conv2d src=32x56x56x64 weights=256x1x1x64",
                   "conv2d src=1x2x2x512 weights=1024x1x1x512"},
      .types = {"dtype=f16", "dtype=f32", "dtype=f32 weights_storage=image2d",
                "dtype=f32 precision=tf32", "dtype=f16 weights_storage=image2d",
                "dtype=f16 precision=f16_accumulate"},
      .default_groups = 1,
      .full_groups = 8};
  const std::vector<std::string> layouts = {"layout=nhwc", "layout=nchw"};
  const std::vector<std::string> epilogues = {
      "weights_constant=1", "bias={n} activation=relu", "",
      "bias={n} weights_constant=1 activation=clamp activation_alpha=0 activation_beta=6"};
  Rota rota;
  size_t turn = 0;
  for (const Group& group : GroupsOf(sweepable, suite)) {
    // Channels-first weights make an image too tall for most devices.
    const bool image = absl::StrContains(group.type, "image2d");
    const std::string& layout = rota.Next(group, std::span(layouts).first(image ? 1 : 2));
    const std::string& epilogue = rota.Next(group, epilogues);
    const Geometry& geometry = kGeometries[turn % std::size(kGeometries)];
    const int64_t batch = turn++ % 3 == 1 ? 1 : 2;
    const bool channels_last = layout == layouts[0];
    const int row_axes = channels_last ? 1 : 2;
    const CaseOptions options = {PlacementOf(group.fit),
                                 group.variant,
                                 {{"src", row_axes}, {"weights", 3}, {"dst", row_axes}}};
    SizeRules rules = group.rules();
    // No vector runs along the pixels, unless they are innermost.
    if (channels_last) rules.m = {.first = 2};
    std::set<std::string> lines;
    for (const Size& size : SizesOf(group, rules, suite)) {
      const std::string line =
          absl::StrCat("conv2d ", group.type, " ", layout, " ",
                       ShapeWords(AsImages(size, rules, geometry, batch), geometry, channels_last),
                       " ", absl::StrReplaceAll(epilogue, {{"{n}", absl::StrCat(size.n)}}));
      if (lines.insert(line).second) suite.Add(line, options);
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
           "dtype=f16 layout=nchw src=1x7x9x9 weights=12x7x3x3 weights_storage=image2d",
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

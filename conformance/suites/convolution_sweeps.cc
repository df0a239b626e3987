#include "conformance/suites/convolution_sweeps.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "conformance/inputs/random.h"
#include "conformance/suites/quantization_scales.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

using enum ConvolutionKind;
using Lines = std::vector<std::string>;

struct Axis {
  int64_t reach() const { return (kernel - 1) * dilation + 1; }

  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t dilation = 1;
};

// Depth, height and width. Only conv3d uses the first.
using Geometry = std::array<Axis, 3>;

// Padding is less than the dilated kernel, so that any output size has an input.
constexpr Geometry kGeometries[] = {
    {{{3, 1, 1, 1}, {3, 1, 1, 1}, {3, 1, 1, 1}}},
    {{{2, 1, 1, 0}, {3, 2, 0, 1}, {3, 2, 0, 1}}},
    {{{2, 2}, {2, 1}, {3, 3}}},
    {{{2, 1, 0, 2, 2}, {3, 1, 2, 2, 2}, {3, 1, 3, 3, 3}}},
    {{{1}, {1}, {1}}},
    {{{1, 2}, {5, 2, 3, 1}, {2, 1, 0, 1}}},
    {{{3, 2, 2, 0}, {3, 3, 1, 0}, {2, 2, 2, 0, 2}}},
};

// The numbers of one case.
struct Layer {
  int rank() const { return kind == k3d ? 3 : 2; }
  std::span<const Axis> axes() const { return std::span(geometry).last(rank()); }
  int64_t taps() const {
    int64_t taps = 1;
    for (const Axis& axis : axes()) taps *= axis.kernel;
    return taps;
  }

  ConvolutionKind kind = k2d;
  bool channels_last = true;
  Geometry geometry;
  int64_t batch = 1;
  // What the kernels' tiles cover: dst's pixels, or in a transposed convolution src's.
  std::array<int64_t, 3> size = {1, 1, 1};
  int64_t groups = 1;
  int64_t inputs = 1;  // Channels in each group, as are the outputs.
  int64_t outputs = 1;
};

std::string ShapeOf(const Layer& layer, int64_t outer, Dims spatial, int64_t channels) {
  spatial.insert(layer.channels_last ? spatial.end() : spatial.begin(), channels);
  spatial.insert(spatial.begin(), outer);
  return FormatDims(spatial);
}

std::string TensorWords(const Layer& layer) {
  Dims input;
  Dims kernel;
  for (int i = 3 - layer.rank(); i < 3; ++i) {
    const Axis& axis = layer.geometry[i];
    const int64_t size = layer.size[i];
    const int64_t least = (size - 1) * axis.stride + axis.reach() - axis.before - axis.after;
    // Sometimes with input left over.
    input.push_back(layer.kind == kTransposed ? size : least + size % axis.stride);
    kernel.push_back(axis.kernel);
  }
  const int64_t filters = layer.groups * layer.outputs;
  return absl::StrCat("src=", ShapeOf(layer, layer.batch, input, layer.groups * layer.inputs),
                      " weights=",
                      layer.kind == kDepthwise && layer.channels_last
                          ? ShapeOf(layer, 1, kernel, filters)
                          : ShapeOf(layer, filters, kernel, layer.inputs));
}

std::string AttributeWords(const Layer& layer) {
  const auto list = [&](int64_t Axis::* field) {
    return absl::StrJoin(layer.axes(), ",", [&](std::string* text, const Axis& axis) {
      absl::StrAppend(text, axis.*field);
    });
  };
  std::string words = absl::StrCat("stride=", list(&Axis::stride), " pad=", list(&Axis::before),
                                   ",", list(&Axis::after), " dilation=", list(&Axis::dilation));
  if (!layer.channels_last) words += layer.kind == k3d ? " layout=ncdhw" : " layout=nchw";
  if (layer.kind == kDepthwise) return absl::StrCat(words, " depth_multiplier=", layer.outputs);
  if (layer.kind == kTransposed) {
    const auto extra = [&](int i) {
      return layer.size[i] % std::max(layer.geometry[i].stride, layer.geometry[i].dilation);
    };
    absl::StrAppend(&words, " output_padding=", extra(1), ",", extra(2));
  }
  return absl::StrCat(words, " groups=", layer.groups);
}

// Replaces the words in braces.
std::string LineOf(const Layer& layer, absl::string_view words, bool ties = false) {
  constexpr const char* kNames[] = {"conv2d", "depthwise_conv2d", "transposed_conv2d", "conv3d"};
  const int64_t filters = layer.groups * layer.outputs;
  const auto scales = [&](int64_t channels) {
    return ScaleWords("src", "weights", layer.taps() * layer.inputs, channels, ties);
  };
  return absl::StrCat(kNames[static_cast<int>(layer.kind)], " ", TensorWords(layer), " ",
                      AttributeWords(layer), " ",
                      absl::StrReplaceAll(words, {{"{n}", absl::StrCat(filters)},
                                                  {"{scales}", scales(1)},
                                                  {"{channel_scales}", scales(filters)}}));
}

CaseOptions CaseOptionsOf(const Layer& layer, Placement placement, const Variant& variant) {
  const int pixel_axes = layer.channels_last ? 1 : layer.rank();
  const int filter_axes = layer.kind == kDepthwise && layer.channels_last ? 1 : layer.rank() + 1;
  return {placement, variant, {{"src", pixel_axes}, {"weights", filter_axes}, {"dst", pixel_axes}}};
}

// The squarest height of an image with so many pixels.
int64_t HeightOf(int64_t pixels) {
  int64_t height = 1;
  for (int64_t divisor = 2; divisor * divisor <= pixels; ++divisor) {
    if (pixels % divisor == 0) height = divisor;
  }
  return height;
}

// Spreads a product's rows over pixels. A batch, height or width of 1 would need another program,
// so only a size with one row gets them.
void SetPixels(Layer& layer, int64_t rows, const SizeRules& rules, const std::string& family) {
  if (rows == 1) {
    layer.batch = 1;
    return;
  }
  const int64_t depth = layer.kind == k3d ? 3 : 1;
  if (family == "direct") {
    layer.size = {depth, rules.tile.height + 1 + rows % 2, rows};
    return;
  }
  // The indirect method's tiles end with each image.
  int64_t pixels = rules.m.AtLeast(CeilDiv(rows, depth * (family == "indirect" ? 1 : layer.batch)));
  while (HeightOf(pixels) == 1) pixels = rules.m.Above(pixels);
  layer.size = {depth, HeightOf(pixels), pixels / HeightOf(pixels)};
}

// `layer`, resized so that the config's variant computes a product of about this size.
Layer Resized(Layer layer, const GemmSize& size, const SizeRules& rules,
              const std::string& family) {
  SetPixels(layer, size.m, rules, family);
  layer.inputs =
      size.k > 2 * rules.tile.k ? rules.k.AtLeast(CeilDiv(size.k, layer.taps())) : size.k;
  layer.outputs = size.n;
  if (layer.kind != kDepthwise) return layer;
  layer.inputs = 1;
  // A product's columns are the multiplier, but a direct kernel's run across the groups.
  if (absl::EndsWith(family, "direct")) {
    std::swap(layer.groups, layer.outputs);
  } else {
    layer.groups = 3;
  }
  return layer;
}

Lines EpiloguesOf(const std::string& type) {
  if (absl::StartsWith(type, "dtype=f")) {
    return {"weights_constant=1", "bias={n} activation=relu", "",
            "bias={n} weights_constant=1 activation=clamp activation_alpha=0 activation_beta=6"};
  }
  return {"bias={n} weights_constant=1 dst_dtype=s8 dst_zero_point=-5 {channel_scales}",
          "bias={n} dst_dtype=u8 dst_zero_point=121 rule=fixed_point {channel_scales}",
          "bias={n} weights_constant=1", "dst_dtype=u8 dst_zero_point=100 min=40 max=200 {scales}"};
}

Layer RandomLayer(ConvolutionKind kind, Random& random) {
  Layer layer = {.kind = kind,
                 .batch = random.Between(1, 2),
                 .groups = kind == kDepthwise ? 7 : 1,
                 .inputs = kind == kDepthwise ? 1 : 5,
                 .outputs = kind == kDepthwise ? 1 : 7};
  for (int i = 0; i < 3; ++i) {
    Axis& axis = layer.geometry[i];
    axis = {.kernel = random.Between(1, 4),
            .stride = random.Between(1, 3),
            .before = random.Between(0, 4),
            .after = random.Between(0, 4),
            .dilation = random.Between(1, 3)};
    const int64_t overhang = std::max<int64_t>(axis.before + axis.after + 1 - axis.reach(), 0);
    layer.size[i] = CeilDiv(overhang, axis.stride) + random.Between(1, 5);
  }
  return layer;
}

}  // namespace

void SweepVariants(ConvolutionKind kind, const ConfigSpace& space, SuiteBuilder& suite) {
  const Lines layouts = {"channels-last", "channels-first"};
  OptionBalancer balancer;
  size_t turn = 0;
  for (const KernelConfig& config : ConfigsOf(space, suite)) {
    // Channels-first weights make an image too tall for most devices.
    const bool image = absl::StrContains(config.type, "image2d");
    Layer layer = {.kind = kind,
                   .channels_last =
                       balancer.Next(config, std::span(layouts).first(image ? 1 : 2)) == layouts[0],
                   .batch = turn % 3 == 1 ? 1 : 2,
                   .groups = turn % 5 == 2 ? 3 : 1};
    SizeRules rules = config.rules();
    // No vector runs along the pixels, unless they are innermost.
    if (layer.channels_last) rules.m = {.first = 2};
    const std::string& family = config.variant.family;

    // Some variants cannot store every type, or unroll every kernel.
    const Lines epilogues = EpiloguesOf(config.type);
    std::string words;
    for (size_t tries = 0; tries < std::size(kGeometries) * epilogues.size(); ++tries) {
      layer.geometry = kGeometries[turn++ % std::size(kGeometries)];
      words = absl::StrCat(config.type, " ", balancer.Next(config, epilogues));
      const Layer probe = Resized(layer, {.m = 4, .n = 4, .k = rules.tile.k}, rules, family);
      if (suite.Applies(LineOf(probe, words), config.variant)) break;
    }
    std::set<std::string> seen;
    for (const GemmSize& size : SizesOf(config, rules, suite)) {
      const Layer resized = Resized(layer, size, rules, family);
      if (!seen.insert(TensorWords(resized)).second) continue;
      suite.Add(LineOf(resized, words, /*ties=*/seen.size() % 2 == 0),
                CaseOptionsOf(layer, PlacementOf(config.alignment), config.variant));
    }
  }
}

void SweepGeometries(ConvolutionKind kind, SuiteBuilder& suite) {
  // With a bias, since padding alone would make many outputs zero.
  const Lines types = {"dtype=u8 src_zero_point=120 weights_zero_point=131 bias={n}",
                       "dtype=f32 bias={n}"};
  Random random(static_cast<uint64_t>(kind));
  // Unless it unrolls, a direct kernel takes the whole geometry as arguments: one program serves.
  const Variant rolled = {"direct", {{"h0", 2}, {"k0", 2}, {"m0", 3}, {"n0", 4}}};
  for (int i = 0; i < 40; ++i) {
    const Layer layer = RandomLayer(kind, random);
    suite.Add(LineOf(layer, types[0]), CaseOptionsOf(layer, Placement::kUnaligned, rolled));
  }
  if (!suite.full()) return;
  for (const char* method : kGeneralMethods) {
    for (int i = 0; i < 4; ++i) {
      Layer layer = RandomLayer(kind, random);
      layer.channels_last = i % 4 < 2;
      suite.Add(LineOf(layer, types[i % 2]), {.variant = Variant{method}});
    }
  }
}

void SweepImages(ConvolutionKind kind, SuiteBuilder& suite) {
  constexpr const char* kSlots[] = {"src", "weights", "dst"};
  // The tile overhangs the width and the channels.
  const Variant variant = {"direct", {{"k0", 4}, {"m0", 3}, {"n0", 8}}};
  std::set<std::string> seen;
  for (const char* dtype : {"f32", "f16"}) {
    for (int images = 0; images < 1 << std::size(kSlots); ++images) {
      for (const char* route : {"image2d", "image2d_buffer", "image1d"}) {
        std::string words = absl::StrCat("dtype=", dtype, " bias={n}");
        for (size_t slot = 0; slot < std::size(kSlots); ++slot) {
          if ((images >> slot & 1) != 0)
            absl::StrAppend(&words, " ", kSlots[slot], "_storage=", route);
        }
        if (!seen.insert(words).second) continue;
        for (const int turn : {0, 3, 6}) {
          Layer layer = {kind, true, kGeometries[turn], 2, {2, 4, 5 + turn}, 1, 12 + 8 * turn, 20};
          if (kind == kDepthwise) {
            layer.groups = std::exchange(layer.inputs, 1);
            layer.outputs = 1;
          }
          suite.Add(LineOf(layer, words), {.variant = variant});
        }
      }
    }
  }
}

}  // namespace tessera::conformance

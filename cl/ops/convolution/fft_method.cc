// The weights are real, so two tiles that lie side by side in an image go through the transforms as
// the real and the imaginary part of one signal. Each filter w is transformed as w and as i w.
// Those two spectra are the rows of the real matrix that multiplies a complex number by the
// conjugate of w's, so the product is an ordinary one of real matrices.

#include "cl/ops/convolution/fft_method.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "cl/ops/convolution/transform_domain.h"
#include "cl/ops/fft/fft_kernels.h"
#include "cl/targets/lowerings.h"
#include "cl/writer/divisor.h"
#include "cl/writer/sampler.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera::convolution {
namespace {

using fft::Pass;
using fft::Positions;
using writer::Divisor;
using writer::Tile;
using Values = std::vector<fft::Complex>;

constexpr char kFftName[] = "fft";

// How one axis of the output is cut up.
struct Cut {
  // Longer transforms waste less on the overlap, but the weights' spectra grow with them.
  Cut(const Convolution& c, int axis, int tiles_per_signal) {
    const int64_t overlap = (c.weights.size(axis) - 1) * c.axes[axis].dilation;
    const int64_t share = CeilDiv(c.dst.size(axis), tiles_per_signal);
    length = static_cast<int64_t>(std::bit_ceil<uint64_t>(overlap + std::min(2 * overlap, share)));
    outputs = length - overlap;
    signals = CeilDiv(share, outputs);
  }

  int64_t length;   // Of the transform.
  int64_t outputs;  // Of a tile. The rest wrap around, and are thrown away.
  int64_t signals;
};

struct FftTiling {
  static absl::StatusOr<FftTiling> Of(const Convolution& c, const DeviceInfo& device) {
    TESSERA_RETURN_IF_ERROR(CheckTransformable(c));
    const Cut down(c, 0, 1);
    const Cut across(c, 1, 2);
    TESSERA_ASSIGN_OR_RETURN(
        const TransformDomain domain,
        TransformDomain::Of(c, device, down.length * across.length,
                            c.dst.outer() * down.signals * across.signals, /*parts=*/2));
    return FftTiling{down, across, domain};
  }

  Cut down;
  Cut across;
  TransformDomain domain;
};

// The column that a work-item transforms, in a tensor of the domain.
struct Column {
  Column(Pass& pass, const TensorView& spectra) {
    const auto parts = Divisor(pass.w, "channels", spectra.info.dim(2) / 2).Divide(pass.inner);
    const auto place = Divisor(pass.w, "signals", spectra.info.dim(1)).Divide(parts.quotient);
    x = place.quotient;
    signal = place.remainder;
    channel = parts.remainder;
  }

  Tile x;
  Tile signal;
  Tile channel;
};

// Where a column of a signal lies in the output.
struct Place {
  Place(writer::KernelWriter& w, const FftTiling& tiling, const Column& column) {
    const auto [band, j] = Divisor(w, "across", tiling.across.signals).Divide(column.signal);
    const auto [n, i] = Divisor(w, "down", tiling.down.signals).Divide(band);
    const Tile width = w.IntScalar("tile_width", tiling.across.outputs);
    const Tile height = w.IntScalar("tile_height", tiling.down.outputs);
    image = n;
    top = w.Let("top", i * height);
    x = {w.Let("real_x", j * 2 * width + column.x),
         w.Let("imaginary_x", (j * 2 + 1) * width + column.x)};
    bottom = w.Let("bottom", Select(column.x < width, top + height, top));
  }

  Tile image;
  Tile top;
  Tile bottom;            // Past the last value that is an output.
  std::array<Tile, 2> x;  // Of the real and the imaginary part.
};

writer::Sampler ZeroPadded(Pass& pass, const Operand& operand) {
  using enum writer::Border;
  return writer::Sampler(pass.w.Tensor(operand.view, Access::kRead),
                         {.axis = operand.channel_axis,
                          .borders = operand.Arrange(kNone, {kConstant, kConstant}, kNone),
                          .tail = writer::Tail::kNone});
}

Values ReadTiles(const Convolution& c, const FftTiling& tiling, Pass& pass, const Positions& rows) {
  const Column column(pass, tiling.domain.src);
  const Place place(pass.w, tiling, column);
  const writer::Sampler src = ZeroPadded(pass, c.src);
  const Tile top = place.top - pass.w.IntScalar("pad_top", c.axes[0].pad);
  const Tile left = pass.w.IntScalar("pad_left", c.axes[1].pad);
  Values values;
  for (const Tile& row : rows) {
    const auto load = [&](const Tile& x) {
      return src.Load(c.src.Arrange(place.image, {top + row, x - left}, column.channel));
    };
    values.push_back({load(place.x[0]), load(place.x[1])});
  }
  return values;
}

Values ReadFilters(const Convolution& c, const FftTiling& tiling, Pass& pass,
                   const Positions& rows) {
  const Column column(pass, tiling.domain.weights);
  const writer::Sampler weights = ZeroPadded(pass, c.weights);
  const std::array dilations = {Divisor(pass.w, "dilation_y", c.axes[0].dilation),
                                Divisor(pass.w, "dilation_x", c.axes[1].dilation)};
  const auto tap = [&](int axis, const Tile& position) {
    const auto [nearest, gap] = dilations[axis].Divide(position);
    return pass.w.Let("tap", Select(gap == 0, nearest, -1));
  };
  const Tile x = tap(1, column.x);
  const Tile real = pass.w.Let("real", (column.signal & 1) == 0);
  Values values;
  for (const Tile& row : rows) {
    const auto at = c.weights.Arrange(column.signal >> 1, {tap(0, row), x}, column.channel);
    const Tile weight = pass.w.Let("weight", weights.Load(at));
    values.push_back({Select(real, weight, 0), Select(real, 0, weight)});
  }
  return values;
}

void WriteTiles(const Convolution& c, const FftTiling& tiling,
                const contraction::Epilogue& epilogue, Pass& pass, const Positions& rows,
                const Values& values) {
  writer::LaunchWriter& w = pass.w;
  const Column column(pass, tiling.domain.dst);
  const Place place(w, tiling, column);
  const Tile height = w.IntScalar("height", c.dst.size(0));
  const Tile width = w.IntScalar("width", c.dst.size(1));
  const Tile nowhere = w.IntScalar("pixels", c.pixels());
  std::vector<Tile> pixels;
  std::vector<Tile> sums;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Tile y = w.Let("y", place.top + rows[i]);
    for (const Tile& x : place.x) {
      const Tile wanted = y < Min(place.bottom, height) && x < width;
      pixels.push_back(
          w.Let("pixel", Select(wanted, (place.image * height + y) * width + x, nowhere)));
    }
    sums.insert(sums.end(), {values[i].re, values[i].im});
  }
  const contraction::EpilogueWriter out(w, epilogue);
  out.ApplyAndStore(out.Begin(0, pixels), column.channel, Tile::JoinRows(sums));
}

// Adds the 2D transform of the columns that `read` gives into `spectra`, or the inverse of
// `spectra` into the columns that `write` takes.
absl::Status AddTransform(Recipe& recipe, const writer::Lowering& lowering, const FftTiling& tiling,
                          const TensorView& spectra, fft::Source read, fft::Sink write = nullptr) {
  const bool inverse = write != nullptr;
  const bool constant = spectra.info.constant;
  const int64_t signals = spectra.info.dim(1) * spectra.info.dim(2) / 2;
  const TensorInfo grid(DataType::kF32, {tiling.down.length, tiling.across.length, signals, 2});
  const TensorView whole{spectra.source, grid};
  const TensorView half{spectra.source + "_half", grid};
  recipe.temporaries.push_back({half.source, grid, constant});
  std::array<fft::Transform, 2> steps = {
      {{spectra.source, 1, tiling.down.length, tiling.across.length * signals, inverse, constant,
        inverse ? fft::ReadFrom(half, 0) : std::move(read),
        inverse ? std::move(write) : fft::WriteTo(half, 0)},
       {spectra.source, tiling.down.length, tiling.across.length, signals, inverse, constant,
        fft::ReadFrom(inverse ? whole : half, 1), fft::WriteTo(inverse ? half : whole, 1)}}};
  if (inverse) std::ranges::reverse(steps);
  for (const fft::Transform& step : steps) TESSERA_RETURN_IF_ERROR(Add(recipe, lowering, step));
  return absl::OkStatus();
}

// docs/reference/transforms.md derives it.
TransformError ErrorOf(const Convolution& c, const FftTiling& tiling) {
  const double of_transform =
      fft::Roundings(tiling.down.length) + fft::Roundings(tiling.across.length);
  const auto channels = static_cast<double>(c.weights.channels());
  const auto taps = static_cast<double>(c.taps());
  const double signal_norm = std::sqrt(2 * static_cast<double>(tiling.domain.src.info.dim(0)));
  const double before_inverse = 2 * of_transform + 3 * channels;
  const double roundings = before_inverse + of_transform;
  return {.roundings = roundings,
          .worst_gain = channels * signal_norm *
                        (before_inverse * std::sqrt(taps) + of_transform * taps) / roundings,
          .rms_gain = std::sqrt(channels * taps)};
}

absl::StatusOr<Choice> ChooseFft(const Convolution& c, const DeviceInfo& device) {
  TESSERA_ASSIGN_OR_RETURN(const FftTiling tiling, FftTiling::Of(c, device));
  const Choice product = contraction::Choose(tiling.domain.Product(), device);
  return Choice{Nest(kFftName, product.variant), product.reason};
}

// FFT convolution gives a small output the error of its large neighbours, so it is listed only with
// fast_methods.
std::vector<Variant> ListFftVariants(const Convolution& c, const DeviceInfo& device) {
  const absl::StatusOr<FftTiling> tiling = FftTiling::Of(c, device);
  if (!c.fast_methods || !tiling.ok()) return {};
  return NestAll(kFftName, contraction::ListVariants(tiling->domain.Product(), device));
}

absl::StatusOr<Recipe> WriteFft(const Convolution& c, const DeviceInfo& device,
                                const Variant& variant) {
  TESSERA_ASSIGN_OR_RETURN(const FftTiling tiling, FftTiling::Of(c, device));
  const auto lowering = LoweringFor(device);
  contraction::Contraction product = tiling.domain.Product();
  TESSERA_RETURN_IF_ERROR(AddTransform(product.start, *lowering, tiling, tiling.domain.weights,
                                       std::bind_front(ReadFilters, c, tiling)));
  TESSERA_RETURN_IF_ERROR(AddTransform(product.start, *lowering, tiling, tiling.domain.src,
                                       std::bind_front(ReadTiles, c, tiling)));
  Variant::Parameters none;
  TESSERA_ASSIGN_OR_RETURN(Recipe recipe,
                           contraction::Write(product, device, Unnest(variant, none)));
  const contraction::Epilogue epilogue = EpilogueOf(c, 1, recipe);
  TESSERA_RETURN_IF_ERROR(AddTransform(recipe, *lowering, tiling, tiling.domain.dst, nullptr,
                                       std::bind_front(WriteTiles, c, tiling, epilogue)));
  recipe.numerics.transform = ErrorOf(c, tiling);
  return recipe;
}

}  // namespace

Method FftMethod() { return {kFftName, ChooseFft, ListFftVariants, WriteFft}; }

}  // namespace tessera::convolution

#include "cl/ops/convolution/winograd_method.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "cl/kernels/recipes.h"
#include "cl/ops/convolution/transform_domain.h"
#include "cl/ops/winograd/winograd_guard.h"
#include "cl/ops/winograd/winograd_kernels.h"
#include "cl/targets/lowerings.h"
#include "core/ops/winograd.h"
#include "core/status.h"

namespace tessera::convolution {
namespace {

using winograd::kGuardPoints;
using winograd::Pair;
using winograd::Tiling;

constexpr char kName[] = "winograd";

// How the two axes' forms magnify errors, for one channel. docs/reference/transforms.md derives it.
struct Gains {
  explicit Gains(const Tiling& tiling) {
    for (int axis = 0; axis < 2; ++axis) Include(tiling.form(axis));
  }

  void Include(const winograd::TransformMatrices& form) {
    std::vector<double> sums;
    std::vector<double> squares;
    for (const std::vector<double>& row : form.output) {
      sums.push_back(SumOfPaths(form, row, 1));
      squares.push_back(SumOfPaths(form, row, 2));
    }
    worst *= std::ranges::max(sums);
    rms *= std::sqrt(std::ranges::max(squares));
    const auto taps = static_cast<double>(form.filter[0].size());
    roundings += 2 * static_cast<double>(form.input.size()) + taps + 1;
  }

  static double SumOfPowers(const std::vector<double>& values, int power) {
    double sum = 0;
    for (const double value : values) sum += std::pow(std::abs(value), power);
    return sum;
  }

  // Over every path from an input and a tap, through a point, to one output.
  static double SumOfPaths(const winograd::TransformMatrices& form, const std::vector<double>& row,
                           int power) {
    double sum = 0;
    for (size_t p = 0; p < row.size(); ++p) {
      sum += std::pow(std::abs(row[p]), power) * SumOfPowers(form.filter[p], power) *
             SumOfPowers(form.input[p], power);
    }
    return sum;
  }

  double worst = 1;
  double rms = 1;
  double roundings = 0;
};

// The method with one choice of tile.
struct Option {
  static absl::StatusOr<Option> Of(const Convolution& c, const DeviceInfo& device,
                                   const Pair& tile) {
    const Tiling tiling{.tile = tile,
                        .kernel = {c.weights.size(0), c.weights.size(1)},
                        .size = {c.dst.size(0), c.dst.size(1)},
                        .dilation = {c.axes[0].dilation, c.axes[1].dilation},
                        .guarded = !c.fast_methods};
    TESSERA_RETURN_IF_ERROR(CheckWinogradForm(tile, tiling.kernel));
    const int64_t points =
        tiling.points(0) * tiling.points(1) + (tiling.guarded ? kGuardPoints : 0);
    TESSERA_ASSIGN_OR_RETURN(
        const TransformDomain domain,
        TransformDomain::Of(c, device, points, c.dst.outer() * tiling.count(0) * tiling.count(1),
                            /*parts=*/1));
    // On ordinary data, the guard would refuse many tiles of any form larger than F(2, 3).
    return Option{tiling, domain,
                  c.fast_methods || std::max(tiling.points(0), tiling.points(1)) <= 4};
  }

  // The cost counts multiply-adds, of which a GPU does about 32 in the time that it takes to move a
  // value. The weights are read, and the other two tensors are written and read.
  double Cost() const {
    const auto size = [](const TensorView& v) { return static_cast<double>(v.info.elements()); };
    return size(domain.weights) * static_cast<double>(domain.src.info.dim(1)) +
           32 * (size(domain.weights) + 2 * size(domain.src) + 2 * size(domain.dst));
  }

  Variant With(const Variant& product) const {
    return Nest(kName, product, {{"tile_h", tiling.tile[0]}, {"tile_w", tiling.tile[1]}});
  }

  Choice Best(const DeviceInfo& device) const {
    const Choice product = contraction::Choose(domain.Product(), device);
    return {With(product.variant), product.reason};
  }

  Tiling tiling;
  TransformDomain domain;
  bool allowed = false;  // To be chosen without being asked for.
};

// The allowed ones first, and of those the cheapest. It is not empty.
absl::StatusOr<std::vector<Option>> RankedOptions(const Convolution& c, const DeviceInfo& device) {
  TESSERA_RETURN_IF_ERROR(CheckTransformable(c));
  absl::Status why_none =
      InvalidArgument("the kernel is ", c.weights.size(0), "x", c.weights.size(1),
                      ", but its sides must be 3, 5 or 7, except that one of them may be 1");
  if (c.taps() == 1) return why_none;
  std::vector<Option> options;
  for (const int64_t height : {1, 2, 4}) {
    for (const int64_t width : {1, 2, 4}) {
      absl::StatusOr<Option> option = Option::Of(c, device, {height, width});
      if (absl::IsUnimplemented(option.status())) why_none = option.status();
      if (option.ok()) options.push_back(*std::move(option));
    }
  }
  if (options.empty()) return why_none;
  std::ranges::stable_sort(options, {},
                           [](const Option& o) { return std::pair(!o.allowed, o.Cost()); });
  return options;
}

absl::StatusOr<Choice> Choose(const Convolution& c, const DeviceInfo& device) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Option> options, RankedOptions(c, device));
  return options.front().Best(device);
}

// Each tile with its best product, and then the best tile with the other products.
std::vector<Variant> ListVariants(const Convolution& c, const DeviceInfo& device) {
  // The guard would sum most tiles directly, which the tuner's dense data does not show.
  if (c.sparse_weights && !c.fast_methods) return {};
  const absl::StatusOr<std::vector<Option>> options = RankedOptions(c, device);
  if (!options.ok() || !options->front().allowed) return {};
  std::vector<Variant> variants;
  for (const Option& option : *options) {
    if (option.allowed) variants.push_back(option.Best(device).variant);
  }
  const Option& best = options->front();
  const std::vector<Variant> products = contraction::ListVariants(best.domain.Product(), device);
  for (size_t i = 1; i < products.size(); ++i) {
    if (best.With(products[i]) != variants[0]) variants.push_back(best.With(products[i]));
  }
  return variants;
}

absl::StatusOr<Recipe> Write(const Convolution& c, const DeviceInfo& device,
                             const Variant& variant) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Option> options, RankedOptions(c, device));
  const Pair& best = options.front().tiling.tile;
  Variant::Parameters own = {{"tile_h", best[0]}, {"tile_w", best[1]}};
  Variant inner = Unnest(variant, own);
  TESSERA_ASSIGN_OR_RETURN(const Option option,
                           Option::Of(c, device, {own["tile_h"], own["tile_w"]}));
  const auto& [tiling, domain, allowed] = option;
  contraction::Contraction product = domain.Product();
  if (inner == Variant{}) inner = contraction::Choose(product, device).variant;

  const auto lowering = LoweringFor(device);
  Recipe& start = product.start;
  TESSERA_RETURN_IF_ERROR(
      Append(start, winograd::WriteFilter(*lowering, tiling, c.weights, domain.weights)));
  if (c.weights.info().constant) start.launches.back().phase = Launch::Phase::kBind;
  const Pair pad = {c.axes[0].pad, c.axes[1].pad};
  TESSERA_RETURN_IF_ERROR(
      Append(start, winograd::WriteInput(*lowering, tiling, pad, c.src, domain.src)));
  TESSERA_ASSIGN_OR_RETURN(Recipe recipe, contraction::Write(product, device, inner));
  TESSERA_RETURN_IF_ERROR(Append(
      recipe, winograd::WriteOutput(*lowering, tiling, domain.dst, EpilogueOf(c, 1, recipe), &c)));

  if (tiling.guarded) {
    // The direct sum's bounds.
    recipe.numerics.transform = {.roundings = static_cast<double>(c.taps() * c.weights.channels())};
    return recipe;
  }
  const Gains gains(tiling);
  const auto channels = static_cast<double>(c.weights.channels());
  recipe.numerics.transform = {.roundings = gains.roundings + channels,
                               .worst_gain = gains.worst * channels,
                               .rms_gain = gains.rms * std::sqrt(channels)};
  return recipe;
}

}  // namespace

Method WinogradMethod() { return {kName, Choose, ListVariants, Write}; }

}  // namespace tessera::convolution

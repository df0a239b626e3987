#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "conformance/inputs/distributions.h"
#include "conformance/inputs/tracked_fills.h"
#include "core/ops/attention.h"
#include "core/ops/detection.h"
#include "core/ops/matrix.h"
#include "core/ops/random.h"
#include "core/ops/recurrent.h"
#include "core/ops/sampling.h"

namespace tessera::conformance {
namespace {

using Fills = std::vector<Fill>;

double SizeAlong(const TensorInfo& info, int axis) {
  return static_cast<double>(std::max<int64_t>(info.dim(axis), 1));
}

// The weights are small enough that gates do not saturate, and no step magnifies an error in the
// state.
Fills RecurrentFills(const Problem& problem) {
  Fill fill = OrdinaryFill(problem);
  const auto within = [&](const char* slot, double reach) {
    SetBetween(problem, slot, -reach, reach, fill);
  };
  within("weights", 1.5 / std::sqrt(SizeAlong(problem.tensor("weights"), 1)));
  for (const char* slot : {"recurrence", "projection"}) {
    if (const TensorInfo* matrix = problem.Find(slot)) within(slot, 2 / SizeAlong(*matrix, 1));
  }
  for (const char* slot : {"bias", "recurrence_bias", "hidden"}) within(slot, 1);
  for (const char* slot : {"peephole", "projection_bias"}) within(slot, 0.5);
  within("cell", 1.5);
  SetBetween(problem, "norm_scale", 0.5, 1.25, fill);
  const int64_t steps = problem.tensor("src").dim(0);
  fill.inputs["lengths"] = EachElement(UniformInteger(0, steps));
  if (problem.Find("lengths") == nullptr) return {fill};
  return {StressFill(fill, "empty and whole sequences", "lengths",
                     EachElement(OneOf({0, static_cast<double>(steps)}))),
          StressFill(fill, "lengths out of range", "lengths",
                     Sprinkled(fill.inputs["lengths"], {}, 0.4,
                               OneOf({-1, static_cast<double>(steps + 1)}))),
          fill};
}

// Sums of 32 bits wrap. Those of 64 stay below 2^53, which is all that a result's double holds, and
// each operand in turn has more than 32 bits.
Fills FillsOf(const IntegerGemm& op, const Problem& problem) {
  const TensorInfo& a = problem.tensor("a");
  const int64_t terms = a.dim(op.transpose_a ? -2 : -1);
  Fill fill = OrdinaryFill(problem);
  fill.varied = terms > 0 && op.alpha != 0;
  if (SizeOf(a.dtype) < 8) return {fill};
  const auto spare_bits = [](double factor) { return 51 - std::ilogb(std::max(factor, 1.0)); };
  const int bits =
      std::max(spare_bits(std::abs(static_cast<double>(op.alpha)) * static_cast<double>(terms)), 4);
  const auto with_bits_in_a = [&](int own) {
    fill.inputs["a"] = Ordinary(a.dtype, own);
    fill.inputs["b"] = Ordinary(a.dtype, bits - own);
    fill.inputs["c"] =
        Ordinary(a.dtype, std::max(spare_bits(std::abs(static_cast<double>(op.beta))), 1));
    return fill;
  };
  return {with_bits_in_a(3), with_bits_in_a(bits - 3)};
}

// The reference reads the key and the counter as bits, so they may have all 64.
Fills RandomNumberFills() {
  const Fill::Draw any = [](HostTensor& scalar, Random& random) {
    const uint64_t bits = random.Next();
    std::memcpy(scalar.bytes().data(), &bits, sizeof(bits));
  };
  return {{.name = "random data", .inputs = {{"key", any}, {"counter", any}}}};
}

// Boxes of [first, second, first, second] coordinates. Sizes and centres are shares of `extent`.
struct Boxes {
  void operator()(HostTensor& tensor, Random& random) const {
    for (int64_t i = 0, count = tensor.elements() / 2; i < count; ++i) {
      const int64_t at = i / 2 * 4 + i % 2;
      const double centre = extent[i % 2] * random.Real(centres[0], centres[1]);
      const double size = extent[i % 2] * random.Real(sizes[0], sizes[1]);
      std::array<double, 2> pair = {centre - size / 2, centre + size / 2};
      if (flips && random.Next() % 4 == 0) std::swap(pair[0], pair[1]);
      if (as_centres) pair = {centre, size};
      for (double& x : pair) x = grid > 0 ? grid * std::round(x / grid) : x;
      tensor.Set(at, ToStored(info, pair[0]));
      tensor.Set(at + 2, ToStored(info, pair[1]));
    }
  }

  TensorInfo info;
  std::array<double, 2> extent = {1, 1};
  std::array<double, 2> centres = {0.05, 0.95};
  std::array<double, 2> sizes = {0.05, 0.7};
  bool flips = false;
  bool as_centres = false;
  double grid = 0;  // If set, coordinates are multiples of it.
};

// Adds a pass with some NaN in a slot, if that holds floats, before the last of `fills`.
Fills WithNan(Fills fills, const Problem& problem, const std::string& slot) {
  if (!IsFloat(problem.tensor(slot).dtype)) return fills;
  const Fill ordinary = fills.back();
  fills.insert(fills.end() - 1,
               StressFill(ordinary, "NaN in " + slot, slot,
                          Sprinkled(ordinary.inputs.at(slot), {}, 0.1, OneOf({kNan})),
                          /*extreme=*/true));
  return fills;
}

// The stray boxes lie on `grid`, if that is set.
Fills RegionFills(const Problem& problem, Boxes boxes, double grid = 0) {
  const int64_t images = problem.tensor("src").dim(0);
  Fill fill = OrdinaryFill(problem);
  fill.varied = images > 0;
  fill.inputs["rois"] = boxes;
  fill.inputs["images"] = EachElement(UniformInteger(0, std::max<int64_t>(images - 1, 0)));
  boxes.centres = {-0.5, 1.5};
  boxes.sizes = {0.001, 1.5};
  boxes.grid = grid;
  const ElementDraw missing = OneOf({-1, static_cast<double>(images), 0x1p32, -0x1p31});
  return WithNan({StressFill(fill, "missing images", "images",
                             Sprinkled(fill.inputs["images"], {}, 0.5, missing)),
                  StressFill(fill, "stray boxes", "rois", boxes), fill},
                 problem, "rois");
}

template <typename Op>
Fills PixelRegionFills(const Op& op, const Problem& problem, double grid = 0) {
  const auto side = [&](int i) {
    return SizeAlong(problem.tensor("src"), FirstSpatialAxis(op.layout) + i) / op.spatial_scale;
  };
  return RegionFills(problem, {.info = problem.tensor("rois"), .extent = {side(1), side(0)}}, grid);
}

Fill WithDeltas(const BoxCoding& coding, const Problem& problem) {
  Fill fill = OrdinaryFill(problem);
  const double reach = 0.6 * std::ranges::min(coding.delta_weights);
  SetBetween(problem, "deltas", -reach, reach, fill);
  return fill;
}

Fills FillsOf(const BoxTransform& op, const Problem& problem) {
  const auto side = [&](int i) {
    return (op.coding.image_size[i] > 0 ? static_cast<double>(op.coding.image_size[i]) : 100) /
           op.before;
  };
  Fill fill = WithDeltas(op.coding, problem);
  fill.inputs["boxes"] = Boxes{.info = problem.tensor("boxes"), .extent = {side(1), side(0)}};
  const double reach = 6 * std::ranges::max(op.coding.delta_weights);
  const Fill large = StressFill(fill, "large deltas", "deltas",
                                EachElement(UniformReal(problem.tensor("deltas"), -reach, reach)),
                                /*extreme=*/true);
  return WithNan(WithNan({large, fill}, problem, "deltas"), problem, "boxes");
}

Fill::Draw TiedScores() { return EachElement(OneOf({-0.0, 0, 1, 2, 3})); }

Fills FillsOf(const NonMaxSuppression& op, const Problem& problem) {
  Fill fill = OrdinaryFill(problem);
  fill.varied = problem.tensor("scores").dim(2) > 1;
  fill.inputs["boxes"] = Boxes{.info = problem.tensor("boxes"),
                               .extent = {100, 80},
                               .centres = {0.3, 0.8},
                               .sizes = {0.2, 0.6},
                               .flips = true,
                               .as_centres = op.centres};
  const Fill tied = StressFill(fill, "tied scores", "scores", TiedScores());
  return WithNan(WithNan({tied, fill}, problem, "scores"), problem, "boxes");
}

Fills FillsOf(const GenerateProposals& op, const Problem& problem) {
  Fill fill = WithDeltas(op.coding, problem);
  const double cell = std::max(op.stride, 1.0f);
  fill.inputs["anchors"] = Boxes{.info = problem.tensor("anchors"),
                                 .extent = {cell, cell},
                                 .centres = {0.3, 0.7},
                                 .sizes = {1.5, 4}};
  return WithNan({StressFill(fill, "tied scores", "scores", TiedScores()), fill}, problem,
                 "deltas");
}

// `slot` says where to sample src, mostly from -reach to reach. Multiples of `tie` meet pixels'
// centres and edges.
Fills SamplingFills(const Problem& problem, const std::string& slot, double reach, double tie) {
  Fill fill = OrdinaryFill(problem);
  SetBetween(problem, slot, -reach, reach, fill);
  const auto ties = static_cast<int64_t>(1.5 * reach / tie);
  const ElementDraw tied = [=](Random& random) {
    return tie * static_cast<double>(random.Between(-ties, ties));
  };
  const ElementDraw wild =
      OneOf({kNan, kInfinity, -kInfinity, 3e38, -3e38, 3e9, -3e9, 6e4, -1e-30});
  return WithNan(
      {StressFill(fill, "wild positions", slot, Sprinkled(fill.inputs[slot], {}, 0.3, wild)),
       StressFill(fill, "distant positions", slot,
                  EachElement(UniformReal(problem.tensor(slot), -7 * reach, 7 * reach))),
       StressFill(fill, "positions on centres and edges", slot, EachElement(tied)), fill},
      problem, "src");
}

// Hides single keys, the first keys of some rows, and some rows whole.
Fill::Draw Mask(const TensorInfo& mask, double reach) {
  const bool bools = mask.dtype == DataType::kBool;
  const double hidden = bools ? 0 : -kInfinity;
  const Fill::Draw single = EachElement([=](Random& random) {
    if (random.Next() % 4 == 0) return hidden;
    return bools ? 1 : reach * random.Real(-1, 1);
  });
  return [=](HostTensor& tensor, Random& random) {
    single(tensor, random);
    const int64_t keys = tensor.shape().empty() ? 1 : tensor.shape().back();
    for (int64_t row = keys, count = tensor.elements(); row < count; row += keys) {
      const uint64_t kind = random.Next() % 8;
      const int64_t first = kind == 0 ? keys : kind < 3 ? random.Between(0, keys - 1) : 0;
      for (int64_t i = 0; i < first; ++i) tensor.Set(row + i, hidden);
    }
  };
}

// Against queries near 1, the first key scores 0, and the others from -9.5 to -6. Its weight is
// exactly 1, and theirs add little to the total, so the bound allows the total almost no error.
// `unit` is the element of a key that scores 1.
Fill::Draw FirstKeyFarAhead(double unit) {
  return [=](HostTensor& key, Random& random) {
    const int64_t depth = key.shape()[3];
    for (int64_t row = 0, rows = key.elements() / depth; row < rows; ++row) {
      const double value = row % key.shape()[2] == 0 ? 0 : unit * random.Real(-9.5, -6);
      for (int64_t i = 0; i < depth; ++i) key.Set(row * depth + i, value);
    }
  };
}

// About one key has a value in each column, so that a result shows the rounding of a single weight.
// In half of the columns the first key has one too, and those show the rounding of the total.
Fill::Draw LoneValues() {
  return [](HostTensor& value, Random& random) {
    const int64_t keys = value.shape()[2];
    const int64_t depth = value.shape()[3];
    for (int64_t i = 0, count = value.elements(); i < count; ++i) {
      const bool set = random.Next() % (i / depth % keys == 0 ? 2 : keys) == 0;
      value.Set(i, set ? random.Real(16, 64) : 0);
    }
  };
}

Fills FillsOf(const Attention& op, const Problem& problem) {
  const TensorInfo& query = problem.tensor("query");
  const double gain = op.scale == 0 ? 1 : op.scale * std::sqrt(SizeAlong(query, 3));
  // Against ordinary keys, the scores have about this deviation.
  const auto queries = [&](double deviation) {
    return EachElement(UniformReal(query, -1.4 * deviation / gain, 1.4 * deviation / gain));
  };
  Fill fill = OrdinaryFill(problem);
  fill.varied = problem.tensor("key").dim(2) > 0;
  // The bound grows with the keys, while an average of more values shrinks. So in a long row a few
  // keys have most of the weight.
  fill.inputs["query"] =
      queries(std::max(2.5, std::log2(SizeAlong(problem.tensor("key"), 2)) - 10));
  // No weight is then rounded, so the bound is tight enough to show sums that are.
  Fill equal = StressFill(fill, "equal weights", "query", EachElement(OneOf({0})));
  for (const char* slot : {"mask", "bias"}) {
    if (const TensorInfo* mask = problem.Find(slot)) {
      fill.inputs[slot] = Mask(*mask, 2);
      equal.inputs[slot] = Mask(*mask, 0);
    }
  }
  Fill ahead = StressFill(equal, "one key far ahead", "value", LoneValues());
  ahead.inputs["query"] = EachElement(UniformReal(query, 0.75, 1.25));
  ahead.inputs["key"] = FirstKeyFarAhead(1 / (gain * std::sqrt(SizeAlong(query, 3))));
  const Fill::Draw stale =
      Sprinkled(fill.inputs["key"], ReductionSets::Along(problem.tensor("key"), {2, 3}), 1,
                OneOf({kNan, kInfinity}));
  return {StressFill(fill, "scores whose exponentials overflow", "query", queries(80)),
          StressFill(fill, "even weights", "query", queries(0.2)),
          StressFill(fill, "keys that are not finite", "key", stale, /*extreme=*/true),
          equal,
          ahead,
          fill};
}

}  // namespace

Fills LayerFills(const Problem& problem) {
  const Operator& op = problem.op();
  if (IsAnyOf<Rnn, Gru, Lstm>(op)) return RecurrentFills(problem);
  if (const auto* gemm = op.As<IntegerGemm>()) return FillsOf(*gemm, problem);
  if (IsAnyOf<RandomNumbers>(op)) return RandomNumberFills();
  if (const auto* align = op.As<RoiAlign>()) return PixelRegionFills(*align, problem);
  // It rounds its boxes to whole pixels, so half pixels are ties.
  if (const auto* pool = op.As<RoiPool>())
    return WithNan(PixelRegionFills(*pool, problem, 0.5 / pool->spatial_scale), problem, "src");
  if (op.As<CropAndResize>() != nullptr)
    return RegionFills(problem, {.info = problem.tensor("rois"), .flips = true});
  if (const auto* transform = op.As<BoxTransform>()) return FillsOf(*transform, problem);
  if (op.As<PriorBoxes>() != nullptr) return {OrdinaryFill(problem)};
  if (const auto* suppression = op.As<NonMaxSuppression>()) return FillsOf(*suppression, problem);
  if (const auto* proposals = op.As<GenerateProposals>()) return FillsOf(*proposals, problem);
  if (op.As<GridSample>() != nullptr) return SamplingFills(problem, "grid", 1.1, 0.125);
  if (op.As<DeformPatches>() != nullptr) return SamplingFills(problem, "offsets", 1.5, 0.5);
  if (op.As<Col2Im>() != nullptr) {
    const Fill fill = OrdinaryFill(problem);
    return {StressFill(fill, "small integers", "src", EachElement(UniformInteger(-3, 3))), fill};
  }
  if (const auto* attention = op.As<Attention>()) return FillsOf(*attention, problem);
  return {};
}

}  // namespace tessera::conformance

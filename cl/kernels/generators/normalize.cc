#include "cl/kernels/generators/normalize.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "cl/targets/profile.h"
#include "cl/writer/reduction.h"

namespace tessera {
namespace {

using writer::Tile;
using Place = RowKernel::Place;
using enum DataType;
using NormKind = Normalization::Kind;

// src, and then the others in the order of their roles.
Rows RowsOf(const Normalization& n) {
  Views views = {n.tensors.at("src")};
  for (const auto& [role, view] : n.tensors) views.push_back(view);
  return Rows::Of(views, [&](int axis) { return HasAxis(n.axes, axis, views[0].info.rank()); });
}

// The f32 numbers that a row's folds hold for each element of a run.
int StateParts(const Normalization& n, const SumOfSquares& squares) {
  if (n.kind == NormKind::kSoftmax || n.kind == NormKind::kLogSoftmax)
    return n.kind == NormKind::kSoftmax ? 2 : 3;
  return squares.parts() + (n.kind == NormKind::kStandard ? 2 : 0) +
         (n.tensors.contains("mean") ? 1 : 0);
}

class Normalizer {
 public:
  Normalizer(RecipeWriter& r, const Normalization& n, const RowSchedule& s)
      : n_(n),
        rows_(RowsOf(n)),
        views_(rows_.Arranged()),
        squares_(SumOfSquares::For(views_[0].info.dtype, n.parameter)),
        w_(r, "normalize", rows_, s, StateParts(n, squares_) * SizeOf(kF32)),
        src_(w_.Whole("src", views_[0], Access::kRead)),
        values_([this](const Place& place) { return src_.runs.LoadReal(src_.At(place)); }),
        holds_(s.held != 0),
        shares_rows_(s.lanes > 1) {}

  // dst may be src, so no work-item may still be reading a row that another stores: neither one
  // that shares it, nor one past the last row, which repeats that row.
  void Write() {
    if (!shares_rows_) w_.If(!w_.in_range(), [&] { w_.Return(); });
    Hold();
    if (n_.kind == NormKind::kSoftmax || n_.kind == NormKind::kLogSoftmax) {
      Exponentiate();
    } else {
      Standardize();
    }
    if (shares_rows_) writer::GlobalBarrier(w_);
    StoreRow();
    w_.End();
  }

 private:
  using Function = std::function<Tile(const Tile&)>;

  std::optional<TensorView> View(const std::string& role) const {
    const auto found = n_.tensors.find(role);
    if (found == n_.tensors.end()) return std::nullopt;
    return views_[1 + std::distance(n_.tensors.begin(), found)];
  }

  // A held row is computed here, once. Otherwise each pass computes its values again.
  void Hold() {
    if (!holds_) return;
    std::vector<Tile> held;
    w_.ForEach([&](const Place& place) { held.push_back(w_.Let("held", values_(place))); });
    values_ = [held](const Place& place) { return place.number < 0 ? Tile() : held[place.number]; };
  }

  void Then(const Function& function) {
    values_ = [this, function, before = values_](const Place& place) {
      return w_.Let("value", function(before(place)));
    };
  }

  Tile Fold(Reduce::Function function, const Function& term = nullptr) {
    const Reducer reducer = Reducer::For(function, kF32, 0);
    return w_.Fold(reducer, [&](const Place& place) {
      return reducer.start(w_, term ? term(values_(place)) : values_(place), 0);
    });
  }

  // Several sums in one pass. `terms` gives a row for each.
  Tile Sums(int count, const Function& terms) {
    return w_.Fold(Reducer::OfSums(count),
                   [&](const Place& place) { return terms(values_(place)); });
  }

  void Exponentiate() {
    const Tile greatest = Fold(Reduce::Function::kMax);
    const Tile factor = w_.Scalar("beta_over_ln2", kF32, n_.parameter * std::numbers::log2e);
    const Function exp = [this, factor](const Tile& x) { return FastExp(w_, x, factor); };
    Then([=](const Tile& x) { return x - greatest; });
    if (n_.kind == NormKind::kSoftmax) Then(exp);
    Hold();
    if (n_.kind == NormKind::kSoftmax) return MultiplyBy(1.0 / Fold(Reduce::Function::kSum));
    // Each greatest element adds exactly 1. Those are summed apart, or they would round away the
    // small sum of the others.
    const Tile sums = Sums(2, [&](const Tile& x) {
      return Tile::JoinRows({Select(x == 0.0, 0.0, exp(x)), Select(x == 0.0, 1.0, 0.0)});
    });
    const Tile log_sum = w_.Let("log_sum", Log1p(sums.Row(0) + (sums.Row(1) - 1.0)));
    Then([=, beta = w_.Scalar("beta", kF32, double{n_.parameter})](const Tile& x) {
      return MultiplyAdd(x, beta, -log_sum);
    });
  }

  // Subtracts and returns an estimate of the mean. That is measured from the first element, so that
  // it is exact in a constant row, and a large common offset costs it no accuracy.
  Tile CentreRoughly(const Tile& share) {
    const RowKernel::Row row = w_.PerRow("src_first", views_[0], Access::kRead);
    const Tile first = row.runs.LoadReal(row.start);
    Tile origin = w_.Let("origin", first + Fold(Reduce::Function::kSum, [&](const Tile& x) {
                                     return (x - first) * share;
                                   }));
    Then([=](const Tile& x) { return x - origin; });
    Hold();
    return origin;
  }

  // By the corrected two-pass algorithm: the pass that sums the squares also finds what is left of
  // the mean, so an outlier costs no more accuracy as the row's first element than elsewhere.
  void Standardize() {
    const Tile share = w_.Scalar("share", kF32, 1 / static_cast<double>(CountOf(rows_.columns)));
    const bool centres = n_.kind == NormKind::kStandard;
    const auto uncentred = values_;
    const Tile origin = centres ? CentreRoughly(share) : Tile();
    const Tile sums = Sums(squares_.parts() + (centres ? 1 : 0), [&](const Tile& x) {
      const Tile squares = squares_.Terms(w_, x);
      return centres ? Tile::JoinRows({squares, x}) : squares;
    });
    const auto [sum, scale] = squares_.Pick(w_, sums);
    const Tile epsilon =
        w_.Let("floor", w_.Scalar("epsilon", kF32, double{n_.parameter}) * scale * scale);
    if (n_.kind == NormKind::kL2) {
      const Tile least = Max(epsilon, double{std::numeric_limits<float>::min()});
      return DivideByRoot(Select(sum < least, least, sum), scale);
    }
    if (!centres) return DivideByRoot(MultiplyAdd(sum, share, epsilon), scale);
    const Tile rest = w_.Let("rest", sums.Row(squares_.parts()) * share);
    Then([=](const Tile& x) { return x - rest; });
    const Tile offset = w_.Let("offset", rest * scale);
    const Tile variance = w_.Let("variance", MultiplyAdd(-offset, offset, sum * share));
    const Tile spread = w_.Let("spread", Select(variance < 0.0, 0.0, variance));
    if (View("mean")) {
      const Tile mean = Mean(uncentred, origin, Sqrt(spread) / scale, share);
      StoreStatistic("mean", Select(IsNan(mean), Select(IsNan(rest), origin, origin + rest), mean));
    }
    DivideByRoot(spread + epsilon, scale);
  }

  // The mean is summed as differences from `origin`. Each would lose the origin's lowest bits in
  // the same way, and that bias shows if the mean is far below the deviation. So the origin is
  // first rounded to about 2^-11 deviations. The result is NaN if that overflows.
  Tile Mean(const std::function<Tile(const Place&)>& values, const Tile& origin,
            const Tile& deviation, const Tile& share) {
    const Tile rounder = w_.Let("rounder", deviation * 0x1p12);
    const Tile coarse = w_.Let("coarse", w_.Let("raised", origin + rounder) - rounder);
    const Tile sum =
        w_.Fold(Reducer::OfSums(1), [&](const Place& place) { return values(place) - coarse; });
    return w_.Let("mean", MultiplyAdd(sum, share, coarse));
  }

  // `square` is that of values times `scale`. The whole factor might lie outside f32's normal
  // range, so the values take a part of the scale first: all of one that is large, and 2^-20 of a
  // small one.
  void DivideByRoot(const Tile& square, const Tile& scale) {
    const Tile inverse = w_.Let("inverse", Rsqrt(square));
    StoreStatistic("inverse_deviation", inverse * scale);
    if (squares_.parts() == 1) return MultiplyBy(inverse);
    MultiplyBy(Max(scale, 0x1p-20));
    MultiplyBy(inverse * Min(scale * 0x1p20, 1.0));
  }

  void MultiplyBy(const Tile& factor) {
    Then([named = w_.Let("factor", factor)](const Tile& x) { return x * named; });
  }

  void StoreStatistic(const std::string& role, const Tile& value) {
    if (!View(role)) return;
    const RowKernel::Row out = w_.PerRow(role, *View(role), Access::kWrite);
    w_.If(w_.leads(), [&] { out.runs.Store(out.start, value); });
  }

  void StoreRow() {
    const auto input = [&](const std::string& role) {
      return View(role) ? std::optional(w_.Whole(role, *View(role), Access::kRead)) : std::nullopt;
    };
    const std::optional<RowKernel::Row> scale = input("scale");
    const std::optional<RowKernel::Row> bias = input("bias");
    const RowKernel::Row dst = w_.Whole("dst", *View("dst"), Access::kWrite);
    w_.If(w_.in_range(), [&] {
      w_.ForEach([&](const Place& place) {
        const auto of = [&](const RowKernel::Row& row) { return row.runs.LoadReal(row.At(place)); };
        Tile value = values_(place);
        const Tile factor = scale ? of(*scale) : Tile();
        const Tile term = bias ? of(*bias) : Tile();
        if (scale || bias)
          value = scale && bias ? MultiplyAdd(value, factor, term)
                  : scale       ? value * factor
                                : value + term;
        w_.If(place.valid, [&] { dst.runs.StoreReal(dst.At(place), value); });
      });
    });
  }

  const Normalization& n_;
  Rows rows_;
  Views views_;
  SumOfSquares squares_;
  RowKernel w_;
  RowKernel::Row src_;
  std::function<Tile(const Place&)> values_;
  bool holds_;
  bool shares_rows_;
};

}  // namespace

RowSchedule ChooseNormalization(const Normalization& n, const DeviceInfo& device) {
  const Rows rows = RowsOf(n);
  RowSchedule s{.width = PreferredWidth(device, rows.views[0].info.dtype)};
  if (ProfileOf(device).serial_work_items) return s;
  const bool across = rows.runs_across();
  const auto [width, row_count, row_runs] = rows.InRunsOf(s.width);
  const int64_t runs = std::max<int64_t>(row_runs, 1);
  // A lane takes about 32 elements, or more of a very long row. It takes fewer if that is needed to
  // fill the device, or for the lanes to read whole cache lines.
  const int64_t sharers = std::max<int64_t>(CeilDiv(int64_t{256} * device.compute_units, row_count),
                                            across ? 1 : std::max<int64_t>(8, 32 / width));
  const int64_t wanted = std::max(CeilDiv(runs, 32 / width), std::min(sharers, runs));
  const RowsProfile& profile = ProfileOf(device).rows;
  const bool long_row = runs * width > int64_t{profile.most_lanes} * RowKernel::kMostHeld;
  const int along = long_row ? profile.most_lanes_long_row : profile.most_lanes;
  const int most = std::min(device.max_work_group_size, across ? 64 : along);
  s.lanes =
      static_cast<int>(std::min(std::bit_ceil<uint64_t>(wanted), std::bit_floor<uint64_t>(most)));
  s.held = CeilDiv(runs, s.lanes) * width <= (s.lanes == 512 ? RowKernel::kMostHeld : 64) ? 1 : 0;
  return s;
}

void AddNormalization(RecipeWriter& r, const Normalization& n, const RowSchedule& s) {
  r.recipe().numerics.variation = std::max(r.recipe().numerics.variation, 0x1p-16);
  Normalizer(r, n, s).Write();
}

Implementation ImplementAsNormalization(
    const std::function<Normalization(const Problem&)>& describe) {
  return Implement<RowSchedule>(
      {"normalize",
       {{"lanes", &RowSchedule::lanes, 1, 1024, true},
        {"width", &RowSchedule::width, 1, 16, true},
        {"held", &RowSchedule::held, 0, 1}},
       [=](const Problem& problem, const DeviceInfo& device) {
         return ChooseNormalization(describe(problem), device);
       },
       "On a GPU, a row that fits its work-items' registers is read once.",
       [=](RecipeWriter& r, const Problem& problem, const RowSchedule& s) {
         r.recipe().in_place_inputs = {"src"};
         AddNormalization(r, describe(problem), s);
       }});
}

}  // namespace tessera

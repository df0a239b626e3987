#include "cl/ops/pooling/resize_pass.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "cl/kernels/generators/axis_taps.h"
#include "cl/kernels/generators/grid.h"
#include "cl/kernels/long_sum.h"
#include "core/ops/pooling.h"

namespace tessera {
namespace {

using absl::StrCat;
using writer::Tile;
using enum DataType;

// What a position's distance from its floor must exceed to be rounded up.
double RoundingThreshold(Resize::Rounding rounding) {
  using enum Resize::Rounding;
  if (rounding == kFloor) return 1;
  if (rounding == kCeil) return 0;
  return rounding == kHalfDown ? 0.5 : std::nextafter(0.5f, 0.0f);
}

class ResizePass : public GridKernel {
 public:
  ResizePass(RecipeWriter& r, const Problem& problem, const TensorView& from, const TensorView& to,
             VectorShape run)
      : GridKernel(r, "resize_axis", to.info, run),
        problem_(problem),
        op_(*problem.op().As<Resize>()),
        src_(Input("src", from)),
        dst_(Output("dst", to)) {
    if (problem.Find("roi") != nullptr) roi_ = Elements("roi", SlotOf(problem, "roi"));
  }

  // Only the last pass marks what lies outside, so that no pass interpolates the marks.
  void Write(int axis, bool is_last) {
    Tile inside = true;
    AxisPosition position;
    for (int i = 0; roi_ && i < src_.info().rank(); ++i) {
      if (!op_.Crops(i) || (i != axis && !is_last)) continue;
      const Tile last = Real(StrCat("last", i), static_cast<double>(inputs(i) - 1));
      const Tile x = CroppedPosition(i, last);
      inside = inside && x >= 0.0 && x <= last;
      if (i != axis) continue;
      const Tile near = Let("near", Min(Max(x, 0.0), last));
      position = {Let("whole", Cast(near, kS32)), Let("back", near - Floor(near))};
    }
    if (!roi_) {
      position = AxisTaps(op_, axis, inputs(axis)).Locate(*this, at()[axis]);
      position.whole = Let("near", Cast(Clamp(position.whole, -(1 << 30), 1 << 30), kS32));
    }
    Tile result = op_.function == Resize::Function::kNearest ? Nearest(axis, position)
                                                             : Filtered(axis, position);
    if (roi_ && is_last) result = Select(inside, result, Real("outside", op_.outside));
    dst_.SetReal(at(), result);
    End();
  }

 private:
  int64_t inputs(int axis) const { return problem_.tensor("src").dim(axis); }

  Tile CroppedPosition(int axis, const Tile& last) {
    const auto real = [&](const char* name, double value) {
      return Real(StrCat(name, axis), value);
    };
    const auto listed = std::ranges::find(
        op_.crop_axes, axis, [&](int64_t entry) { return AxisIndex(entry, src_.info().rank()); });
    const auto entry =
        static_cast<int>(op_.crop_axes.empty() ? axis : listed - op_.crop_axes.begin());
    const Tile start = Let("start", roi_->Get({entry}));
    const Tile end = Let("end", roi_->Get({entry + roi_->info().dim(0) / 2}));
    const int64_t outputs = problem_.tensor("dst").dim(axis);
    const bool scales = outputs != inputs(axis) && outputs > 1;
    const double divisor = scales ? static_cast<double>(outputs - 1) : 1;
    const Tile steps = real("steps", divisor);
    const Tile reciprocal = real("reciprocal", 1 / divisor);
    const Tile way =
        Let("way", Cast(at()[axis], kF32) * (end - start) *
                       real("span", scales ? static_cast<double>(inputs(axis) - 1) : 1));
    // Two corrections by the exact residual round the quotient correctly, which decides ties.
    Tile share = Let("share", way * reciprocal);
    for (int i = 0; i < 2; ++i)
      share = Let("share", MultiplyAdd(MultiplyAdd(-share, steps, way), reciprocal, share));
    const Tile final = IntScalar(StrCat("final", axis), outputs - 1);
    return Let("position", Select(at()[axis] < final, start * last + share,
                                  Select(final == 0, (start + end) * 0.5, end) * last));
  }

  Tile Element(int axis, const Tile& position) {
    Coordinates from = at();
    from[axis] = position;
    return src_.GetReal(from);
  }

  Tile Nearest(int axis, const AxisPosition& position) {
    const Tile up = position.back > Real("threshold", RoundingThreshold(op_.rounding));
    return Element(axis, Let("nearest", Select(up, position.whole + 1, position.whole)));
  }

  // The filter at a distance in its own units.
  Tile Weight(const Tile& distance) {
    if (op_.function == Resize::Function::kLinear) return 1.0 - Min(distance, 1.0);
    const Tile a = Real("cubic_a", op_.cubic_a);
    const Tile d = Let("d", Min(distance, 2.0));
    const Tile gap = Let("gap", Abs(1.0 - d));
    return gap * Select(d <= 1.0, gap * (1.0 + 2.0 * d) - a * d * d, a * (2.0 - d) * (2.0 - d));
  }

  Tile Filtered(int axis, const AxisPosition& position) {
    const bool smooths = op_.Smooths(axis, inputs(axis));
    const auto [p, q] = smooths ? op_.Scale(axis, inputs(axis)) : Resize::Fraction();
    const int64_t reach = CeilDiv((op_.function == Resize::Function::kLinear ? 1 : 2) * q, p);
    const Tile narrowing = Real("narrowing", static_cast<double>(p) / static_cast<double>(q));
    const Tile either_side = IntScalar("reach", reach);
    const bool is_long = 2 * reach > kLongestCheapChain;
    const LongSum sum(*this, Tile::Constant(kF32, 0, 1, width()), is_long);
    std::optional<LongSum> weights;
    if (smooths || op_.exclude_outside) weights.emplace(*this, Tile::Constant(kF32, 0), is_long);
    For("tap", {1 - either_side, either_side + 1}, [&](const Tile& t) {
      const Tile element = Let("element", position.whole + t);
      const Tile clamped = Let("clamped", Clamp(element, 0, src_.Dim(axis) - 1));
      Tile weight = Weight(Abs(Cast(t, kF32) - position.back) * narrowing);
      if (op_.exclude_outside) weight = Select(clamped == element, weight, 0.0);
      weight = Let("weight", weight);
      // So an axis that the region leaves whole does not spread a NaN.
      const Tile value = Select(weight == 0.0, 0.0, Element(axis, clamped));
      sum.part().Assign(MultiplyAdd(value, weight, sum.part()));
      sum.Count(1);
      if (!weights) return;
      weights->part() += weight;
      weights->Count(1);
    });
    return weights ? sum.Total() / weights->Total() : sum.Total();
  }

  const Problem& problem_;
  const Resize& op_;
  VectorAccess src_;
  VectorAccess dst_;
  std::optional<VectorAccess> roi_;
};

}  // namespace

void AddComputedPass(RecipeWriter& r, const Problem& problem, const TensorView& from,
                     const TensorView& to, int axis, int width) {
  const bool is_last = to.source == "dst";
  const int fastest = FastestAxis(to.info);
  // A work-item's elements must share their positions.
  const bool shares = fastest != axis && !(is_last && problem.op().As<Resize>()->Crops(fastest));
  ResizePass(r, problem, from, to, VectorShape::Along(to.info, shares ? fastest : -1, width))
      .Write(axis, is_last);
}

}  // namespace tessera

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "conformance/inputs/distributions.h"
#include "conformance/inputs/float_format.h"
#include "conformance/inputs/tracked_fills.h"
#include "core/math.h"
#include "core/ops/normalization.h"
#include "core/ops/pooling.h"
#include "core/ops/reduction.h"

namespace tessera::conformance {
namespace {

using Fills = std::vector<Fill>;

// Their sums and squares are beyond f16.
constexpr double kLarge = 60000;

Dims AxesFrom(int first, int count) {
  Dims axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// Makes the fills of a problem that reduces sets of src's elements.
class ReductionFiller {
 public:
  ReductionFiller(const Problem& problem, const ReductionSets& sets)
      : src_(problem.tensor("src")),
        sets_(sets),
        length_(static_cast<double>(std::max<int64_t>(sets.length, 1))),
        ordinary_(OrdinaryFill(problem)) {
    ordinary_.varied = sets.length > 1;
  }

  // For an operator that picks the `winners` greatest elements, or with a `sign` of -1 the least.
  // Most elements lie on the losing side of zero, which exposes an accumulator that starts at 0.
  Fills Ranked(int sign, double winners = 1, bool signed_zeros = false) {
    Use(Sprinkled(EachElement(Level(-sign, -0.25 * sign)), sets_, 1.5 * winners,
                  Level(-0.25 * sign, sign)));
    // Of a few bools, all may well be false.
    if (src_.dtype == DataType::kBool && src_.elements() < 8 * sets_.length)
      ordinary_.varied = false;
    const double middle = std::round(LevelAt(0));
    const Fill::Draw ties = Sprinkled(EachElement(Level(-0.5 * sign, -0.5 * sign)), sets_,
                                      3 * winners, OneOf({middle, middle + sign}));
    const double worst = End(-sign);
    std::vector<double> specials = {End(1), End(-1)};
    if (floats()) specials.insert(specials.end(), {kNan, -kNan, signed_zeros ? -0.0 : 0.0});
    return {Stress("ties", ties),
            Stress("special values", Sprinkled(ties, sets_, winners, OneOf(specials)), true),
            Stress("the end of the range",
                   Sprinkled(EachElement(OneOf({worst})), sets_, 0.7, Level(-1, 1)), true),
            ordinary_};
  }

  // `cancels` if the terms have both signs.
  Fills Summed(bool cancels, bool positive = false) {
    // Sums of bf16 numbers of one size have so few digits that f16 would hold them.
    if (src_.dtype == DataType::kBF16) Use(EachElement(UniformReal(src_, -2, 2)));
    if (positive) Use(EachElement(UniformReal(src_, 0.1, 2)));
    if (!floats()) return {ordinary_};
    // With up to `terms` small integers, the sums are exact and dst can hold the result.
    const double exact = std::ldexp(1.0, FormatOf(src_.dtype).digits);
    const double terms = std::min(cancels ? exact * exact / 64 : exact / 8, 0x1p21);
    const ElementDraw small = positive ? UniformInteger(1, 3) : OneOf({-3, -2, -1, 1, 2, 3});
    Fill integers = Stress("small integers", length_ <= terms ? EachElement(small)
                                                              : Sprinkled(EachElement(OneOf({0})),
                                                                          sets_, terms, small));
    if (const double reach = 0x1p14 / length_; reach < 2) {
      if (!cancels) Use(EachElement(UniformReal(src_, positive ? reach / 20 : -reach, reach)));
      // The error bound of so long a sum can exceed the sum, so only the integers can expose a bug.
      ordinary_.varied = false;
      integers.varied = true;
    }
    Fills fills = {
        integers, Stress("large values", EachElement(UniformReal(src_, kLarge / 2, kLarge)), true)};
    if (cancels && SizeOf(src_.dtype) == 2 && !sets_.axes.empty())
      fills.push_back(
          Stress("integers that cancel", Cancelling(std::min(exact, 0x1p24 / length_))));
    fills.push_back(ordinary_);
    return fills;
  }

  // Integers whose sum passes 64 bits.
  Fills Averaged() {
    Fills fills = Summed(/*cancels=*/true);
    if (src_.dtype != DataType::kS64) return fills;
    const ElementDraw large = [](Random& random) { return std::ldexp(random.Real(-1, 1), 63); };
    fills.insert(fills.begin(), Stress("large values", Sprinkled(EachElement(large), sets_, 2,
                                                                 UniformInteger(-9, 9))));
    return fills;
  }

  // Adds passes whose squares lie outside f32's range, before the last of `fills`.
  Fills Squared(Fills fills) const {
    if (!floats() || src_.dtype == DataType::kF16) return fills;
    fills.insert(fills.end() - 1,
                 {Stress("huge values", EachElement(UniformReal(src_, -1e30, 3e30)), true),
                  Stress("tiny values", EachElement(UniformReal(src_, -1e-25, 3e-25)), true)});
    return fills;
  }

  Fills Multiplied() {
    const bool reals = floats() || SizeOf(src_.dtype) == 1;
    const double spread = std::min(0.4, 1 / std::sqrt(length_));
    // An even factor would shift the others out of an integer product.
    const ElementDraw factor = [=, src = src_](Random& random) {
      if (!reals) return static_cast<double>(2 * random.Between(-1000, 1000) + 1);
      return ToStored(src, random.Real(1 - spread, 1 + spread) * (random.Next() % 4 == 0 ? -1 : 1));
    };
    Use(Sprinkled(EachElement(factor), sets_, reals ? 2 : 0, UniformReal(src_, 0.5, 1.7)));
    return {ordinary_};
  }

  // For an operator that sums exp(beta * x).
  Fills Exponentiated(double beta) {
    if (!floats()) return {ordinary_};
    const double reach = 3 / beta;
    Use(Sprinkled(EachElement(UniformReal(src_, -reach, reach)), sets_, 1.5,
                  UniformReal(src_, reach, reach + std::log(length_) / beta)));
    // Every set keeps a finite element, in the middle.
    const ElementDraw usual = UniformReal(src_, -reach, reach);
    const ElementDraw rare = [=](Random& random) {
      return random.Next() % 8 == 0 ? usual(random) : -kInfinity;
    };
    const Fill::Draw masked = OneInEachSet(EachElement(rare), 0.5, usual);
    // The logarithm of such a sum is far below the rounding of 1.
    const Fill::Draw certain =
        OneInEachSet(EachElement(UniformReal(src_, -10 * reach, -6 * reach)), 0.5, OneOf({0}));
    return {Stress("nearly constant values", NearlyConstant(-1)),
            Stress("large values", EachElement(UniformReal(src_, -kLarge / 8, kLarge / 8)), true),
            Stress("masked values", Sprinkled(masked, sets_, 0.2, OneOf({kNan})), true),
            Stress("one value far above the rest", certain, true), ordinary_};
  }

  // The spikes give each set statistics of its own, however long it is.
  Fills Normalized() {
    if (!floats()) return {ordinary_};
    Use(Sprinkled(EachElement(UniformReal(src_, -1, 3)), sets_, 2,
                  UniformReal(src_, -std::sqrt(length_), std::sqrt(length_))));
    Fills fills = {Stress("nearly constant values", NearlyConstant(1)),
                   Stress("large values", EachElement(UniformReal(src_, -kLarge, kLarge)), true),
                   Stress("values that epsilon outweighs",
                          EachElement(UniformReal(src_, -0x1p-9, 0x1p-9)), true),
                   ordinary_};
    if (sets_.axes.empty()) return fills;
    const Fill::Draw outlier =
        OneInEachSet(EachElement(UniformReal(src_, -1, 1)), 0, UniformReal(src_, 1e4, 3e4));
    fills.insert(fills.end() - 1, Stress("an outlier in the first place", outlier, true));
    return Squared(fills);
  }

 private:
  bool floats() const { return IsFloat(src_.dtype); }
  void Use(const Fill::Draw& draw) { ordinary_.inputs["src"] = draw; }
  Fill Stress(const char* name, const Fill::Draw& draw, bool extreme = false) const {
    return StressFill(ordinary_, name, "src", draw, extreme);
  }

  // The least or greatest value of the type that a double holds.
  double End(int sign) const {
    if (floats()) return sign * kInfinity;
    return std::min(static_cast<double>(sign < 0 ? MinOf(src_.dtype) : MaxOf(src_.dtype)),
                    0x1p63 - 1024);
  }

  // From -1 to 1 over the values that ordinary data takes.
  double LevelAt(double level) const {
    if (src_.dtype == DataType::kBool) return level > 0 ? 1 : 0;
    if (floats()) return 4 * level;
    return std::lerp(std::max(End(-1), -0x1p53), std::min(End(1), 0x1p53), (level + 1) / 2);
  }
  ElementDraw Level(double from, double to) const {
    return [*this, from, to](Random& random) { return LevelAt(random.Real(from, to)); };
  }

  // As `base`, but for the element of each set that lies this share of the way along each axis.
  Fill::Draw OneInEachSet(const Fill::Draw& base, double share, const ElementDraw& value) const {
    return [=, axes = sets_.axes](HostTensor& tensor, Random& random) {
      base(tensor, random);
      const TensorInfo& info = tensor.info();
      for (int64_t i = 0, count = info.elements(); i < count; ++i) {
        const bool chosen = std::ranges::all_of(axes, [&](int64_t listed) {
          const auto axis = static_cast<int>(listed);
          return i / info.stride(axis) % info.dim(axis) ==
                 static_cast<int64_t>(share * static_cast<double>(info.dim(axis)));
        });
        if (chosen) tensor.Set(i, value(random));
      }
    };
  }

  // Whole numbers so far from zero that f32 cannot hold their squares, where the type has such.
  Fill::Draw NearlyConstant(int sign) const {
    const int64_t offset = sign * (int64_t{1} << std::min(FormatOf(src_.dtype).digits - 1, 13));
    return EachElement(UniformInteger(offset - 2, offset + 2));
  }

  // Whole numbers up to `most`, each with its negative at the opposite place of its set. Partial
  // sums grow long and the total is small, so a 16-bit result shows any rounding of theirs.
  Fill::Draw Cancelling(double most) const {
    return [axes = sets_.axes, value = UniformInteger(0, static_cast<int64_t>(most))](
               HostTensor& tensor, Random& random) {
      const TensorInfo& info = tensor.info();
      for (int64_t i = 0, count = info.elements(); i < count; ++i) {
        int64_t opposite = i;
        for (const int64_t listed : axes) {
          const auto axis = static_cast<int>(listed);
          opposite += (info.dim(axis) - 1 - 2 * (i / info.stride(axis) % info.dim(axis))) *
                      info.stride(axis);
        }
        tensor.Set(i, opposite < i ? -tensor.Get(opposite) : value(random));
      }
    };
  }

  TensorInfo src_;
  ReductionSets sets_;
  double length_;
  Fill ordinary_;
};

Fills FillsOf(Reduce::Function function, ReductionFiller sets) {
  using enum Reduce::Function;
  switch (function) {
    case kMin:
    case kMax:
      return sets.Ranked(function == kMax ? 1 : -1);
    case kProduct:
      return sets.Multiplied();
    case kLogSumExp:
      return sets.Exponentiated(1);
    case kMean:
      return sets.Averaged();
    case kL2:
      return sets.Squared(sets.Summed(/*cancels=*/false));
    default:
      return sets.Summed(function == kSum, function == kLogSum);
  }
}

Fills FillsOf(const Pool& op, const Problem& problem) {
  const TensorInfo& src = problem.tensor("src");
  ReductionSets windows = {
      .axes = op.kernel.empty() ? AxesFrom(FirstSpatialAxis(op.layout), src.rank() - 2) : Dims()};
  for (const AxisWindow& window : op.Windows(src.shape)) windows.length *= window.taps;
  ReductionFiller sets(problem, windows);
  return op.function == Pool::Function::kMax ? sets.Ranked(1)
                                             : sets.Summed(op.function == Pool::Function::kAverage);
}

ReductionSets GroupsOf(const InstanceNorm& op, const TensorInfo& src) {
  ReductionSets sets =
      ReductionSets::Along(src, AxesFrom(FirstSpatialAxis(op.layout), src.rank() - 2));
  if (op.groups > 0) sets.length *= src.dim(ChannelAxis(op.layout, src.rank())) / op.groups;
  return sets;
}

// Where the statistics are inputs.
Fills WithStatistics(const Problem& problem) {
  Fill ordinary = OrdinaryFill(problem);
  SetBetween(problem, "deviation", 0.5, 2, ordinary);
  SetBetween(problem, "variance", 0.25, 4, ordinary);
  const TensorInfo* variance = problem.Find("variance");
  if (variance == nullptr) return {ordinary};
  return {StressFill(ordinary, "variances that epsilon outweighs", "variance",
                     EachElement(UniformReal(*variance, 1e-6, 1e-5)), /*extreme=*/true),
          ordinary};
}

Fills CropFills(const Problem& problem) {
  Fill fill = OrdinaryFill(problem);
  const Fill::Draw within = [](HostTensor& roi, Random& random) {
    for (int64_t i = 0, axes = roi.elements() / 2; i < axes; ++i) {
      const bool flipped = random.Next() % 4 == 0;
      roi.Set(flipped ? i + axes : i, random.Real(0, 0.3));
      roi.Set(flipped ? i : i + axes, random.Real(0.7, 1));
    }
  };
  fill.inputs["roi"] = within;
  const TensorInfo& src = problem.tensor("src");
  Fill ends = StressFill(fill, "regions from end to end", "roi", EachElement(OneOf({0, 1})),
                         /*extreme=*/true);
  if (IsFloat(src.dtype) && !problem.op().As<Resize>()->antialias)
    ends.inputs["src"] = Sprinkled(Ordinary(src.dtype), {}, 0.05, OneOf({kNan}));
  const auto spoilt = [&](const char* name, const ElementDraw& value) {
    return StressFill(fill, name, "roi", Sprinkled(within, {}, 0.4, value), /*extreme=*/true);
  };
  return {spoilt("wild regions", OneOf({kNan, kInfinity, -kInfinity, 6e4})),
          spoilt("stray regions", UniformReal(problem.tensor("roi"), -0.6, 1.6)),
          StressFill(fill, "tied positions", "roi", EachElement(OneOf({0, 0.25, 0.5, 0.75, 1}))),
          ends, fill};
}

}  // namespace

Fills ReductionFills(const Problem& problem) {
  const Operator& op = problem.op();
  const TensorInfo* src = problem.Find("src");
  if (src == nullptr) return {};
  const auto along = [&](const Dims& axes) {
    return ReductionFiller(problem, ReductionSets::Along(*src, axes));
  };
  if (const auto* reduce = op.As<Reduce>())
    return FillsOf(reduce->function,
                   along(reduce->axes.empty() ? AxesFrom(0, src->rank()) : reduce->axes));
  if (const auto* arg = op.As<ArgReduce>())
    return along({arg->axis}).Ranked(arg->least ? -1 : 1, 1, /*signed_zeros=*/true);
  if (const auto* top = op.As<TopK>())
    return along({top->axis})
        .Ranked(top->least ? -1 : 1, static_cast<double>(top->k), /*signed_zeros=*/true);
  if (const auto* sum = op.As<CumulativeSum>()) return along({sum->axis}).Summed(/*cancels=*/true);
  if (const auto* softmax = op.As<Softmax>())
    return along({softmax->axis}).Exponentiated(softmax->beta);
  if (const auto* norm = op.As<LayerNorm>()) return along(norm->axes).Normalized();
  if (const auto* norm = op.As<RmsNorm>()) return along(norm->axes).Normalized();
  if (const auto* norm = op.As<L2Norm>()) return along(norm->axes).Normalized();
  if (const auto* norm = op.As<InstanceNorm>())
    return ReductionFiller(problem, GroupsOf(*norm, *src)).Normalized();
  if (const auto* norm = op.As<LocalResponseNorm>())
    return ReductionFiller(problem, {.length = norm->size}).Normalized();
  if (const auto* pool = op.As<Pool>()) return FillsOf(*pool, problem);
  if (IsAnyOf<BatchNorm, FoldBatchNorm, ChannelNorm>(op)) return WithStatistics(problem);
  const auto* resize = op.As<Resize>();
  if (resize == nullptr) return {};
  if (problem.Find("roi") != nullptr) return CropFills(problem);
  const Fill ordinary = OrdinaryFill(problem);
  if (resize->function != Resize::Function::kNearest || !IsFloat(src->dtype)) return {ordinary};
  return {StressFill(ordinary, "special values", "src",
                     Sprinkled(Ordinary(src->dtype), {}, 0.2, OneOf({kNan, kInfinity, -kInfinity})),
                     /*extreme=*/true),
          ordinary};
}

}  // namespace tessera::conformance

#include "reference/reduction.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/math.h"
#include "reference/coordinates.h"
#include "reference/functions.h"
#include "reference/ranking.h"
#include "reference/summation.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

using enum Reduce::Function;

// A set may be a whole tensor, and too large to widen to f64 at once.
void ForEachPiece(const Block& set, const std::function<void(const Indices&)>& visit) {
  constexpr int64_t kPiece = 4096;
  for (int64_t first = 0; first < set.size(); first += kPiece)
    visit(set.Members(first, std::min(kPiece, set.size() - first)));
}

uint64_t BitsOf(double integer) { return static_cast<uint64_t>(static_cast<Wide>(integer)); }

double ReducedIntegers(Reduce::Function function, const Request& request, const Block& set) {
  const DataType type = request.output.dtype;
  double extreme = function == kMin ? HUGE_VAL : -HUGE_VAL;
  uint64_t total = function == kProduct ? 1 : 0;
  Wide exact_sum = 0;
  ForEachPiece(set, [&](const Indices& members) {
    for (const double x : StoredAt(request, "src", members)) {
      extreme = function == kMin ? std::min(extreme, x) : std::max(extreme, x);
      // The greatest s64 reads as the double above it.
      exact_sum += std::min<Wide>(static_cast<Wide>(x), INT64_MAX);
      const uint64_t bits = BitsOf(function == kL1 ? std::abs(x) : x);
      total = function == kProduct ? total * bits
                                   : total + (function == kSumOfSquares ? bits * bits : bits);
    }
  });
  if (function == kMin || function == kMax) {
    return type == DataType::kBool ? std::clamp(extreme, 0.0, 1.0)
                                   : CastNumber(extreme, DataType::kF32, type, true);
  }
  return Wrapped(function == kMean ? exact_sum / std::max<int64_t>(set.size(), 1) : Wide{total},
                 type);
}

// The greatest of the elements times `sign`, times `sign`.
double Extreme(const Request& request, const Block& set, double sign) {
  Approximate extreme = -HUGE_VAL;
  ForEachPiece(set, [&](const Indices& members) {
    extreme = Max(extreme, Greatest(Exact(sign * RealsAt(request, "src", members).value)));
  });
  return sign * extreme.value[0];
}

Approximate Product(const Request& request, const Block& set) {
  double product = 1;
  ForEachPiece(set, [&](const Indices& members) {
    product *= RealsAt(request, "src", members).value.prod();
  });
  // Each factor is rounded into the product, and may have been rounded from its quantized form.
  const double roundings =
      static_cast<double>(set.size()) * (IsFloat(request.output.dtype) ? 1 : 2);
  return Rounded(Exact(Numbers::Constant(1, product)),
                 std::expm1(roundings * kRounding) / kRounding);
}

Approximate ReducedReals(Reduce::Function function, const Request& request, const Block& set) {
  const auto sum = [&](const std::function<Approximate(const Approximate&)>& term,
                       int64_t roundings = 1) {
    Terms terms = Together({});
    ForEachPiece(set, [&](const Indices& members) {
      terms = terms + Together(term(RealsAt(request, "src", members)));
    });
    return Total(terms, roundings * SharedDepth(set.size()));
  };
  const auto square = [](const Approximate& x) { return x * x; };
  switch (function) {
    case kMin:
      return Extreme(request, set, -1);
    case kMax:
      return Extreme(request, set, 1);
    case kSum:
      break;
    case kMean:
      return sum(std::identity()) / static_cast<double>(set.size());
    case kProduct:
      return Product(request, set);
    case kSumOfSquares:
      return sum(square);
    case kL1:
      return sum(Abs);
    case kL2: {
      const double scale =
          ScaleForSquares(std::max(Extreme(request, set, 1), -Extreme(request, set, -1)));
      const Approximate root =
          Sqrt(sum([&](const Approximate& x) { return square(Scaled(x, scale)); }));
      return scale == 1 ? root : Rounded(Scaled(root, 1 / scale), 1);
    }
    case kLogSum:
      return Log(sum(std::identity()));
    case kLogSumExp: {
      const double greatest = Extreme(request, set, 1);
      if (!std::isfinite(greatest)) return greatest;
      OtherPowers powers;
      // A kernel may reach a term's exponent in several steps.
      const auto power = [&](const Approximate& x) { return powers(Rounded(x - greatest, 1)); };
      return greatest + Log1p(sum(power, kOnlineRoundings));
    }
  }
  return sum(std::identity());
}

// Of the elements up to each.
Approximate RunningSums(const Request& request, const Indices& members) {
  const DataType type = request.output.dtype;
  if (IsFloat(type))
    return Total(Running(RealsAt(request, "src", members)), SharedDepth(members.size()));
  Numbers sums = StoredAt(request, "src", members);
  uint64_t total = 0;
  for (double& x : sums) x = Wrapped(total += BitsOf(x), type);
  return Exact(sums);
}

}  // namespace

Expected Evaluate(const Reduce& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  const Sets sets = op.axes.empty() ? Sets{shape, shape} : Sets::Along(shape, op.axes);
  const DataType type = request.output.dtype;
  const bool reals = IsFloat(type) || type == DataType::kU8 || type == DataType::kS8;
  const Approximate results =
      BySet(request, sets, sets.Reduced(), [&](const Block& set, const Indices& /*wanted*/) {
        return reals ? ReducedReals(op.function, request, set)
                     : Approximate(ReducedIntegers(op.function, request, set));
      });
  return reals ? Tracked(request, results) : Exactly(results.value);
}

Expected Evaluate(const ArgReduce& op, const Request& request) {
  const Sets sets = Sets::Along(request.input("src").shape(), {op.axis});
  const auto position = [&](const Block& set, const Indices& /*wanted*/) {
    Numbers line = StoredAt(request, "src", set.Members()) * (op.least ? -1 : 1);
    if (op.last) line.reverseInPlace();
    const int64_t winner = Ranked(line, 1)[0];
    return Approximate(static_cast<double>(op.last ? line.size() - 1 - winner : winner));
  };
  return Exactly(BySet(request, sets, sets.Reduced(), position).value);
}

Expected Evaluate(const CumulativeSum& op, const Request& request) {
  const Dims& shape = request.output.shape;
  const Approximate results = BySet(
      request, Sets::Along(shape, {op.axis}), shape, [&](const Block& set, const Indices& wanted) {
        Indices members = set.Members();
        Indices places = Coordinates(wanted, shape, AxisIndex(op.axis, request.output.rank()));
        if (op.reverse) {
          members.reverseInPlace();
          places = members.size() - 1 - places;
        }
        Approximate sums = Zeros(members.size() + 1);
        sums.SetPart(1, RunningSums(request, members));
        return sums.At(places + (op.exclusive ? 0 : 1));
      });
  return IsFloat(request.output.dtype) ? Tracked(request, results) : Exactly(results.value);
}

Expected Evaluate(const TopK& op, const Request& request) {
  const Dims& shape = request.output.shape;
  const auto ranked = [&](const Block& set, const Indices& wanted) {
    const Numbers line = StoredAt(request, "src", set.Members());
    const Indices picks = Ranked(line, op.k, op.least)(
        Coordinates(wanted, shape, AxisIndex(op.axis, request.output.rank())));
    return request.slot == "indices" ? Exact(picks.cast<double>()) : Exact(line(picks));
  };
  return Exactly(
      BySet(request, Sets::Along(request.input("src").shape(), {op.axis}), shape, ranked).value);
}

}  // namespace tessera::reference

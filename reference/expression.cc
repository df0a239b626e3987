// The reference of a fused expression, by interval arithmetic. After each step, an interval holds
// every value that a kernel may have there, if each step keeps to its own operator's bound. Exact
// steps on exact operands give intervals of one point.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "reference/coordinates.h"
#include "reference/elementwise.h"
#include "reference/function_errors.h"
#include "reference/functions.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

using Limits = std::numeric_limits<float>;
using Step = Expression::Step;

constexpr int kMostIntegers = 16;  // Integer functions are not monotonic, so each integer in an
                                   // interval is tried, up to this many.

// With -0 before 0.
bool Before(double a, double b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

struct Interval {
  static Interval Of(double x) { return {x, x, x}; }
  // Any number, or NaN.
  static Interval Unknown(double value) { return {value, -HUGE_VAL, HUGE_VAL}; }

  bool single() const { return !Before(low, high); }
  bool unknown() const { return low == -HUGE_VAL && high == HUGE_VAL; }

  Interval With(const Interval& other) const {
    if (std::isnan(low) != std::isnan(other.low)) return Unknown(value);
    return {value, std::min(low, other.low, Before), std::max(high, other.high, Before)};
  }

  // A device may take a subnormal number for 0.
  Interval Flushable() const {
    return {value, low > 0 && low < Limits::min() ? 0.0 : low,
            high < 0 && high > -Limits::min() ? -0.0 : high};
  }

  double value = 0;  // If every step is correctly rounded.
  double low = 0;
  double high = 0;
};

// A step on single numbers, before an inexact result is rounded.
struct ScalarStep {
  double operator()(const Unary& op) const {
    return IsFloat(from) ? ApplyToReal(op, a) : ApplyToInteger(op, from, a);
  }
  double operator()(const Binary& op) const {
    return IsFloat(from) ? ApplyToReals(op.function, a, b) : ApplyToIntegers(op, from, a, b);
  }
  double operator()(const Relation& op) const { return Holds(op.function, a, b) ? 1 : 0; }
  double operator()(const Classify& op) const { return Holds(op, a) ? 1 : 0; }
  double operator()(const Where& /*op*/) const { return a; }  // The choice is between intervals.
  double operator()(const TypeCast& op) const {
    const double number = CastNumber(a, from, result.dtype, op.saturate);
    return IsFloat(result.dtype) ? RoundToType(number, result) : number;
  }
  double operator()(const Quantize& /*op*/) const { return RoundToType(a, result); }
  double operator()(const Dequantize& /*op*/) const {
    return ToF32(ToF32(a - result.quantization.zero_point) * result.quantization.scales[0]);
  }

  DataType from;
  const TensorInfo& result;  // With the step's quantization.
  double a;
  double b;
};

class StepOnIntervals {
 public:
  StepOnIntervals(const Step& step, DataType from)
      : step_(step),
        unary_(std::get_if<Unary>(&step.function)),
        binary_(std::get_if<Binary>(&step.function)),
        from_(from),
        result_(step.type, {}) {
    result_.quantization = step.quantization;
  }

  // A step with one operand gets it twice.
  Interval operator()(const Interval& a, const Interval& b) const {
    const double exact = At(a.value, b.value);
    Interval interval = Interval::Of(exact);
    const double value = IsFloat(step_.type) ? ToF32(exact) : exact;
    double tolerance = Tolerance(a.value, exact);
    if (!a.single() || !b.single()) {
      const bool too_many =
          !IsFloat(from_) && std::max(a.high - a.low, b.high - b.low) >= kMostIntegers;
      if (a.unknown() || b.unknown() || too_many) return Interval::Unknown(value);
      const std::vector<double> seconds =
          step_.operands.size() == 1 ? std::vector{0.0} : CriticalPoints(b, a);
      for (const double first : CriticalPoints(a, b)) {
        for (const double second : seconds) {
          const double y = At(first, second);
          interval = interval.With(Interval::Of(y));
          tolerance = std::max(tolerance, Tolerance(first, y));
        }
      }
      tolerance += NonMonotonicMargin(a, b);
    }
    // Beyond this, a double may not hold an integer.
    const bool too_wide = !IsFloat(step_.type) && std::max(-interval.low, interval.high) >= 0x1p53;
    if (too_wide || !std::isfinite(tolerance)) return Interval::Unknown(value);
    if (!IsFloat(step_.type)) return interval;
    if (tolerance == 0)
      return Interval{value, ToF32(interval.low), ToF32(interval.high)}.Flushable();
    return Interval{value, ToF32(interval.low - tolerance), ToF32(interval.high + tolerance)}
        .Flushable();
  }

 private:
  double At(double a, double b) const {
    return std::visit(ScalarStep{from_, result_, a, b}, step_.function);
  }

  double Tolerance(double x, double y) const {
    if (!IsFloat(from_)) return 0;
    if (unary_ != nullptr) return ErrorOf(*unary_, x, y);
    return binary_ != nullptr ? ErrorOf(*binary_, y) : 0;
  }

  // The ends of `x`, and the points within it where a function may turn or jump.
  std::vector<double> CriticalPoints(const Interval& x, const Interval& other) const {
    std::vector<double> points = {x.low, x.high};
    if (x.single()) return points;
    if (!IsFloat(from_)) {
      for (int i = 1; x.low + i < x.high; ++i) points.push_back(x.low + i);
      return points;
    }
    const double alpha = unary_ != nullptr ? double{unary_->alpha} : 0;
    for (const double point : {0.0, -0.0, alpha, -alpha, other.low, other.high}) {
      const auto at = static_cast<float>(point);
      for (const double neighbour :
           {std::nextafter(at, -Limits::infinity()), at, std::nextafter(at, Limits::infinity())}) {
        if (Before(x.low, neighbour) && Before(neighbour, x.high)) points.push_back(neighbour);
      }
    }
    return points;
  }

  // How far a function that is not monotonic between the critical points can stray from its values
  // there.
  double NonMonotonicMargin(const Interval& a, const Interval& b) const {
    if (!IsFloat(from_)) return 0;
    const double width = a.high - a.low;
    if (binary_ != nullptr && binary_->function == Binary::Function::kPower)
      return a.low > 0 || b.single() ? 0 : HUGE_VAL;
    if (binary_ != nullptr && binary_->function == Binary::Function::kFmod) {
      const Eigen::Array4d quotients(a.low / b.low, a.low / b.high, a.high / b.low,
                                     a.high / b.high);
      return std::trunc(quotients.minCoeff()) == std::trunc(quotients.maxCoeff()) ? 0 : HUGE_VAL;
    }
    using enum Unary::Function;
    switch (unary_ != nullptr ? unary_->function : kIdentity) {
      case kTan:  // No pole is nearer than |cos(x)|.
        return width < std::abs(std::cos(a.low)) ? 0 : HUGE_VAL;
      case kSin:
      case kCos:
      case kMish:
      case kGelu:
      case kGeluTanh:
      case kSwish:
      case kHardSwish:  // The steepest of these, with a slope of 1.5.
        return 1.5 * width / 2;
      default:
        return 0;
    }
  }

  const Step& step_;
  const Unary* unary_;
  const Binary* binary_;
  DataType from_;
  TensorInfo result_;
};

// An input or a step's result, at each requested element.
struct Column {
  DataType type = DataType::kF32;
  std::vector<Interval> intervals;
};

Column Chosen(const Column& condition, Column a, const Column& b) {
  for (size_t i = 0; i < a.intervals.size(); ++i) {
    const Interval& holds = condition.intervals[i];
    const Interval either = a.intervals[i].With(b.intervals[i]);
    if (holds.value == 0) a.intervals[i] = b.intervals[i];
    if (!holds.single()) a.intervals[i] = {a.intervals[i].value, either.low, either.high};
  }
  return a;
}

Column Applied(const Step& step, const std::map<std::string, Column>& columns) {
  const Column& first = columns.at(step.operands.front());
  const Column& last = columns.at(step.operands.back());
  if (std::holds_alternative<Where>(step.function))
    return Chosen(first, columns.at(step.operands[1]), last);
  Column result = {step.type, first.intervals};
  std::ranges::transform(first.intervals, last.intervals, result.intervals.begin(),
                         StepOnIntervals(step, first.type));
  return result;
}

// Every input and result, at these elements of the output.
std::map<std::string, Column> ColumnsAt(const Request& request, const std::vector<Step>& steps,
                                        std::span<const int64_t> indices) {
  std::map<std::string, Column> columns;
  for (const std::string& slot : request.problem.inputs()) {
    const HostTensor& input = request.input(slot);
    Column& column = columns[slot] = {input.dtype()};
    for (const int64_t index : indices) {
      const double x = input.Get(BroadcastSource(index, request.output.shape, input.shape()));
      column.intervals.push_back(Interval::Of(x).Flushable());
    }
  }
  for (size_t i = 0; i < steps.size(); ++i)
    columns[Expression::ResultName(i)] = Applied(steps[i], columns);
  return columns;
}

// Visits the columns at every element, whether or not it was asked for, a piece at a time.
template <typename Visit>
void ForAllColumns(const Request& request, const std::vector<Step>& steps, const Visit& visit) {
  constexpr int64_t kPiece = 4096;
  const int64_t count = request.output.elements();
  for (int64_t first = 0; first < count; first += kPiece) {
    const Indices piece = Consecutive(first, std::min(kPiece, count - first));
    visit(ColumnsAt(request, steps, std::span(piece.data(), piece.size())));
  }
}

// A division by zero is a fault even if a later step discards the quotient.
void FindDivisionsByZero(const Request& request, const std::vector<Step>& steps,
                         Expected& expected) {
  bool doubtful = false;
  ForAllColumns(request, steps, [&](const std::map<std::string, Column>& columns) {
    for (const Step& step : steps) {
      if (!step.DividesIntegers()) continue;
      for (const Interval& divisor : columns.at(step.operands[1]).intervals) {
        if (divisor.low == 0 && divisor.high == 0) expected.fault = kDivisionByZero;
        // A divisor that is unknown only because a double cannot hold it is far from 0.
        doubtful |= divisor.low <= 0 && divisor.high >= 0 && std::abs(divisor.value) < 0x1p53;
      }
    }
  });
  expected.undecided = doubtful && expected.fault.empty();
}

}  // namespace

Expected Evaluate(const Expression& op, const Request& request) {
  const std::vector<Step> steps = op.Parse(request.problem.tensors()).value();
  const std::map<std::string, Column> columns = ColumnsAt(request, steps, request.indices);
  Expected expected;
  if (std::ranges::any_of(steps, &Step::DividesIntegers))
    FindDivisionsByZero(request, steps, expected);
  for (const Interval& interval : columns.at(Expression::ResultName(steps.size() - 1)).intervals) {
    Element& element =
        expected.elements.emplace_back(Element{.value = interval.value, .real = interval.value});
    if (interval.single()) continue;
    // The interval from -0 to +0 holds two numbers, so its error must not be 0.
    element.error = std::isfinite(interval.high - interval.low)
                        ? std::max<double>({interval.high - interval.value,
                                            interval.value - interval.low, Limits::denorm_min()})
                        : HUGE_VAL;
  }
  return expected;
}

bool HasIntegerBeyondF64(const Expression& op, const Request& request) {
  const std::vector<Step> steps = op.Parse(request.problem.tensors()).value();
  if (std::ranges::none_of(steps, [](const Step& step) { return SizeOf(step.type) == 8; }))
    return false;
  bool found = false;
  ForAllColumns(request, steps, [&](const std::map<std::string, Column>& columns) {
    for (const auto& [name, column] : columns) {
      if (IsFloat(column.type)) continue;
      for (const Interval& interval : column.intervals) found |= std::abs(interval.value) >= 0x1p53;
    }
  });
  return found;
}

}  // namespace tessera::reference

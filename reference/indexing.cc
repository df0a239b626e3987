#include "reference/indexing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "core/math.h"
#include "core/text.h"
#include "reference/coordinates.h"
#include "reference/functions.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// From an index among the selected elements to that in src, if there is one.
using Selection = std::function<std::optional<int64_t>(int64_t)>;

// Element `which` of the indices, as a coordinate along an axis of src. Negative if it is outside.
int64_t ResolveIndex(const Request& request, int64_t which, size_t axis, OutOfRange out_of_range) {
  const auto size = static_cast<double>(request.input("src").shape()[axis]);
  const double index = request.input("indices").Get(which);
  if (index < (out_of_range == OutOfRange::kStrict ? 0 : -size) || index >= size) return -1;
  return static_cast<int64_t>(index < 0 ? index + size : index);
}

std::optional<int64_t> IndexInSrc(const Request& request, const Dims& coords) {
  if (std::ranges::count(coords, -1) > 0) return std::nullopt;
  return Ravel(coords, request.input("src").shape());
}

Selection ByElements(const Request& request, int64_t listed_axis, OutOfRange out_of_range) {
  const TensorInfo& indices = request.problem.tensor("indices");
  return [&request, &indices, out_of_range,
          axis = AxisIndex(listed_axis, indices.rank())](int64_t index) {
    Dims coords = Unravel(index, indices.shape);
    coords[axis] = ResolveIndex(request, index, axis, out_of_range);
    return IndexInSrc(request, coords);
  };
}

Selection ByTuples(const Request& request, const Dims& selected, int64_t batch_axes,
                   OutOfRange out_of_range) {
  const TensorInfo& indices = request.problem.tensor("indices");
  return [&request, &indices, &selected, batch_axes, out_of_range](int64_t index) {
    const Dims coords = Unravel(index, selected);
    const int64_t tuple = Ravel(coords, {indices.shape.begin(), indices.shape.end() - 1});
    Dims from(coords.begin(), coords.begin() + batch_axes);
    for (int64_t i = 0; i < indices.dim(-1); ++i)
      from.push_back(ResolveIndex(request, tuple * indices.dim(-1) + i, from.size(), out_of_range));
    from.insert(from.end(), coords.begin() + indices.rank() - 1, coords.end());
    return IndexInSrc(request, from);
  };
}

Expected Gathered(const Request& request, const Selection& selection) {
  const HostTensor& src = request.input("src");
  return ExactResult(RequestedIndices(request).unaryExpr([&](int64_t index) {
    const std::optional<int64_t> from = selection(index);
    return from ? src.Get(*from) : request.output.quantization.zero_point;
  }));
}

// Holds any s64, so that a chain of updates keeps its low bits.
using ExactValue = long double;

ExactValue Updated(Update update, const TensorInfo& dst, ExactValue stored, double given) {
  if (update == Update::kReplace) return given;
  if (dst.dtype == DataType::kS64 && update <= Update::kMultiply) {
    const auto a = static_cast<uint64_t>(static_cast<int64_t>(stored));
    const auto b = static_cast<uint64_t>(static_cast<int64_t>(given));
    return static_cast<int64_t>(update == Update::kMultiply ? a * b
                                : update == Update::kAdd    ? a + b
                                                            : a - b);
  }
  const auto old = static_cast<double>(stored);
  using enum Binary::Function;
  constexpr std::array kFunctions = {kAdd, kSubtract, kMultiply, kMin, kMax};
  const Binary::Function function = kFunctions.at(static_cast<size_t>(update) - 1);
  return IsFloat(dst.dtype) ? RoundToType(ApplyToReals(function, old, given), {DataType::kF32, {}})
                            : ApplyToIntegers({function}, dst.dtype, old, given);
}

// Each addition may round its partial sum, except in a long sum, which must be compensated.
Expected Summed(const Request& request, const Selection& selection, double sign) {
  constexpr double kLongestPlainSum = 1024;
  struct Sum {
    ExactValue value = 0;
    double largest = 0;  // Of the partial sums.
    double terms = 0;
  };
  std::unordered_map<int64_t, Sum> sums;
  for (const int64_t index : request.indices) sums[index].value = request.input("src").Get(index);
  const HostTensor& updates = request.input("updates");
  for (int64_t i = 0, count = updates.elements(); i < count; ++i) {
    const auto found = sums.find(selection(i).value_or(-1));
    if (found == sums.end()) continue;
    Sum& sum = found->second;
    sum.value += sign * updates.Get(i);
    sum.largest = std::max(sum.largest, std::abs(static_cast<double>(sum.value)));
    ++sum.terms;
  }
  Approximate results = Zeros(std::ssize(request.indices));
  for (int64_t i = 0; i < results.size(); ++i) {
    const Sum& sum = sums.at(request.indices[i]);
    results.value[i] = static_cast<double>(sum.value);
    if (!std::isfinite(results.value[i]) || sum.terms == 0) continue;
    // The last term allows for the errors of the partial sums themselves.
    const double roundings = sum.terms <= kLongestPlainSum ? sum.terms : 2;
    results.error[i] =
        (roundings + sum.terms * 0x1p-13) * kRounding * sum.largest + 2 * sum.terms * kFlushed;
  }
  return TrackedResult(request, results);
}

Expected Scattered(const Request& request, const Selection& selection, Update update) {
  if (IsFloat(request.output.dtype) && (update == Update::kAdd || update == Update::kSubtract))
    return Summed(request, selection, update == Update::kAdd ? 1 : -1);
  const HostTensor& updates = request.input("updates");
  std::unordered_map<int64_t, ExactValue> elements;
  for (const int64_t index : request.indices) elements[index] = request.input("src").Get(index);
  for (int64_t i = 0, count = updates.elements(); i < count; ++i) {
    const auto element = elements.find(selection(i).value_or(-1));
    if (element != elements.end())
      element->second = Updated(update, request.output, element->second, updates.Get(i));
  }
  return ExactResult(RequestedIndices(request).unaryExpr([&](int64_t index) {
    const auto value = static_cast<double>(elements.at(index));
    return IsFloat(request.output.dtype) ? RoundToType(value, request.output) : value;
  }));
}

// Sets the fault if an index is out of range. The indices address `count` axes of src in turn, from
// `first` on. If there is nothing to read or write, none is used.
Expected WithIndexFault(Expected expected, const Request& request, OutOfRange out_of_range,
                        int64_t first, int64_t count = 1) {
  const HostTensor* updates = request.Find("updates");
  if (out_of_range == OutOfRange::kSkip ||
      (updates != nullptr ? updates->elements() : request.output.elements()) == 0) {
    return expected;
  }
  const HostTensor& indices = request.input("indices");
  const Dims& shape = request.input("src").shape();
  const int first_axis = AxisIndex(first, static_cast<int>(shape.size()));
  for (int64_t i = 0, end = indices.elements(); i < end && expected.fault.empty(); ++i) {
    const int64_t axis = first_axis + i % count;
    if (ResolveIndex(request, i, axis, out_of_range) >= 0) continue;
    expected.fault =
        absl::StrCat("index ", FormatDouble(indices.Get(i)), " is out of range for axis ", axis,
                     " of src, whose size is ", shape[axis]);
  }
  return expected;
}

int64_t TupleLength(const Request& request) { return request.input("indices").shape().back(); }

}  // namespace

Expected Evaluate(const Gather& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  const int axis = AxisIndex(op.axis, static_cast<int>(shape.size()));
  Dims flattened = shape;
  flattened[axis] = request.input("indices").elements();
  const Selection selection = [&](int64_t index) {
    Dims coords = Unravel(index, flattened);
    coords[axis] = ResolveIndex(request, coords[axis], axis, op.out_of_range);
    return IndexInSrc(request, coords);
  };
  return WithIndexFault(Gathered(request, selection), request, op.out_of_range, axis);
}

Expected Evaluate(const GatherElements& op, const Request& request) {
  return WithIndexFault(Gathered(request, ByElements(request, op.axis, op.out_of_range)), request,
                        op.out_of_range, op.axis);
}

Expected Evaluate(const GatherNd& op, const Request& request) {
  return WithIndexFault(
      Gathered(request, ByTuples(request, request.output.shape, op.batch_axes, op.out_of_range)),
      request, op.out_of_range, op.batch_axes, TupleLength(request));
}

Expected Evaluate(const ScatterElements& op, const Request& request) {
  return WithIndexFault(
      Scattered(request, ByElements(request, op.axis, op.out_of_range), op.update), request,
      op.out_of_range, op.axis);
}

Expected Evaluate(const ScatterNd& op, const Request& request) {
  return WithIndexFault(
      Scattered(request, ByTuples(request, request.input("updates").shape(), 0, op.out_of_range),
                op.update),
      request, op.out_of_range, 0, TupleLength(request));
}

}  // namespace tessera::reference

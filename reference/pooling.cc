#include "reference/pooling.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/text.h"
#include "reference/coordinates.h"
#include "reference/grouping.h"
#include "reference/ranking.h"
#include "reference/summation.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// A kernel's quotient must be almost exact before it is rounded to f32. If that rounding is the
// result's own, the comparison allows for it already. For a 16-bit result, any f32 division will
// do.
Approximate Mean(const Approximate& sum, int64_t count, const Request& request, bool is_result) {
  const DataType type = request.output.dtype;
  constexpr double kResidualError = 0x1p-10;  // In roundings.
  const auto divisor = static_cast<double>(std::max<int64_t>(count, 1));
  if ((IsFloat(type) && SizeOf(type) == 2) || count > 1 << 22 || request.author == Author::kAnyone)
    return sum / divisor;
  Approximate mean = {sum.value / divisor, sum.error / divisor};
  if (mean.error[0] == 0 && static_cast<float>(mean.value[0]) == mean.value[0]) return mean;
  return WithRoundings(mean,
                       is_result && type == DataType::kF32 ? kResidualError : 1 + kResidualError);
}

Approximate Pooled(const Pool& op, const Request& request, const Indices& members, int64_t count) {
  const Approximate x = RealsAt(request, "src", members);
  const auto sum = [&](const Approximate& terms) {
    return op.kernel.empty() ? ParallelSum(terms, request.author) : Total(OneSumOf(terms));
  };
  switch (op.function) {
    case Pool::Function::kMax:
      break;
    case Pool::Function::kAverage:
      return Mean(sum(x), count, request, /*is_result=*/true);
    case Pool::Function::kL2:
      return Sqrt(sum(Squares(x, request.author)));
    case Pool::Function::kRms:
      return Sqrt(Mean(sum(Squares(x, request.author)), count, request, /*is_result=*/false));
  }
  if (request.slot != "indices") return Greatest(Exact(x.value));
  return members.size() == 0 ? -1 : static_cast<double>(members[ArgSort(x.value, 1)[0]]);
}

}  // namespace

Expected Evaluate(const Pool& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  const std::vector<AxisWindow> windows = op.Windows(shape);
  const Approximate results = ComputeByElement(request, [&](int64_t index) {
    const Dims coords = Unravel(index, request.output.shape);
    StridedBox inside = {shape};
    int64_t padded = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const AxisWindow& window = windows[axis];
      const StridedRange taps = {coords[axis] * window.stride - window.before, window.taps,
                                 window.dilation};
      inside.ranges.push_back(taps.ClippedTo(0, shape[axis]));
      padded *= taps.ClippedTo(-window.before, shape[axis] + window.after).count;
    }
    return Pooled(op, request, inside.FlatIndices(), op.count_padding ? padded : inside.size());
  });
  return request.slot == "indices" ? ExactResult(results.value) : TrackedResult(request, results);
}

Expected Evaluate(const MaxUnpool& op, const Request& request) {
  const HostTensor& src = request.input("src");
  const HostTensor& indices = request.input("indices");
  // By the index in dst, the elements of src that go there.
  std::unordered_map<double, std::vector<double>> arrivals;
  for (const int64_t index : request.indices) arrivals[static_cast<double>(index)];
  for (int64_t i = 0, count = src.elements(); i < count; ++i) {
    const auto found = arrivals.find(indices.Get(i));
    if (found != arrivals.end()) found->second.push_back(src.Get(i));
  }
  Expected expected = ExactResult(RequestedIndices(request).unaryExpr([&](int64_t index) -> double {
    const std::vector<double>& values = arrivals.at(static_cast<double>(index));
    return values.empty() ? request.output.quantization.zero_point : values.back();
  }));
  const auto differ = [](double a, double b) {
    return a != b && !(std::isnan(a) && std::isnan(b));
  };
  for (const auto& [index, values] : arrivals)
    expected.undecided |= std::ranges::adjacent_find(values, differ) != values.end();
  const int64_t size = request.output.elements();
  for (int64_t i = 0; i < src.elements() && op.out_of_range != OutOfRange::kSkip; ++i) {
    if (indices.Get(i) >= 0 && indices.Get(i) < static_cast<double>(size)) continue;
    expected.fault = absl::StrCat("index ", FormatDouble(indices.Get(i)),
                                  " is out of range for the ", size, " elements of dst");
    break;
  }
  return expected;
}

}  // namespace tessera::reference

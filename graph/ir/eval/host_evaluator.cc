#include "graph/ir/eval/host_evaluator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/math.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/movement.h"
#include "core/ops/reduction.h"
#include "graph/ir/eval/host_arrays.h"
#include "graph/ir/eval/host_scalars.h"
#include "graph/ir/views.h"

namespace tessera::graph {
namespace {

using host::RealOf;
using host::Scalar;
using BinaryFn = Binary::Function;
// An empty result hands the whole problem to the fallback.
using Result = std::optional<Scalar>;

// The row-major index of the coordinates `at`, to which `shape` broadcasts.
int64_t IndexOf(const Dims& at, const Dims& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    index = index * shape[axis] + (shape[axis] == 1 ? 0 : at[at.size() - shape.size() + axis]);
  return index;
}

// Visits all coordinates in row-major order, until `visit` returns false.
bool ForEach(const Dims& shape, const std::function<bool(const Dims&)>& visit) {
  Dims at(shape.size());
  for (int64_t left = SaturatingProduct(shape); left > 0; --left) {
    if (!visit(at)) return false;
    for (size_t axis = at.size(); axis-- > 0 && ++at[axis] == shape[axis];) at[axis] = 0;
  }
  return true;
}

bool IsNan(Scalar x) { return std::isnan(RealOf(x)); }

// NaN is greater than any number.
bool Exceeds(Scalar a, Scalar b) { return IsNan(a) ? !IsNan(b) : b < a; }

// Each Compute fills in the outputs, and returns whether it could.
class Evaluation {
 public:
  Evaluation(int64_t most_elements, const Problem& problem, const HostTensors& inputs, bool in_f64)
      : most_elements_(most_elements), problem_(problem), inputs_(inputs), in_f64_(in_f64) {}

  template <typename... Ops>
  std::optional<HostTensors> AsOneOf() {
    if (((problem_.op().As<Ops>() != nullptr && Start(*problem_.op().As<Ops>())) || ...))
      return std::move(outputs_);
    return std::nullopt;
  }

 private:
  template <typename Op>
  bool Start(const Op& op) {
    if constexpr (requires { op.quantized; }) {
      if (op.quantized) return false;
    }
    if constexpr (requires { op.saturate; }) {
      if (op.saturate) return false;
    }
    if constexpr (requires(host::Arrays arrays) { ComputeArray(op, arrays); }) {
      TensorInfo dst = problem_.tensor("dst");
      dst.dtype = TypeOf("dst");
      // A result that is no larger than the operands is safe to allocate.
      int64_t read = 0;
      for (const auto& [slot, input] : inputs_) read += input.elements();
      if (dst.elements() > std::max(read, most_elements_)) return false;
      std::optional<HostTensor> result =
          host::ComputeArray(op, {problem_, inputs_, std::move(dst)});
      if (!result) return false;
      outputs_["dst"] = *std::move(result);
      return true;
    } else {
      return IsWithinLimit() && ComputeByElement(op);
    }
  }

  bool IsWithinLimit() const {
    return std::ranges::all_of(problem_.tensors(), [&](const auto& tensor) {
      // An axis of size 0 counts as 1, since reducing an empty tensor may still loop over many
      // groups.
      int64_t elements = 1;
      for (const int64_t size : tensor.second.shape)
        elements = SaturatingMultiply(elements, std::max<int64_t>(size, 1));
      return elements <= most_elements_;
    });
  }

  DataType TypeOf(absl::string_view output) const {
    const DataType type = problem_.tensor(output).dtype;
    return in_f64_ && type == DataType::kF32 ? DataType::kF64 : type;
  }

  template <typename Op>
  bool ComputeByElement(const Op& op) {
    if constexpr (requires { op.out_of_range; }) from_end_ = op.out_of_range != OutOfRange::kStrict;
    for (const std::string& slot : problem_.outputs())
      outputs_[slot] = HostTensor(TypeOf(slot), ShapeOf(slot));
    return Compute(op);
  }

  const Dims& ShapeOf(absl::string_view slot) const { return problem_.Find(slot)->shape; }
  int AxisOf(int64_t axis) const { return AxisIndex(axis, problem_.tensor("src").rank()); }
  Scalar Get(absl::string_view slot, const Dims& at) const {
    const HostTensor& tensor = inputs_.find(slot)->second;
    return host::Load(tensor, IndexOf(at, tensor.shape()));
  }
  bool Set(const Dims& at, const Result& value, const std::string& slot = "dst") {
    HostTensor& tensor = outputs_.at(slot);
    if (value) host::Store(tensor, IndexOf(at, tensor.shape()), *value);
    return value.has_value();
  }
  // Computes each element of dst from its coordinates.
  bool Fill(const std::function<Result(Dims&)>& element) {
    Dims scratch;
    return ForEach(ShapeOf("dst"), [&](const Dims& at) { return Set(at, element(scratch = at)); });
  }
  // Converts to an integer or a float, whichever dst holds.
  Scalar AsDstScalar(double value) const {
    const DataType type = problem_.tensor("dst").dtype;
    if (IsFloat(type) || type == DataType::kU64) return value;
    return static_cast<int64_t>(value);
  }

  // Visits each group of src's elements that a reduction over `axes` combines. `visit` gets the
  // group's index, the coordinates of its first element, and its elements.
  using Group = std::vector<Scalar>;
  bool ForEachGroup(const Dims& axes,
                    const std::function<bool(int64_t, Dims, const Group&)>& visit) {
    const HostTensor& src = inputs_.at("src");
    Dims outer = src.shape();
    Dims inner(outer.size(), 1);
    for (int axis = 0; axis < std::ssize(outer); ++axis) {
      if (axes.empty() || HasAxis(axes, axis, static_cast<int>(outer.size())))
        std::swap(outer[axis], inner[axis]);
    }
    return ForEach(outer, [&](const Dims& first) {
      Group group;
      const int64_t start = IndexOf(first, src.shape());
      ForEach(inner, [&](const Dims& at) {
        group.push_back(host::Load(src, start + IndexOf(at, src.shape())));
        return true;
      });
      return visit(IndexOf(first, outer), first, group);
    });
  }

  Result Folded(Reduce::Function function, const Group& group) const {
    using enum Reduce::Function;
    const bool extreme = function == kMin || function == kMax;
    if (function > kL2 || (group.empty() && (extreme || function == kMean))) return std::nullopt;
    const BinaryFn step = extreme ? (function == kMin ? BinaryFn::kMin : BinaryFn::kMax)
                          : function == kProduct ? BinaryFn::kMultiply
                                                 : BinaryFn::kAdd;
    const Unary term = {function == kL1 ? Unary::Function::kAbs
                        : function == kSumOfSquares || function == kL2
                            ? Unary::Function::kSquare
                            : Unary::Function::kIdentity};
    Scalar total = extreme ? group[0] : AsDstScalar(function == kProduct ? 1 : 0);
    for (const Scalar& x : group) {
      // The sum of a mean must not wrap.
      if (function == kMean && x.index() == 0 && std::abs(RealOf(x)) > 0x1p40) return std::nullopt;
      total = host::Apply(step, total, host::Apply(term, x).value()).value();
    }
    if (function == kL2) return std::sqrt(RealOf(total));
    if (function != kMean) return total;
    return host::Apply(BinaryFn::kDivide, total, AsDstScalar(static_cast<double>(group.size())));
  }
  bool Compute(const Reduce& op) {
    const DataType type = problem_.tensor("src").dtype;
    // 8-bit tensors are quantized, which is left to the fallback.
    if (type == DataType::kU8 || type == DataType::kS8) return false;
    return ForEachGroup(op.axes, [&](int64_t index, const Dims& /*first*/, const Group& group) {
      const Result total = Folded(op.function, group);
      if (total) host::Store(outputs_.at("dst"), index, *total);
      return total.has_value();
    });
  }
  bool Compute(const ArgReduce& op) {
    const auto beats = [&](Scalar a, Scalar b) {
      return op.least && !IsNan(a) ? a < b : Exceeds(a, b);
    };
    return ForEachGroup({op.axis}, [&](int64_t index, const Dims& /*first*/, const Group& group) {
      int64_t best = 0;
      for (int64_t i = 1; i < std::ssize(group); ++i) {
        if (op.last ? !beats(group[best], group[i]) : beats(group[i], group[best])) best = i;
      }
      host::Store(outputs_.at("dst"), index, best);
      return true;
    });
  }
  bool Compute(const CumulativeSum& op) {
    return ForEachGroup({op.axis}, [&](int64_t /*index*/, Dims at, const Group& group) {
      int64_t& position = at[AxisOf(op.axis)];
      Scalar sum = AsDstScalar(0);
      for (int64_t i = 0; i < std::ssize(group); ++i) {
        position = op.reverse ? std::ssize(group) - 1 - i : i;
        const Scalar before =
            std::exchange(sum, host::Apply(BinaryFn::kAdd, sum, group[position]).value());
        Set(at, op.exclusive ? before : sum);
      }
      return true;
    });
  }
  bool Compute(const TopK& op) {
    return ForEachGroup({op.axis}, [&](int64_t /*index*/, Dims at, const Group& group) {
      Dims order(group.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
        return op.least ? Exceeds(group[b], group[a]) : Exceeds(group[a], group[b]);
      });
      for (int64_t& rank = at[AxisOf(op.axis)]; rank < op.k; ++rank) {
        Set(at, group[order[rank]]);
        Set(at, order[rank], "indices");
      }
      return true;
    });
  }

  bool Compute(const Pad& op) {
    if (op.mode != Pad::Mode::kConstant || !op.between.empty()) return false;
    return Fill([&](Dims& at) {
      for (size_t i = 0; i < op.before.size(); ++i) at[i] -= op.before[i];
      const auto inside = [](int64_t x, int64_t size) { return x >= 0 && x < size; };
      return std::ranges::equal(at, ShapeOf("src"), inside) ? Get("src", at)
                                                            : AsDstScalar(op.value);
    });
  }
  bool Compute(const Sequence& op) {
    if (op.step == 0) {
      HostTensor& dst = outputs_.at("dst");
      HostTensor one(dst.dtype(), {});
      host::Store(one, 0, AsDstScalar(op.value));
      dst = CopyOfView(one, one.info().BroadcastTo(dst.shape()).value());
      return true;
    }
    if (problem_.tensor("dst").dtype == DataType::kU64) return false;
    return Fill([&](const Dims& at) -> Result {
      const int64_t i = IndexOf(at, op.shape);
      if (in_f64_) return op.value + static_cast<double>(i) * op.step;
      if (IsFloat(problem_.tensor("dst").dtype)) {
        return double{std::fma(static_cast<float>(i), static_cast<float>(op.step),
                               static_cast<float>(op.value))};
      }
      return host::Apply(BinaryFn::kAdd, AsDstScalar(op.value),
                         host::Apply(BinaryFn::kMultiply, i, AsDstScalar(op.step)).value());
    });
  }

  // These three turn the coordinates of a gathered element, or of an update, into src's. They
  // return false for an index that is out of range.
  bool Resolve(const Dims& in_indices, size_t axis, int64_t& position) const {
    const int64_t size = ShapeOf("src")[axis];
    position = std::get<int64_t>(Get("indices", in_indices));
    if (position < 0 && from_end_) position += size;
    return position >= 0 && position < size;
  }
  bool ResolveElement(int64_t axis, Dims& at) const {
    return Resolve(Dims(at), AxisOf(axis), at[AxisOf(axis)]);
  }
  bool ResolveTuple(int64_t batch_axes, Dims& at) const {
    const Dims& indices = ShapeOf("indices");
    const auto inner = at.begin() + std::ssize(indices) - 1;
    Dims tuple(at.begin(), inner);
    tuple.push_back(0);
    at.insert(at.erase(at.begin() + batch_axes, inner), indices.back(), 0);
    for (int64_t& i = tuple.back(); i < indices.back(); ++i) {
      if (!Resolve(tuple, batch_axes + i, at[batch_axes + i])) return false;
    }
    return true;
  }
  bool Compute(const GatherElements& op) {
    return Fill([&](Dims& at) {
      return ResolveElement(op.axis, at) ? Result(Get("src", at)) : std::nullopt;
    });
  }
  bool Compute(const GatherNd& op) {
    return Fill([&](Dims& at) {
      return ResolveTuple(op.batch_axes, at) ? Result(Get("src", at)) : std::nullopt;
    });
  }
  bool Scatter(Update update, OutOfRange out_of_range, const std::function<bool(Dims&)>& resolve) {
    // Float sums are left to the device, which rounds them in its own way.
    if (update != Update::kReplace && IsFloat(problem_.tensor("dst").dtype)) return false;
    const BinaryFn step =
        std::array{BinaryFn::kAdd,      BinaryFn::kAdd, BinaryFn::kSubtract,
                   BinaryFn::kMultiply, BinaryFn::kMin, BinaryFn::kMax}[static_cast<int>(update)];
    const HostTensor& dst = outputs_.at("dst") = inputs_.at("src");
    return ForEach(ShapeOf("updates"), [&](Dims at) {
      const Scalar value = Get("updates", at);
      if (!resolve(at)) return out_of_range == OutOfRange::kSkip;
      return Set(at, update == Update::kReplace
                         ? value
                         : host::Apply(step, host::Load(dst, IndexOf(at, dst.shape())), value));
    });
  }
  bool Compute(const ScatterElements& op) {
    return Scatter(op.update, op.out_of_range,
                   [&](Dims& at) { return ResolveElement(op.axis, at); });
  }
  bool Compute(const ScatterNd& op) {
    return Scatter(op.update, op.out_of_range, [&](Dims& at) { return ResolveTuple(0, at); });
  }

  int64_t most_elements_;
  const Problem& problem_;
  const HostTensors& inputs_;
  bool in_f64_;
  HostTensors outputs_;
  bool from_end_ = true;  // Whether a negative index counts from the end.
};

std::optional<HostTensors> EvaluateOnHost(int64_t most_elements, const Problem& problem,
                                          const HostTensors& inputs, bool in_f64) {
  return Evaluation(most_elements, problem, inputs, in_f64)
      .AsOneOf<Unary, Binary, Relation, Classify, Where, TypeCast, Quantize, Dequantize, MatMul,
               Reduce, ArgReduce, CumulativeSum, TopK, Slice, Repeat, Pad, Concat, Sequence,
               Triangular, Gather, GatherElements, GatherNd, ScatterElements, ScatterNd>();
}

}  // namespace

Evaluator HostEvaluator(int64_t most_elements, Evaluator fallback) {
  return [most_elements, fallback = std::move(fallback)](
             const Problem& problem, const HostTensors& inputs) -> absl::StatusOr<HostTensors> {
    std::optional<HostTensors> outputs =
        EvaluateOnHost(most_elements, problem, inputs, /*in_f64=*/false);
    return outputs ? *std::move(outputs) : fallback(problem, inputs);
  };
}

std::optional<HostTensors> EvaluateInF64(int64_t most_elements, const Problem& problem,
                                         const HostTensors& inputs) {
  return EvaluateOnHost(most_elements, problem, inputs, /*in_f64=*/true);
}

}  // namespace tessera::graph

#include "reference/elementwise.h"

#include <Eigen/Core>
#include <cmath>
#include <cstdint>

#include "reference/coordinates.h"
#include "reference/functions.h"
#include "reference/output_stage.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// `at` gives the number for an index of the output.
template <typename At>
Numbers ForEachIndex(const Request& request, const At& at) {
  return Numbers::NullaryExpr(std::ssize(request.indices),
                              [&](Eigen::Index i) -> double { return at(request.indices[i]); });
}

double ElementAt(const Request& request, absl::string_view slot, int64_t index) {
  const HostTensor& input = request.input(slot);
  return input.Get(BroadcastSource(index, request.output.shape, input.shape()));
}

Numbers Stored(const Request& request, absl::string_view slot) {
  return ForEachIndex(request, [&](int64_t index) { return ElementAt(request, slot, index); });
}

Eigen::ArrayXf Scales(const Request& request, const TensorInfo& info, int64_t axis) {
  const auto along = static_cast<int>(axis);
  const TensorInfo dense(info.dtype, info.shape);
  const auto scale = [&](int64_t index) {
    const bool several = info.quantization.per_channel();
    return ScaleOfChannel(info, several ? index / dense.stride(along) % dense.dim(along) : 0);
  };
  return ForEachIndex(request, scale).cast<float>();
}

Numbers Reals(const Request& request, absl::string_view slot, int64_t axis = 0) {
  const TensorInfo& info = request.problem.tensor(slot);
  if (IsFloat(info.dtype)) return Stored(request, slot);
  const Numbers centred = Stored(request, slot) - info.quantization.zero_point;
  return (centred.cast<float>() * Scales(request, info, axis)).cast<double>();
}

// The results, quantized if dst is an integer type.
Expected ResultInDstType(const Request& request, const Numbers& results, int64_t axis = 0) {
  Expected expected = ExactResult(results);
  expected.exact = false;
  const TensorInfo& dst = request.output;
  if (IsFloat(dst.dtype)) return expected;
  const Eigen::ArrayXf scales = Scales(request, dst, axis);
  for (Eigen::Index i = 0; i < results.size(); ++i) {
    expected.elements[i].value = Quantized(results[i], scales[i], dst);
  }
  return expected;
}

}  // namespace

Expected Evaluate(const Unary& op, const Request& request) {
  const DataType type = request.output.dtype;
  if (!IsFloat(type) && !op.quantized) {
    return ExactResult(
        Stored(request, "src").unaryExpr([&](double x) { return ApplyToInteger(op, type, x); }));
  }
  const Numbers arguments = Reals(request, "src");
  Expected expected =
      ResultInDstType(request, arguments.unaryExpr([&](double x) { return ApplyToReal(op, x); }));
  for (Eigen::Index i = 0; i < arguments.size(); ++i) {
    expected.elements[i].before_activation = arguments[i];
  }
  return expected;
}

Expected Evaluate(const Binary& op, const Request& request) {
  const DataType type = request.output.dtype;
  if (!IsFloat(type) && !op.quantized) {
    const auto function = [&](double a, double b) { return ApplyToIntegers(op, type, a, b); };
    Expected expected =
        ExactResult(Stored(request, "a").binaryExpr(Stored(request, "b"), function));
    if (!op.DividesIntegers(type) || request.output.elements() == 0) return expected;
    const HostTensor& divisors = request.input("b");
    for (int64_t i = 0, end = divisors.elements(); i < end && expected.fault.empty(); ++i) {
      if (divisors.Get(i) == 0) expected.fault = kDivisionByZero;
    }
    return expected;
  }
  const auto function = [&](double a, double b) { return ApplyToReals(op.function, a, b); };
  const Numbers b = op.quantized ? Reals(request, "b") : Stored(request, "b");
  return ResultInDstType(request, Reals(request, "a").binaryExpr(b, function));
}

Expected Evaluate(const Relation& op, const Request& request) {
  const auto operand = [&](absl::string_view slot) {
    return op.quantized ? Reals(request, slot) : Stored(request, slot);
  };
  return ExactResult(operand("a").binaryExpr(
      operand("b"), [&](double a, double b) { return Holds(op.function, a, b) ? 1.0 : 0.0; }));
}

Expected Evaluate(const Classify& op, const Request& request) {
  return ExactResult(
      Stored(request, "src").unaryExpr([&](double x) { return Holds(op, x) ? 1.0 : 0.0; }));
}

Expected Evaluate(const Where& /*op*/, const Request& request) {
  return ExactResult(
      (Stored(request, "condition") != 0).select(Stored(request, "a"), Stored(request, "b")));
}

Expected Evaluate(const ComplexMultiply& /*op*/, const Request& request) {
  Expected expected{.terms = 2};
  for (const int64_t index : request.indices) {
    const auto number = [&](absl::string_view slot) {
      const int64_t first = index - index % 2;
      return Eigen::Array2d(ElementAt(request, slot, first), ElementAt(request, slot, first + 1));
    };
    const Eigen::Array2d b = number("b");
    const Eigen::Array2d terms =
        number("a") * (index % 2 == 0 ? Eigen::Array2d(b[0], -b[1]) : Eigen::Array2d(b[1], b[0]));
    expected.elements.push_back(
        {terms.sum(), terms.sum(), terms.abs().sum(), std::sqrt(terms.square().sum())});
  }
  return expected;
}

Expected Evaluate(const TypeCast& op, const Request& request) {
  const DataType from = request.input("src").dtype();
  return ExactResult(Stored(request, "src").unaryExpr([&](double x) {
    return CastNumber(x, from, request.output.dtype, op.saturate);
  }));
}

Expected Evaluate(const Quantize& op, const Request& request) {
  return ResultInDstType(request, Reals(request, "src", op.axis), op.axis);
}

Expected Evaluate(const Dequantize& op, const Request& request) {
  return ResultInDstType(request, Reals(request, "src", op.axis));
}

}  // namespace tessera::reference

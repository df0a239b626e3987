#include "cl/ops/elementwise/elementwise.h"

#include <algorithm>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "cl/kernels/expression.h"
#include "cl/kernels/functions.h"
#include "cl/kernels/generators/elementwise.h"
#include "cl/ops/elementwise/f64_casts.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;
using Inputs = std::vector<Tile>;
using Value = std::function<Tile(KernelWriter&, const Inputs&)>;

// Over the problem's inputs, in the order of their slots.
Elementwise OfInputs(const Problem& problem, Value apply) {
  Elementwise e{.apply = std::move(apply)};
  for (const std::string& slot : problem.inputs()) e.inputs.push_back(SlotOf(problem, slot));
  return e;
}

// `apply` takes the operator, the writer and the inputs.
template <typename Op, typename Function>
Implementation ImplementFunction(Function apply) {
  return ImplementAsElementwise([apply](const Problem& problem) {
    const Op op = *problem.op().As<Op>();
    Elementwise e = OfInputs(problem, std::bind_front(apply, op));
    if constexpr (std::is_same_v<Op, Binary>)
      e.faults = op.DividesIntegers(problem.tensor("a").dtype);
    return op.quantized ? WithDequantization(std::move(e), problem.tensor("dst")) : e;
  });
}

template <typename Op>
Elementwise ChangeOfRepresentation(const Problem& problem) {
  return WithDequantization(
      OfInputs(problem, [](KernelWriter&, const Inputs& in) { return in[0]; }),
      problem.tensor("dst"), problem.op().As<Op>()->axis);
}

Tile MultiplyPairs(KernelWriter& /*w*/, const Inputs& in) {
  std::vector<Tile> parts;
  for (int i = 0; i < in[0].columns(); i += 2) {
    const Tile a = in[0].Columns(i, 2);
    const Tile b = in[1].Columns(i, 2);
    parts.push_back(MultiplyAdd(a.At(0, 0), b.At(0, 0), -(a.At(0, 1) * b.At(0, 1))));
    parts.push_back(MultiplyAdd(a.At(0, 0), b.At(0, 1), a.At(0, 1) * b.At(0, 0)));
  }
  return Tile::JoinColumns(parts);
}

}  // namespace

Implementation ImplementationOf(const Unary& /*op*/) {
  return ImplementFunction<Unary>(
      [](const Unary& op, KernelWriter& w, const Inputs& in) { return Apply(w, op, in[0]); });
}

Implementation ImplementationOf(const Binary& /*op*/) {
  return ImplementFunction<Binary>([](const Binary& op, KernelWriter& w, const Inputs& in) {
    return Apply(w, op, in[0], in[1]);
  });
}

Implementation ImplementationOf(const Relation& /*op*/) {
  return ImplementFunction<Relation>([](const Relation& op, KernelWriter&, const Inputs& in) {
    return Apply(op.function, in[0], in[1]);
  });
}

Implementation ImplementationOf(const Classify& /*op*/) {
  return ImplementAsElementwise([](const Problem& problem) {
    return OfInputs(problem, [op = *problem.op().As<Classify>()](KernelWriter&, const Inputs& in) {
      return Apply(op, in[0]);
    });
  });
}

Implementation ImplementationOf(const Where& /*op*/) {
  return ImplementAsElementwise([](const Problem& problem) {
    return OfInputs(problem,
                    [](KernelWriter&, const Inputs& in) { return Select(in[2], in[0], in[1]); });
  });
}

Implementation ImplementationOf(const ComplexMultiply& /*op*/) {
  return ImplementAsElementwise([](const Problem& problem) {
    Elementwise e = OfInputs(problem, MultiplyPairs);
    e.lanes = 2;
    return e;
  });
}

Implementation ImplementationOf(const TypeCast& /*op*/) {
  return ImplementAsElementwise([](const Problem& problem) {
    const DataType from = problem.tensor("src").dtype;
    const DataType type = problem.tensor("dst").dtype;
    const bool saturate = problem.op().As<TypeCast>()->saturate;
    return OfInputs(problem, [=](KernelWriter& w, const Inputs& in) {
      if (from == DataType::kF64) return type == from ? in[0] : CastFromF64(w, in[0], type);
      return type == DataType::kF64 ? CastToF64(w, in[0]) : CastNumbers(in[0], type, saturate);
    });
  });
}

Implementation ImplementationOf(const Quantize& /*op*/) {
  return ImplementAsElementwise(ChangeOfRepresentation<Quantize>);
}

Implementation ImplementationOf(const Dequantize& /*op*/) {
  return ImplementAsElementwise(ChangeOfRepresentation<Dequantize>);
}

Implementation ImplementationOf(const Expression& /*op*/) {
  return ImplementAsElementwise([](const Problem& problem) {
    Elementwise e = OfInputs(problem, std::bind_front(ApplySteps, problem));
    e.faults = std::ranges::any_of(problem.op().As<Expression>()->Parse(problem.tensors()).value(),
                                   &Expression::Step::DividesIntegers);
    return e;
  });
}

}  // namespace tessera

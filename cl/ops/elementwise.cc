#include "cl/ops/elementwise.h"

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "cl/ops/elementwise_kernel.h"
#include "cl/ops/functions.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;
using Inputs = std::vector<Tile>;
using Value = std::function<Tile(KernelWriter&, const Inputs&)>;

// Over the problem's inputs, in the order of their slots.
Elementwise OfInputs(const Problem& problem, Value apply) {
  Elementwise e{.apply = std::move(apply)};
  for (const Slot& slot : problem.op().signature().slots) {
    if (slot.role == Slot::Role::kInput) e.inputs.push_back({slot.name, problem.tensor(slot.name)});
  }
  return e;
}

// One number is a kernel argument. Several are a table along `axis` of `tensor`, and a new input.
Value PerChannel(Elementwise& e, const std::string& name, const std::vector<double>& values,
                 const TensorInfo& tensor, int64_t axis) {
  if (values.size() == 1) {
    return
        [=](KernelWriter& w, const Inputs&) { return w.Scalar(name, DataType::kF32, values[0]); };
  }
  Dims shape(axis < 0 ? -axis : tensor.rank() - axis, 1);
  shape.front() = std::ssize(values);
  const HostTensor table(DataType::kF32, shape, values);
  e.tables.push_back({name, table.info(), true, table});
  e.inputs.push_back({name, table.info()});
  return [index = e.inputs.size() - 1](KernelWriter&, const Inputs& in) { return in[index]; };
}

void DequantizeInput(Elementwise& e, size_t index, int64_t axis) {
  const TensorView input = e.inputs[index];
  const Quantization& quantization = input.info.quantization;
  const Value scale =
      PerChannel(e, input.source + "_scale",
                 {quantization.scales.begin(), quantization.scales.end()}, input.info, axis);
  e.apply = [=, apply = e.apply](KernelWriter& w, Inputs in) {
    const Tile zero_point = w.IntScalar(input.source + "_zero_point", quantization.zero_point);
    in[index] = w.Let(input.source + "_real", ToReal(in[index], scale(w, in), zero_point));
    return apply(w, in);
  };
}

void QuantizeOutput(Elementwise& e, const TensorInfo& dst, int64_t axis) {
  const std::vector<float>& scales = dst.quantization.scales;
  std::vector<double> reciprocals;
  reciprocals.reserve(scales.size());
  for (const float scale : scales) reciprocals.push_back(1 / scale);
  const Value scale = PerChannel(e, "dst_scale", {scales.begin(), scales.end()}, dst, axis);
  const Value reciprocal = PerChannel(e, "dst_reciprocal", reciprocals, dst, axis);
  e.apply = [=, apply = e.apply](KernelWriter& w, const Inputs& in) {
    const Inputs parts = {apply(w, in), scale(w, in), reciprocal(w, in),
                          w.IntScalar("dst_zero_point", dst.quantization.zero_point)};
    return FromReal(w, parts[0], dst.dtype, parts[1], parts[2], parts[3]);
  };
}

// The same expression, on the real numbers that the problem's integers stand for.
Elementwise OnReals(Elementwise e, const Problem& problem, int64_t axis = 0) {
  for (size_t i = e.inputs.size(); i-- > 0;) {
    if (IsInteger(e.inputs[i].info.dtype)) DequantizeInput(e, i, axis);
  }
  if (IsInteger(problem.tensor("dst").dtype)) QuantizeOutput(e, problem.tensor("dst"), axis);
  return e;
}

// `apply` takes the operator, the writer and the inputs.
template <typename Op, typename Function>
Implementation ImplementFunction(Function apply) {
  return ImplementAsElementwise([apply](const Problem& problem) {
    const Op op = *problem.op().As<Op>();
    Elementwise e = OfInputs(problem, std::bind_front(apply, op));
    return op.quantized ? OnReals(std::move(e), problem) : e;
  });
}

template <typename Op>
Elementwise ChangeOfRepresentation(const Problem& problem) {
  return OnReals(OfInputs(problem, [](KernelWriter&, const Inputs& in) { return in[0]; }), problem,
                 problem.op().As<Op>()->axis);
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
    const DataType type = problem.tensor("dst").dtype;
    const bool saturate = problem.op().As<TypeCast>()->saturate;
    return OfInputs(problem, [=](KernelWriter&, const Inputs& in) {
      return CastNumbers(in[0], type, saturate);
    });
  });
}

Implementation ImplementationOf(const Quantize& /*op*/) {
  return ImplementAsElementwise(ChangeOfRepresentation<Quantize>);
}

Implementation ImplementationOf(const Dequantize& /*op*/) {
  return ImplementAsElementwise(ChangeOfRepresentation<Dequantize>);
}

}  // namespace tessera

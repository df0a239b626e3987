#include "cl/kernels/generators/elementwise.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "cl/kernels/contraction/epilogue_kernel.h"
#include "cl/kernels/functions.h"
#include "cl/kernels/generators/axes.h"
#include "core/status.h"

namespace tessera {
namespace {

using contraction::MatrixView;
using writer::KernelWriter;
using writer::Tile;
using Inputs = std::vector<Tile>;
using enum DataType;

// A row this long is worth a second kernel for its ragged end, so that the rest moves as vectors.
constexpr int64_t kLongRow = 1024;
constexpr int kByteValues = 256;

// One number is a kernel argument. Several are a table along `axis` of `tensor`, and a new input.
Elementwise::Apply PerChannel(Elementwise& e, const std::string& name,
                              const std::vector<double>& values, const TensorInfo& tensor,
                              int64_t axis) {
  if (values.size() == 1)
    return [=](KernelWriter& w, const Inputs&) { return w.Scalar(name, kF32, values[0]); };
  Dims shape(axis < 0 ? -axis : tensor.rank() - axis, 1);
  shape.front() = std::ssize(values);
  const HostTensor table(kF32, shape, values);
  e.tables.push_back({name, table.info(), true, table});
  e.inputs.push_back({name, table.info()});
  return [index = e.inputs.size() - 1](KernelWriter&, const Inputs& in) { return in[index]; };
}

void DequantizeInput(Elementwise& e, size_t index, int64_t axis) {
  const TensorView input = e.inputs[index];
  const Quantization& quantization = input.info.quantization;
  const auto scale =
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
  const auto scale = PerChannel(e, "dst_scale", {scales.begin(), scales.end()}, dst, axis);
  const auto reciprocal = PerChannel(e, "dst_reciprocal", reciprocals, dst, axis);
  e.apply = [=, apply = e.apply](KernelWriter& w, const Inputs& in) {
    const Inputs parts = {apply(w, in), scale(w, in), reciprocal(w, in),
                          w.IntScalar("dst_zero_point", dst.quantization.zero_point)};
    return FromReal(w, parts[0], dst.dtype, parts[1], parts[2], parts[3]);
  };
}

MatrixView AsMatrices(const TensorView& view) {
  using enum contraction::Index;
  MatrixView matrices{view};
  const int last = view.info.rank() - 1;
  int64_t rows = 1;
  for (int axis = last; axis >= 0; --axis) {
    const int64_t size = view.info.dim(axis);
    if (axis < last) rows *= size;
    const bool is_row = rows <= kMostMerged || axis == last - 1;
    auto& digits = matrices.digits[axis == last ? kColumn : (is_row ? kRow : kBatch)];
    digits.insert(digits.begin(), {axis, size, view.info.stride(axis) == 0 ? 0 : 1});
  }
  return matrices.Simplified();
}

// The views are the output and then the inputs. Writes `count` of their columns from `first`.
void AddColumns(RecipeWriter& r, const std::string& name, const Views& views,
                const Elementwise::Apply& apply, int64_t first, int64_t count, int width) {
  std::vector<MatrixView> matrices;
  for (const TensorView& view : views)
    matrices.push_back(AsMatrices(Part(view, view.info.rank() - 1, first, count)));
  const auto step = [&](KernelWriter& w, const Tile& /*sums*/, Inputs inputs) {
    for (Tile& input : inputs) input = input.BroadcastTo(1, width);
    return apply(w, inputs);
  };
  const contraction::Epilogue epilogue{{{{matrices.begin() + 1, matrices.end()}, step}},
                                       matrices.front()};
  r.Add(WriteEpilogueKernel(name, r.lowering(), std::nullopt, 0, kF32, epilogue, width));
}

void AddLookup(RecipeWriter& r, const std::string& name, Elementwise e, const TensorView& output,
               int width) {
  if (e.inputs.size() != 1 || SizeOf(e.inputs[0].info.dtype) != 1 || e.faults) {
    r.Check(InvalidArgument(
        "table needs a single input, of 8 bits and with one scale, and no division of integers"));
    return;
  }
  const TensorView input = e.inputs[0];
  std::vector<double> bytes(kByteValues);
  std::iota(bytes.begin(), bytes.end(), 0);
  e.inputs[0] = r.Table("every_byte", kU8, {kByteValues}, bytes);
  e.inputs[0].info.dtype = input.info.dtype;
  const DataType type = output.info.dtype == kF64 ? kU64 : output.info.dtype;
  const TensorView results = r.Table("results", type, {kByteValues}, {});
  std::vector<Launch>& launches = r.recipe().launches;
  size_t next = launches.size();
  AddElementwise(r, name, e, results, {.width = width});
  for (; next < launches.size(); ++next) launches[next].phase = Launch::Phase::kBind;

  const auto look_up = [&](KernelWriter& w, const Inputs& in) {
    const writer::TensorArgument table(w, "results", TensorType::Of(results.info, Access::kRead));
    Inputs found(in[0].columns());
    for (int i = 0; i < std::ssize(found); ++i)
      found[i] = table.Load({Cast(Cast(in[0].At(0, i), kU8), kU32)}, 1);
    return Tile::JoinColumns(found);
  };
  AddElementwise(r, "look_up", {{input}, look_up}, output, {.width = width});
  for (; next < launches.size(); ++next) launches[next].tensors["results"] = results;
}

}  // namespace

Elementwise WithDequantization(Elementwise e, const TensorInfo& dst, int64_t axis) {
  for (size_t i = e.inputs.size(); i-- > 0;) {
    if (IsInteger(e.inputs[i].info.dtype)) DequantizeInput(e, i, axis);
  }
  if (IsInteger(dst.dtype)) QuantizeOutput(e, dst, axis);
  return e;
}

std::vector<Parameter<ElementwiseSchedule>> ElementwiseSchedule::Parameters() {
  return {{"width", &ElementwiseSchedule::width, 1, 32, true},
          {"table", &ElementwiseSchedule::table, 0, 1}};
}

ElementwiseSchedule ElementwiseSchedule::For(const Problem& problem) {
  int size = 1;
  for (const auto& [slot, info] : problem.tensors()) size = std::max(size, SizeOf(info.dtype));
  const auto* unary = problem.op().As<Unary>();
  return {.width = 16 / size, .table = unary != nullptr && unary->quantized && size == 1 ? 1 : 0};
}

void AddElementwise(RecipeWriter& r, const std::string& name, const Elementwise& e,
                    const TensorView& output, const ElementwiseSchedule& s) {
  if (s.width < e.lanes) r.Check(InvalidArgument("width must be at least ", e.lanes));
  if (s.width < e.lanes || output.info.elements() == 0) return;
  if (s.table != 0) return AddLookup(r, name, e, output, s.width);
  r.recipe().temporaries.insert(r.recipe().temporaries.end(), e.tables.begin(), e.tables.end());
  Views views = {output};
  for (const TensorView& input : e.inputs) views.push_back(Broadcast(input, output.info.shape));
  for (TensorView& view : views) {
    if (view.info.dtype == kF64) view.info.dtype = kU64;  // `apply` gets and gives its bits.
  }
  Axes axes = AxesOf(views);
  Axes last;
  if (e.lanes > 1) {
    last = {axes.back()};
    axes.pop_back();
  }
  views = WithAxes(views, Merged(Joined(InMemoryOrder(axes, 0), last), views.size()));

  const int64_t columns = views.front().info.dim(-1);
  const int64_t body = columns < kLongRow ? columns : columns / s.width * s.width;
  // The lanes past a row's end would read zeros.
  const int width = e.faults ? static_cast<int>(std::gcd(body, s.width)) : s.width;
  AddColumns(r, name, views, e.apply, 0, body, width);
  if (body < columns) AddColumns(r, name + "_tail", views, e.apply, body, columns - body, e.lanes);
}

Implementation ImplementAsExpressions(
    const std::function<void(RecipeWriter&, const Problem&, const ElementwiseSchedule&)>& write) {
  return Implement<ElementwiseSchedule>(
      {"elementwise", ElementwiseSchedule::Parameters(),
       [](const Problem& problem, const DeviceInfo&) { return ElementwiseSchedule::For(problem); },
       "Each work-item moves 16 bytes of the widest tensor.", write});
}

Implementation ImplementAsElementwise(const std::function<Elementwise(const Problem&)>& describe) {
  return ImplementAsExpressions(
      [=](RecipeWriter& r, const Problem& problem, const ElementwiseSchedule& s) {
        r.recipe().in_place_inputs = problem.inputs();
        AddElementwise(r, problem.op().name(), describe(problem), SlotOf(problem, "dst"), s);
      });
}

}  // namespace tessera

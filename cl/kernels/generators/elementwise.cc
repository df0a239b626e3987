#include "cl/kernels/generators/elementwise.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "cl/kernels/functions.h"
#include "cl/kernels/generators/flat.h"
#include "cl/targets/profile.h"
#include "core/status.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;
using Inputs = std::vector<Tile>;
using enum DataType;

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

// The views are the output and then the inputs, with the axes in the order of the output's memory.
void AddExpression(RecipeWriter& r, const std::string& name, Views views, const Elementwise& e,
                   int width) {
  // Truth values move as bytes, which lowerings pack into words.
  std::vector<bool> is_bool;
  for (TensorView& view : views) {
    is_bool.push_back(view.info.dtype == kBool);
    if (is_bool.back()) view.info.dtype = kU8;
  }
  FlatKernel w(r, name, views[0].info, width);
  const VectorAccess dst = w.Declare("dst", *w.Flattened(views[0]), Access::kWrite);
  std::vector<VectorAccess> inputs;
  std::vector<size_t> gathered;
  FlatKernel::Gathering gathering;
  for (size_t i = 1; i < views.size(); ++i) {
    const std::optional<TensorView> flat = w.Flattened(views[i]);
    inputs.push_back(w.Declare(absl::StrCat("src", i - 1), flat.value_or(views[i]), Access::kRead));
    if (flat) continue;
    gathered.push_back(i - 1);
    gathering.types.push_back(writer::ValueType(views[i].info.dtype));
  }
  gathering.load = [&](const FlatKernel::Span& span) {
    Inputs rows;
    for (const size_t i : gathered) rows.push_back(span.Load(inputs[i]));
    return rows;
  };
  w.ForRun(e.lanes, [&](const FlatKernel::Span& run) {
    Inputs in(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (std::ranges::count(gathered, i) == 0) in[i] = run.Load(inputs[i]);
    }
    const Inputs rows = w.Gather(run, gathering);
    for (size_t i = 0; i < gathered.size(); ++i) in[gathered[i]] = rows[i];
    for (size_t i = 0; i < in.size(); ++i) {
      if (is_bool[i + 1]) in[i] = w.Let("truth", Cast(in[i], kU32) != 0);
    }
    const Tile result = e.apply(w, in);
    if (!is_bool[0]) return run.Store(dst, result);
    // x86 would load a constant 1 under the mask, which is very slow until its page is first read.
    run.Store(dst, Cast(Select(result, w.IntScalar("one", 1), 0), kU8));
  });
  w.End();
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

ElementwiseSchedule ElementwiseSchedule::For(const Problem& problem, const DeviceInfo& device) {
  DataType widest = kU8;
  for (const auto& [slot, info] : problem.tensors()) {
    if (SizeOf(info.dtype) > SizeOf(widest)) widest = info.dtype;
  }
  const auto* unary = problem.op().As<Unary>();
  // A CPU pays for each work-item's addresses, which narrow types spread over fewer bytes.
  const bool doubled = ProfileOf(device).serial_work_items && SizeOf(widest) < 4 &&
                       problem.tensor("dst").elements() >= 1 << 20;
  return {.width = RunWidth(device, widest) * (doubled ? 2 : 1),
          .table = unary != nullptr && unary->quantized && widest == kU8 ? 1 : 0};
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
  AddExpression(r, name, views, e, s.width);
}

Implementation ImplementAsExpressions(
    const std::function<void(RecipeWriter&, const Problem&, const ElementwiseSchedule&)>& write) {
  return Implement<ElementwiseSchedule>(
      {"elementwise", ElementwiseSchedule::Parameters(), ElementwiseSchedule::For,
       "Each work-item moves one vector of the widest tensor.", write});
}

Implementation ImplementAsElementwise(const std::function<Elementwise(const Problem&)>& describe) {
  return ImplementAsExpressions(
      [=](RecipeWriter& r, const Problem& problem, const ElementwiseSchedule& s) {
        r.recipe().in_place_inputs = problem.inputs();
        AddElementwise(r, problem.op().name(), describe(problem), SlotOf(problem, "dst"), s);
      });
}

}  // namespace tessera

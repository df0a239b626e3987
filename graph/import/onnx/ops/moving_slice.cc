// A Slice whose start changes in a loop, as x[i : i + 4] does. With static bounds, each iteration
// would be specialised anew. So the device computes the slice's start and length, the host reads
// only the length, and the slice is a gather.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <vector>

#include "core/ops/indexing.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/ops/lowering.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum Binary::Function;
using enum DataType;

Lowered LowerMovingSlice(Translation& t) {
  if (!Require(t, t.opset() >= 10, "before opset 10, starts is an attribute and not an input") ||
      !Require(t, t.HasInput(2), "ends is missing"))
    return {};
  NodeWriter writer(t.node());
  Lowered lowered;
  std::vector<std::string> inputs = t.node().inputs;
  const std::vector<std::string> bounds = {writer.Name(), writer.Name()};
  writer.AddGiving(lowered.nodes, "tessera.SliceBounds", inputs, bounds);
  std::ranges::copy(bounds, inputs.begin() + 1);
  writer.AddGiving(lowered.nodes, "tessera.MovingSlice", inputs, t.node().outputs);
  return lowered;
}

struct SlicedAxis {
  int axis = 0;
  int64_t size = 0;
  int64_t step = 1;
};

// Both operators have Slice's data, axes and steps, and two lists in place of starts and ends.
std::vector<SlicedAxis> SlicedAxes(Translation& t) {
  const TensorInfo src = t.Info(t.Input(0));
  const int64_t count = t.Info(t.Input(1)).elements();
  if (!Require(t, count <= src.rank(), "it has ", count, " starts for ", src.rank(), " axes"))
    return {};
  const Dims axes = t.HasInput(3) ? t.InputIntegers(3) : AxesBetween(0, static_cast<int>(count));
  const Dims steps = t.HasInput(4) ? t.InputIntegers(4) : Dims(count, 1);
  Require(t,
          t.Info(t.Input(2)).elements() == count && std::ssize(axes) == count &&
              std::ssize(steps) == count,
          "starts, ends, steps and axes must have one length");
  std::vector<SlicedAxis> sliced;
  for (int64_t i = 0; i < count && t.ok(); ++i) {
    const int axis = t.Axis(axes[i], src.rank());
    Require(t, steps[i] != 0, "steps must not hold 0");
    if (!Require(t, std::ranges::count(sliced, axis, &SlicedAxis::axis) == 0, "axis ", axis,
                 " is listed twice"))
      break;
    const int64_t longest = std::max<int64_t>(src.dim(axis), 1);
    sliced.push_back({axis, src.dim(axis), std::clamp(steps[i], -longest, longest)});
  }
  return sliced;
}

// Gives the first index and the length along each sliced axis.
void TranslateSliceBounds(Translation& t) {
  const std::vector<SlicedAxis> sliced = SlicedAxes(t);
  const Dims shape = {std::ssize(sliced)};
  const auto each = [&](const std::function<int64_t(const SlicedAxis&)>& number) {
    std::vector<double> values;
    for (const SlicedAxis& a : sliced) values.push_back(static_cast<double>(number(a)));
    return t.Constant(HostTensor(kS64, shape, values));
  };
  const ValueId zero = t.Scalar(kS64, 0);
  const ValueId last = each([](const SlicedAxis& a) { return a.step < 0 ? a.size - 1 : a.size; });
  const auto position = [&](size_t input, ValueId first) {
    ValueId given = t.Reshaped(t.Cast(TypedInput(t, input, {kS32, kS64}), kS64), shape);
    // An open end is written as the greatest or least integer, which the sum must not see.
    given = t.Combine(kMax, t.Combine(kMin, given, each(&SlicedAxis::size)),
                      each([](const SlicedAxis& a) { return -a.size - 1; }));
    const ValueId from_end =
        t.Apply(Relation{Relation::Function::kLess}, {{"a", given}, {"b", zero}});
    const ValueId index =
        Selected(t, from_end, t.Combine(kAdd, given, each(&SlicedAxis::size)), given);
    return t.Combine(kMin, t.Combine(kMax, index, first), last);
  };
  const ValueId start = position(1, zero);
  const ValueId end = position(2, each([](const SlicedAxis& a) { return a.step < 0 ? -1 : 0; }));
  const ValueId rounded_up =
      t.Combine(kAdd, t.Combine(kSubtract, end, start),
                each([](const SlicedAxis& a) { return a.step < 0 ? a.step + 1 : a.step - 1; }));
  t.SetOutput(0, start);
  t.SetOutput(1, t.Combine(kMax, t.Combine(kDivide, rounded_up, each(&SlicedAxis::step)), zero));
}

void TranslateMovingSlice(Translation& t) {
  const std::vector<SlicedAxis> sliced = SlicedAxes(t);
  const Dims lengths = t.InputIntegers(2);
  ValueId result = t.Input(0);
  for (int64_t i = 0; i < std::ssize(sliced) && t.ok(); ++i) {
    const auto [axis, size, step] = sliced[i];
    if (lengths[i] == size && step == 1) continue;
    const ValueId indices = t.Combine(kAdd, Sliced(t, t.Input(1), 0, i, i + 1),
                                      Iota(t, kS64, {lengths[i]}, 0, static_cast<double>(step)));
    result = t.Apply(Gather{axis, OutOfRange::kSkip}, {{"src", result}, {"indices", indices}});
  }
  t.SetOutput(0, result);
}

}  // namespace

void AddMovingSliceTranslators(Translators& all) {
  all.at("Slice").lower = LowerMovingSlice;
  all.at("Slice").lowered_if_varies = 1;
  all["tessera.SliceBounds"] = {
      .translate = TranslateSliceBounds, .static_inputs = {3, 4}, .measures = true};
  all["tessera.MovingSlice"] = {TranslateMovingSlice, {2, 3, 4}};
}

}  // namespace tessera::graph::onnx

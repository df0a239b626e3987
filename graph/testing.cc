#include "graph/testing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <utility>

#include "cl/runtime/testing.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "core/ops/normalization.h"
#include "core/ops/pooling.h"
#include "graph/views.h"
#include "gtest/gtest.h"
#include "reference/reference.h"

namespace tessera::graph {
namespace {

using absl::StrCat;

// Each of these keeps the rank at 4, and no dimension becomes 0.
ValueId RandomLayer(TestGraph& g, ValueId x) {
  const Dims shape = g.ShapeOf(x);
  const int64_t channels = shape[1];
  if (g.Between(0, 2) == 0) {
    x = g.Apply(Pad{.before = {0, 0, g.Between(0, 2), g.Between(0, 1)},
                    .after = {g.Between(0, 5) / 5, 0, g.Between(0, 1), 0},
                    .value = g.Between(0, 3) == 0 ? 1.0 : 0.0},
                x);
  }
  switch (g.Between(0, 4)) {
    case 0:
      x = g.Apply(DepthwiseConv2d{.layout = kNchw, .pad = {1, 0, 1, 1}, .depth_multiplier = 2},
                  {{"src", x},
                   {"weights", g.Constant({2 * channels, 1, 3, 2})},
                   {"bias", g.Constant({2 * channels})}});
      break;
    case 1:
      x = g.Apply(TransposedConv2d{.layout = kNchw, .stride = {2, 1}},
                  {{"src", x}, {"weights", g.Constant({3, channels, 2, 1})}});
      break;
    case 2:
      x = g.Apply(MatMul(), {{"a", x}, {"b", g.Constant({g.ShapeOf(x)[3], 3})}});
      x = g.Sum(g.Constant({g.Between(0, 1) == 0 ? 1 : g.ShapeOf(x)[2], 3}), x);
      break;
    default:
      const int64_t taps = 2 * g.Between(0, 1) + 1;
      x = g.Convolved(x, g.Between(1, 4), taps);
  }
  if (g.Between(0, 1) == 0)
    x = g.Normalized(x, g.Between(0, 4) == 0 ? Layout::kChannelsLast : kNchw);
  if (g.Between(0, 3) == 0) x = g.Sum(x, g.Constant({g.ShapeOf(x)[1], 1, 1}));
  if (g.Between(0, 2) == 0)
    x = g.Sum(x, g.Input(g.Between(0, 2) == 0 ? Dims{g.ShapeOf(x)[3]} : g.ShapeOf(x)));
  return g.Between(0, 1) == 0 ? g.Relu(x) : x;
}

ValueId RandomRearrangement(TestGraph& g, ValueId x) {
  Dims shape = g.ShapeOf(x);
  const int64_t axis = g.Between(0, 3);
  const int64_t size = shape[axis];
  const int64_t other = g.Between(0, 3);
  switch (g.Between(0, 4)) {
    case 0: {
      Dims axes = {0, 1, 2, 3};
      std::swap(axes[axis], axes[other]);
      return g.Apply(Permute{axes}, x);
    }
    case 1:
      shape[axis] = 1;
      shape[other] *= size;
      return g.Apply(Reshape{shape}, x);
    case 2:
      return g.Apply(Slice{.starts = {g.Between(0, size - 1)},
                           .steps = {other == 0 ? -1 : other},
                           .axes = {axis}},
                     x);
    case 3: {
      const Split split = {.axis = axis, .sizes = {size / 2, size - size / 2}};
      return Must(g.graph.Add("split", split, {{"src", x}})).at("dst1");
    }
    default:
      Dims repeats = {1, 1, 1, 1};
      repeats[axis] = 2;
      return g.Apply(Repeat{repeats}, x);
  }
}

// A new input, after steps that round. An earlier layer's own rounding could tip those either way.
ValueId RandomRoundedInput(TestGraph& g, const Dims& shape) {
  using enum DataType;
  const ValueId x = g.Input(TensorInfo(kF32, shape), -3, 3);
  if (g.Between(0, 2) == 0) return g.Cast(g.Cast(x, g.Between(0, 1) == 0 ? kF16 : kBF16), kF32);
  if (g.Between(0, 1) == 0) {
    const ValueId whole = g.Cast(x, kU8);
    return g.Cast(g.Apply(Unary{.function = Unary::Function::kNot}, g.Cast(whole, kS8)), kF32);
  }
  ValueId bytes = g.Converted(Quantize(), {{"src", x}}, kU8, {{0.03f}, 90});
  if (g.Between(0, 1) == 0)
    bytes =
        g.Converted(Binary{.quantized = true}, {{"a", bytes}, {"b", bytes}}, kS8, {{0.04f}, -3});
  return g.Apply(Dequantize(), Must(g.graph.WithQuantization(bytes, {{0.02f}, 1})));
}

// Elementwise nodes that branch and join.
ValueId RandomFormula(TestGraph& g, std::vector<ValueId> values) {
  const Dims shape = g.ShapeOf(values.back());
  for (int64_t left = g.Between(2, 6); left > 0; --left) {
    const ValueId a = values.back();
    const ValueId b = values[g.Between(0, std::ssize(values) - 1)];
    switch (g.Between(0, 5)) {
      case 0:
        values.push_back(g.Apply(Unary{.function = Unary::Function::kLeakyRelu,
                                       .alpha = 0.125f * static_cast<float>(left)},
                                 a));
        break;
      case 1:
        values.push_back(g.Apply(Unary{.function = Unary::Function::kTanh}, a));
        break;
      case 2:
        values.push_back(
            g.Apply(Binary{.function = Binary::Function::kMultiply},
                    {{"a", g.Constant({g.Between(0, 1) == 0 ? shape[3] : 1})}, {"b", a}}));
        break;
      case 3: {
        const ValueId less =
            g.Apply(Relation{.function = Relation::Function::kLess}, {{"a", a}, {"b", b}});
        values.push_back(g.Apply(Where(), {{"condition", less}, {"a", a}, {"b", b}}));
        break;
      }
      default:
        const ValueId other = g.Between(0, 1) == 0 ? b : RandomRoundedInput(g, shape);
        values.push_back(
            g.Apply(Binary{.function = Binary::Function::kSubtract}, {{"a", other}, {"b", a}}));
    }
  }
  return values.back();
}

ValueId RandomStep(TestGraph& g, const std::vector<ValueId>& values) {
  const ValueId x =
      values[g.Between(std::max<int64_t>(std::ssize(values) - 2, 0), std::ssize(values) - 1)];
  const Dims shape = g.ShapeOf(x);
  if (F32(shape).elements() > 400) {
    return g.Apply(Slice{.steps = {3}, .axes = {std::ranges::max_element(shape) - shape.begin()}},
                   x);
  }
  const ValueId twin =
      *std::ranges::find(values, shape, [&](ValueId value) { return g.ShapeOf(value); });
  switch (g.Between(0, 12)) {
    case 0:
      return g.Sum(x, twin);
    case 1:
      return g.Apply(Concat{.axis = g.Between(0, 3)}, {{"src0", twin}, {"src1", x}});
    case 2:
      return g.Apply(Pool{.layout = kNchw, .kernel = {3, 3}, .pad = {1}}, x);
    case 3:
      return g.Sum(x, g.Relu(g.Constant({shape[1], 1, 1})));
    case 4:
    case 5:
    case 6:
      return RandomLayer(g, x);
    case 7:
    case 8:
      return RandomFormula(g, {twin, x});
    default:
      return RandomRearrangement(g, x);
  }
}

}  // namespace

int64_t TestGraph::Between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % (high - low + 1));
}

HostTensor TestGraph::RandomTensor(const TensorInfo& info, double low, double high) {
  HostTensor tensor(info.dtype, info.shape);
  for (int64_t i = 0; i < tensor.elements(); ++i)
    tensor.Set(i, low + (high - low) * 0x1p-32 * static_cast<double>(random_()));
  return tensor;
}

ValueId TestGraph::Input(const TensorInfo& info, double low, double high) {
  const std::string name = StrCat("x", inputs.size());
  inputs[name] = RandomTensor(info, low, high);
  return Must(graph.AddInput(name, info));
}

ValueId TestGraph::Constant(const Dims& shape, double low, double high) {
  return graph.AddConstant("constant",
                           std::make_shared<HostTensor>(RandomTensor(F32(shape), low, high)));
}

ValueId TestGraph::Apply(const Operator& op, const ValueIds& inputs) {
  return Must(graph.Add(op.name(), op, inputs)).at("dst");
}

ValueId TestGraph::Convolved(ValueId src, int64_t channels, int64_t taps, int64_t stride) {
  const int64_t depth = ShapeOf(src)[1];
  const double bound = 2 / std::sqrt(depth * taps * taps);
  Conv2d op = {.layout = kNchw, .stride = {stride, stride}};
  op.pad.fill(taps / 2);
  return Apply(op,
               {{"src", src}, {"weights", Constant({channels, depth, taps, taps}, -bound, bound)}});
}

ValueId TestGraph::Normalized(ValueId src, Layout layout) {
  const Dims shape = {ShapeOf(src)[ChannelAxis(layout, graph.value(src).info.rank())]};
  return Apply(BatchNorm{.layout = layout}, {{"src", src},
                                             {"mean", Constant(shape)},
                                             {"variance", Constant(shape, 0.5, 2)},
                                             {"scale", Constant(shape)},
                                             {"bias", Constant(shape)}});
}

ValueId TestGraph::Number(double value, DataType type) {
  return graph.AddConstant("number",
                           std::make_shared<HostTensor>(type, Dims(), std::vector{value}));
}

ValueId TestGraph::Call(Binary::Function function, ValueId a, ValueId b) {
  return Apply(Binary{function}, {{"a", a}, {"b", b}});
}

ValueId TestGraph::Call(Binary::Function function, ValueId a, double b) {
  return Call(function, a, Number(b, graph.value(a).info.dtype));
}

ValueId TestGraph::Product(ValueId a, ValueId b) { return Apply(MatMul(), {{"a", a}, {"b", b}}); }

ValueId TestGraph::Relu(ValueId src) {
  return Apply(Unary{.function = Unary::Function::kRelu}, src);
}

ValueId TestGraph::Sum(ValueId a, ValueId b) { return Apply(Binary(), {{"a", a}, {"b", b}}); }

ValueId TestGraph::Converted(const Operator& op, const ValueIds& inputs, DataType type,
                             const Quantization& quantization) {
  TensorInfo dst(type, {});
  dst.quantization = quantization;
  return Must(graph.Add(op.name(), op, inputs, {{"dst", dst}})).at("dst");
}

ValueId TestGraph::Cast(ValueId src, DataType type) {
  return Converted(TypeCast(), {{"src", src}}, type);
}

void TestGraph::Output(ValueId value) {
  Must(graph.AddOutput(StrCat("y", graph.outputs().size()), value));
}

TestGraph RandomGraph(uint32_t seed, int steps) {
  TestGraph g(seed);
  std::vector<ValueId> values = {
      g.Input({g.Between(1, 2), g.Between(1, 4), g.Between(1, 5), g.Between(1, 5)})};
  for (int i = 0; i < steps; ++i) values.push_back(RandomStep(g, values));
  g.Output(values.back());
  g.Output(values[steps - 1]);
  g.Output(static_cast<ValueId>(g.Between(0, std::ssize(g.graph.values()) - 1)));
  return g;
}

TestGraph ResidualNetwork(int64_t image_size, int64_t width) {
  TestGraph g;
  ValueId x =
      g.Relu(g.Normalized(g.Convolved(g.Input({1, 3, image_size, image_size}), width, 7, 2)));
  x = g.Apply(Pool{.layout = kNchw, .kernel = {3, 3}, .stride = {2}, .pad = {1}}, x);
  int64_t channels = width;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const int64_t stride = block == 0 && channels > width ? 2 : 1;
      ValueId y = g.Relu(g.Normalized(g.Convolved(x, channels, 1)));
      y = g.Relu(g.Normalized(g.Convolved(y, channels, 3, stride)));
      y = g.Normalized(g.Convolved(y, 4 * channels, 1));
      if (block == 0) x = g.Normalized(g.Convolved(x, 4 * channels, 1, stride));
      x = g.Relu(g.Sum(x, y));
    }
    channels *= 2;
  }
  x = g.Apply(Reshape{{1, -1}},
              g.Apply(Pool{.function = Pool::Function::kAverage, .layout = kNchw}, x));
  x = g.Apply(MatMul(), {{"a", x}, {"b", g.Constant({g.ShapeOf(x)[1], 10})}});
  g.Output(g.Sum(x, g.Constant({10})));
  return g;
}

HostTensors Interpret(const Graph& graph, const HostTensors& inputs) {
  std::map<ValueId, HostTensor> known;
  for (const auto& [name, id] : graph.inputs()) known[id] = inputs.at(name);
  const auto data_of = [&](const ValueIds& ids) {
    HostTensors data;
    for (const auto& [name, id] : ids)
      data[name] = known.contains(id) ? known.at(id) : *graph.value(id).constant;
    return data;
  };
  for (const Node& node : graph.nodes()) {
    TensorInfos infos = graph.InfosOf(node.inputs);
    infos.merge(graph.InfosOf(node.outputs));
    const HostTensors data = data_of(node.inputs);
    const HostTensors results =
        node.op.As<Relabel>() != nullptr
            ? HostTensors{{"dst", data.at("src")}}
            : Must(reference::Run(Must(Problem::Create(node.op, infos)), data));
    for (const auto& [slot, id] : node.outputs) known[id] = results.at(slot);
  }
  return data_of(graph.outputs());
}

void ExpectClose(const HostTensors& actual, const HostTensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, wanted] : expected) {
    const HostTensor& got = actual.at(name);
    ASSERT_EQ(got.info(), wanted.info()) << name;
    double largest = 1;
    for (int64_t i = 0; i < wanted.elements(); ++i)
      largest = std::max(largest, std::abs(wanted.Get(i)));
    const double bound = IsFloat(wanted.dtype()) ? 2e-5 * largest : 0;
    for (int64_t i = 0; i < wanted.elements(); ++i)
      ASSERT_NEAR(got.Get(i), wanted.Get(i), bound) << name << "[" << i << "]";
  }
}

}  // namespace tessera::graph

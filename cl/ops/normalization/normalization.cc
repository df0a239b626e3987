#include "cl/ops/normalization/normalization.h"

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cl/kernels/activation.h"
#include "cl/kernels/elementary.h"
#include "cl/kernels/generators/elementwise.h"
#include "cl/kernels/generators/normalize.h"
#include "cl/kernels/generators/windowed.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;
using Inputs = std::vector<Tile>;
using enum DataType;
using enum Normalization::Kind;

Normalization OverAxes(const Problem& problem, Normalization::Kind kind, float parameter,
                       const Dims& axes) {
  Normalization n{.kind = kind, .parameter = parameter, .axes = axes};
  for (const auto& [slot, info] : problem.tensors()) {
    TensorView& view = n.tensors[slot] = {slot, info};
    while (view.info.rank() < problem.tensor("src").rank()) view = WithAxisInserted(view, 0);
  }
  return n;
}

template <typename Op>
Implementation Normalizing(Normalization::Kind kind) {
  return ImplementAsNormalization([=](const Problem& problem) {
    const Op& op = *problem.op().As<Op>();
    return OverAxes(problem, kind, op.epsilon, op.axes);
  });
}

Normalization DescribeInstanceNorm(const Problem& problem) {
  const InstanceNorm& op = *problem.op().As<InstanceNorm>();
  const int rank = problem.tensor("src").rank();
  const int axis = ChannelAxis(op.layout, rank);
  const int64_t channels = problem.tensor("src").dim(axis);
  const Dims parts = op.groups == 0 ? Dims{channels, 1} : Dims{op.groups, channels / op.groups};
  Normalization n{.parameter = op.epsilon};
  for (const auto& [slot, info] : problem.tensors()) {
    n.tensors[slot] = WithAxisSplit(
        info.rank() == 1 ? AlongAxis({slot, info}, axis, rank) : TensorView{slot, info}, axis,
        parts);
  }
  for (int i = 1; i <= rank; ++i) {
    if (i != axis) n.axes.push_back(i);
  }
  return n;
}

using Values = std::map<std::string, Tile>;

// An expression over those of the slots that are filled, where vectors run along one axis.
Elementwise OverChannels(const Problem& problem, std::vector<std::string> slots, int axis, int rank,
                         const std::function<Tile(KernelWriter&, const Values&)>& apply) {
  std::erase_if(slots, [&](const std::string& slot) { return problem.Find(slot) == nullptr; });
  Elementwise e{.apply = [=](KernelWriter& w, const Inputs& in) {
    Values values;
    for (size_t i = 0; i < slots.size(); ++i) values[slots[i]] = in[i];
    return apply(w, values);
  }};
  for (const std::string& slot : slots)
    e.inputs.push_back(slot == "src" ? SlotOf(problem, slot)
                                     : AlongAxis(SlotOf(problem, slot), axis, rank));
  return WithDequantization(e, problem.tensor("dst"));
}

Tile BatchNormFactor(KernelWriter& w, const Values& values, float epsilon) {
  const Tile factor = Rsqrt(values.at("variance") + w.Scalar("epsilon", kF32, double{epsilon}));
  return values.contains("scale") ? values.at("scale") * factor : factor;
}

Tile BatchNormalized(KernelWriter& w, const Values& values, const Tile& x, float epsilon) {
  const Tile factor = BatchNormFactor(w, values, epsilon);
  const Tile centred = x - values.at("mean");
  return w.Let("normalized", values.contains("bias")
                                 ? MultiplyAdd(centred, factor, values.at("bias"))
                                 : centred * factor);
}

template <typename Op>
Implementation PerChannel(Tile (*apply)(const Op&, KernelWriter&, const Values&)) {
  return ImplementAsElementwise([=](const Problem& problem) {
    const Op op = *problem.op().As<Op>();
    const int rank = problem.tensor("src").rank();
    return OverChannels(problem, problem.inputs(), ChannelAxis(op.layout, rank), rank,
                        std::bind_front(apply, op));
  });
}

void AddFolding(RecipeWriter& r, const Problem& problem, const ElementwiseSchedule& s) {
  const FoldBatchNorm& op = *problem.op().As<FoldBatchNorm>();
  const int rank = problem.tensor("src").rank();
  const auto weights = [&](KernelWriter& w, const Values& values) {
    return values.at("src") * BatchNormFactor(w, values, op.epsilon);
  };
  const auto bias = [&](KernelWriter& w, const Values& values) {
    return BatchNormalized(w, values, values.contains("layer_bias") ? values.at("layer_bias") : 0.0,
                           op.epsilon);
  };
  AddElementwise(
      r, "fold_weights",
      OverChannels(problem, {"src", "variance", "scale"}, AxisIndex(op.axis, rank), rank, weights),
      SlotOf(problem, "dst"), s);
  AddElementwise(
      r, "fold_bias",
      OverChannels(problem, {"layer_bias", "mean", "variance", "scale", "bias"}, 0, 1, bias),
      SlotOf(problem, "folded_bias"), s);
}

Windowed DescribeLocalResponse(const Problem& problem) {
  const LocalResponseNorm& op = *problem.op().As<LocalResponseNorm>();
  const TensorView dst = SlotOf(problem, "dst");
  std::vector<AxisWindow> windows(dst.info.rank());
  double alpha = op.alpha;
  for (const int64_t axis : op.WindowAxes(dst.info.rank())) {
    windows[axis] = {.taps = op.size, .before = (op.size - 1) / 2, .after = op.size / 2};
    alpha /= static_cast<double>(op.size);
  }
  return {.src = SlotOf(problem, "src"),
          .dst = dst.info,
          .windows = windows,
          .reducer = Reducer::For(Reduce::Function::kSumOfSquares, kF32, 0),
          .outputs = [=](GridKernel& w, const VectorAccess& src) -> Windowed::Store {
            return [=, &w, out = w.Output("dst", dst)](const Windowed::Result& result) {
              const Inputs in = {w.Real("alpha", alpha), w.Real("offset", op.offset),
                                 w.Real("power", -op.beta), src.Get(result.at)};
              out.Set(result.at, in[3] * Power(w, MultiplyAdd(result.state, in[0], in[1]), in[2]));
            };
          }};
}

}  // namespace

Implementation ImplementationOf(const Softmax& /*op*/) {
  return ImplementAsNormalization([](const Problem& problem) {
    const Softmax& op = *problem.op().As<Softmax>();
    return OverAxes(problem, op.log ? kLogSoftmax : kSoftmax, op.beta, {op.axis});
  });
}

Implementation ImplementationOf(const LayerNorm& /*op*/) {
  return Normalizing<LayerNorm>(kStandard);
}
Implementation ImplementationOf(const RmsNorm& /*op*/) { return Normalizing<RmsNorm>(kRms); }
Implementation ImplementationOf(const L2Norm& /*op*/) { return Normalizing<L2Norm>(kL2); }
Implementation ImplementationOf(const InstanceNorm& /*op*/) {
  return ImplementAsNormalization(DescribeInstanceNorm);
}

Implementation ImplementationOf(const BatchNorm& /*op*/) {
  return PerChannel<BatchNorm>([](const BatchNorm& op, KernelWriter& w, const Values& values) {
    return Activate(w, op.activation, BatchNormalized(w, values, values.at("src"), op.epsilon));
  });
}

Implementation ImplementationOf(const FoldBatchNorm& /*op*/) {
  return ImplementAsExpressions(AddFolding);
}

Implementation ImplementationOf(const ChannelNorm& /*op*/) {
  return PerChannel<ChannelNorm>(
      [](const ChannelNorm& /*op*/, KernelWriter&, const Values& values) {
        return (values.at("src") - values.at("mean")) / values.at("deviation");
      });
}

Implementation ImplementationOf(const LocalResponseNorm& /*op*/) {
  return ImplementAsWindowed(
      DescribeLocalResponse, [](RecipeWriter& r, const Problem& problem, const WindowSchedule& s) {
        AddWindowed(r, "local_response_norm", DescribeLocalResponse(problem), s);
      });
}

}  // namespace tessera

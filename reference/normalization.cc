#include "reference/normalization.h"

#include <cmath>
#include <functional>

#include "core/math.h"
#include "reference/coordinates.h"
#include "reference/moments.h"
#include "reference/summation.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// `formula` gets all of a set, and the indices of the results that are wanted from it.
Expected Normalized(
    const Request& request, const Sets& sets,
    const std::function<Approximate(const Approximate& set, const Indices& wanted)>& formula) {
  return Tracked(request, BySet(request, sets, request.output.shape,
                                [&](const Block& set, const Indices& wanted) {
                                  return formula(RealsAt(request, "src", set.Members()), wanted);
                                }));
}

Sets SetsOfSrc(const Request& request, const Dims& axes) {
  return Sets::Along(request.input("src").shape(), axes);
}

Approximate BroadcastOr(double absent, const Request& request, absl::string_view slot,
                        const Indices& wanted) {
  const HostTensor* parameter = request.Find(slot);
  if (parameter == nullptr) return absent;
  return RealsAt(request, slot, wanted.unaryExpr([&](int64_t index) {
    return BroadcastSource(index, request.output.shape, parameter->shape());
  }));
}

Indices Channels(const Request& request, Layout layout, const Indices& wanted) {
  return Coordinates(wanted, request.output.shape, ChannelAxis(layout, request.output.rank()));
}

Approximate BatchNormFactor(const Request& request, const Indices& channels, float epsilon) {
  return RealsOr(1, request, "scale", channels) *
         Rsqrt(RealsAt(request, "variance", channels) + epsilon);
}

Approximate BatchNormalized(const Request& request, const Approximate& x, const Indices& channels,
                            float epsilon) {
  return (x - RealsAt(request, "mean", channels)) * BatchNormFactor(request, channels, epsilon) +
         RealsOr(0, request, "bias", channels);
}

}  // namespace

Expected Evaluate(const Softmax& op, const Request& request) {
  return Normalized(
      request, SetsOfSrc(request, {op.axis}), [&](const Approximate& set, const Indices& wanted) {
        const Approximate greatest = Greatest(Exact(set.value));
        const Approximate all = op.beta * (set - greatest);
        const Approximate exponents = op.beta * (RealsAt(request, "src", wanted) - greatest);
        if (op.log) return exponents - Log1p(SharedSum(OtherPowers()(all)));
        return Exp(exponents) * (1 / SharedSum(Exp(all)));
      });
}

Expected Evaluate(const LayerNorm& op, const Request& request) {
  return Normalized(request, SetsOfSrc(request, op.axes),
                    [&](const Approximate& set, const Indices& wanted) {
                      const Moments moments(set, op.epsilon);
                      if (request.slot == "mean") return moments.mean();
                      if (request.slot == "inverse_deviation") return moments.inverse_deviation();
                      return moments.Standardized(RealsAt(request, "src", wanted)) *
                                 BroadcastOr(1, request, "scale", wanted) +
                             BroadcastOr(0, request, "bias", wanted);
                    });
}

Expected Evaluate(const RmsNorm& op, const Request& request) {
  return Normalized(
      request, SetsOfSrc(request, op.axes), [&](const Approximate& set, const Indices& wanted) {
        const double scale = ScaleForSquares(set.value.abs().maxCoeff(), op.epsilon);
        const Approximate x = Scaled(set, scale);
        const Approximate mean_square = SharedSum(x * x) / static_cast<double>(set.size());
        return Scaled(RealsAt(request, "src", wanted), scale) *
               Rsqrt(mean_square + op.epsilon * scale * scale) *
               BroadcastOr(1, request, "scale", wanted);
      });
}

Expected Evaluate(const L2Norm& op, const Request& request) {
  return Normalized(request, SetsOfSrc(request, op.axes),
                    [&](const Approximate& set, const Indices& wanted) {
                      if ((set.value == 0).all()) return RealsAt(request, "src", wanted);
                      const double scale = ScaleForSquares(set.value.abs().maxCoeff(), op.epsilon);
                      const Approximate x = Scaled(set, scale);
                      return Scaled(RealsAt(request, "src", wanted), scale) *
                             Rsqrt(Max(SharedSum(x * x), op.epsilon * scale * scale));
                    });
}

Expected Evaluate(const InstanceNorm& op, const Request& request) {
  Sets sets = {request.output.shape, request.output.shape};
  sets.extents[0] = 1;
  int64_t& in_group = sets.extents[ChannelAxis(op.layout, request.output.rank())];
  in_group = op.groups == 0 ? 1 : in_group / op.groups;
  return Normalized(request, sets, [&](const Approximate& set, const Indices& wanted) {
    const Indices channels = Channels(request, op.layout, wanted);
    return Moments(set, op.epsilon).Standardized(RealsAt(request, "src", wanted)) *
               RealsOr(1, request, "scale", channels) +
           RealsOr(0, request, "bias", channels);
  });
}

Expected Evaluate(const BatchNorm& op, const Request& request) {
  const Indices wanted = Wanted(request);
  const Approximate normalized = BatchNormalized(request, RealsAt(request, "src", wanted),
                                                 Channels(request, op.layout, wanted), op.epsilon);
  return Tracked(request, Activated(op.activation, normalized));
}

Expected Evaluate(const FoldBatchNorm& op, const Request& request) {
  const Indices wanted = Wanted(request);
  if (request.slot == "folded_bias")
    return Tracked(request, BatchNormalized(request, RealsOr(0, request, "layer_bias", wanted),
                                            wanted, op.epsilon));
  const Indices channels =
      Coordinates(wanted, request.output.shape, AxisIndex(op.axis, request.output.rank()));
  return Tracked(request,
                 RealsAt(request, "src", wanted) * BatchNormFactor(request, channels, op.epsilon));
}

Expected Evaluate(const ChannelNorm& op, const Request& request) {
  const Indices wanted = Wanted(request);
  const Indices channels = Channels(request, op.layout, wanted);
  return Tracked(request, (RealsAt(request, "src", wanted) - RealsAt(request, "mean", channels)) /
                              RealsAt(request, "deviation", channels));
}

Expected Evaluate(const LocalResponseNorm& op, const Request& request) {
  const Dims& shape = request.output.shape;
  const Dims axes = op.WindowAxes(request.output.rank());
  const Approximate energy = ByElement(request, [&](int64_t index) {
    Block window = {shape};
    for (const int64_t at : Unravel(index, shape)) window.sides.push_back({at});
    for (const int64_t axis : axes) {
      window.sides[axis] =
          Block::Side{window.sides[axis].first - (op.size - 1) / 2, op.size}.Within(0, shape[axis]);
    }
    const Approximate x = RealsAt(request, "src", window.Members());
    return Total(Together(x * x));
  });
  const double taps = std::pow(static_cast<double>(op.size), static_cast<double>(axes.size()));
  return Tracked(request, RealsAt(request, "src", Wanted(request)) /
                              Power(op.offset + op.alpha * (energy / taps), op.beta));
}

}  // namespace tessera::reference

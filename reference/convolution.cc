#include "reference/convolution.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "reference/contraction.h"
#include "reference/output_stage.h"

namespace tessera::reference {
namespace {

// Depth, height and width. A 2D problem has a depth of 1.
using Triple = std::array<int64_t, 3>;

Triple ToTriple(std::span<const int64_t> values, int64_t depth) {
  Triple triple = {depth};
  std::copy_backward(values.begin(), values.end(), triple.end());
  return triple;
}

// A dense tensor in either layout, as images of pixels with channels.
struct Images {
  Images(const Dims& shape, Layout layout)
      : channels_last(layout == Layout::kChannelsLast),
        size(ToTriple(std::span(shape).subspan(channels_last ? 1 : 2, shape.size() - 2), 1)),
        channels(channels_last ? shape.back() : shape[1]) {}

  int64_t pixels() const { return size[0] * size[1] * size[2]; }
  Triple PositionOf(int64_t pixel) const {
    return {pixel / size[2] / size[1], pixel / size[2] % size[1], pixel % size[2]};
  }

  // Some channels of one pixel, less the zero point.
  void Read(const HostTensor& data, int32_t zero_point, int64_t image, int64_t pixel,
            int64_t first_channel, std::span<double> values) const {
    const int64_t within =
        channels_last ? pixel * channels + first_channel : first_channel * pixels() + pixel;
    data.GetRun(image * pixels() * channels + within, channels_last ? 1 : pixels(), values);
    for (double& value : values) value -= zero_point;
  }

  // The row counts pixels through all images, and the column is the channel.
  RowAndColumn Locate(int64_t index) const {
    if (channels_last) return {index / channels, index % channels};
    const int64_t plane = index / pixels();
    return {plane / channels * pixels() + index % pixels(), plane % channels};
  }

  bool channels_last;
  Triple size;
  int64_t channels;
};

// Any of the convolutions. Each row of its contraction is what one group of one output pixel
// sees of src, and each column is one filter.
class Convolver {
 public:
  template <typename Op>
  Convolver(const Op& op, const Request& request, int64_t groups)
      : request_(request),
        src_(request.input("src")),
        weights_(request.input("weights")),
        src_info_(request.problem.tensor("src")),
        weights_info_(request.problem.tensor("weights")),
        in_(src_.shape(), op.layout),
        filter_(weights_.shape(), op.layout),
        out_(request.output.shape, op.layout),
        stride_(ToTriple(op.stride, 1)),
        pad_(ToTriple(std::span(op.pad).first(op.stride.size()), 0)),
        dilation_(ToTriple(op.dilation, 1)),
        groups_(std::max<int64_t>(groups, 1)),
        inputs_(in_.channels / groups_),
        transposed_(requires { op.output_padding; }),
        filters_innermost_(requires { op.depth_multiplier; } && op.layout == Layout::kChannelsLast),
        activation_(op.activation),
        requantization_(op.requantization) {}

  Expected Evaluate() const {
    std::vector<RowAndColumn> points;
    points.reserve(request_.indices.size());
    for (const int64_t index : request_.indices) {
      const auto [pixel, channel] = out_.Locate(index);
      points.push_back({pixel * groups_ + channel / (out_.channels / groups_), channel});
    }
    std::vector<Sum> sums =
        Contract({.k = filter_.pixels() * inputs_,
                  .row = [&](int64_t id, std::span<double> values) { ReadPatch(id, values); },
                  .column = [&](int64_t id, std::span<double> values) { ReadFilter(id, values); }},
                 points);

    const HostTensor* bias = request_.Find("bias");
    const HostTensor* residual = request_.Find("residual");
    Expected expected = {.elements = std::vector<Element>(sums.size()),
                         .terms = MostTaps() * inputs_,
                         .activation = activation_,
                         .exact = IsInteger(request_.output.dtype)};
    for (size_t i = 0; i < sums.size(); ++i) {
      const int64_t channel = points[i].column;
      if (bias != nullptr) sums[i].Add(bias->Get(channel));
      if (residual != nullptr) sums[i].Add(residual->Get(request_.indices[i]));
      if (expected.exact) {
        expected.elements[i].value =
            Requantize(requantization_, std::llround(sums[i].total), ScaleOfChannel(src_info_, 0),
                       ScaleOfChannel(weights_info_, channel), request_.output);
      } else {
        expected.elements[i] = sums[i].Activated(activation_);
      }
    }
    return expected;
  }

 private:
  // The most filter taps that contribute to one output. In a transposed convolution, the others
  // fall between input pixels.
  int64_t MostTaps() const {
    int64_t taps = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t period =
          transposed_ ? stride_[axis] / std::gcd(stride_[axis], dilation_[axis]) : 1;
      taps *= (filter_.size[axis] + period - 1) / period;
    }
    return taps;
  }

  // The pixel of src that a tap joins to an output, or -1 if there is none.
  int64_t InputPixel(const Triple& output, const Triple& tap) const {
    int64_t pixel = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t offset = tap[axis] * dilation_[axis] - pad_[axis];
      if (transposed_ && (output[axis] - offset) % stride_[axis] != 0) return -1;
      const int64_t at = transposed_ ? (output[axis] - offset) / stride_[axis]
                                     : output[axis] * stride_[axis] + offset;
      if (at < 0 || at >= in_.size[axis]) return -1;
      pixel = pixel * in_.size[axis] + at;
    }
    return pixel;
  }

  void ReadPatch(int64_t row, std::span<double> values) const {
    const int64_t image = row / groups_ / out_.pixels();
    const Triple output = out_.PositionOf(row / groups_ % out_.pixels());
    for (int64_t tap = 0; tap < filter_.pixels(); ++tap) {
      const std::span<double> part = values.subspan(tap * inputs_, inputs_);
      const int64_t pixel = InputPixel(output, filter_.PositionOf(tap));
      if (pixel < 0) {
        std::fill(part.begin(), part.end(), 0);
      } else {
        in_.Read(src_, src_info_.quantization.zero_point, image, pixel, row % groups_ * inputs_,
                 part);
      }
    }
  }

  void ReadFilter(int64_t channel, std::span<double> values) const {
    for (int64_t tap = 0; tap < filter_.pixels(); ++tap) {
      filter_.Read(weights_, weights_info_.quantization.zero_point,
                   filters_innermost_ ? 0 : channel, tap, filters_innermost_ ? channel : 0,
                   values.subspan(tap * inputs_, inputs_));
    }
  }

  const Request& request_;
  const HostTensor& src_;
  const HostTensor& weights_;
  const TensorInfo& src_info_;
  const TensorInfo& weights_info_;
  Images in_;
  Images filter_;
  Images out_;
  Triple stride_;
  Triple pad_;  // Before each axis.
  Triple dilation_;
  int64_t groups_;
  int64_t inputs_;  // Channels in each group.
  bool transposed_;
  bool filters_innermost_;  // The weights are one image, whose channels are the filters.
  Activation activation_;
  Requantization requantization_;
};

}  // namespace

Expected Evaluate(const Conv2d& op, const Request& request) {
  return Convolver(op, request, op.groups).Evaluate();
}

Expected Evaluate(const DepthwiseConv2d& op, const Request& request) {
  const Images in(request.input("src").shape(), op.layout);
  return Convolver(op, request, /*groups=*/in.channels).Evaluate();
}

Expected Evaluate(const TransposedConv2d& op, const Request& request) {
  return Convolver(op, request, op.groups).Evaluate();
}

Expected Evaluate(const Conv3d& op, const Request& request) {
  return Convolver(op, request, op.groups).Evaluate();
}

Expected Evaluate(const TransposedConv3d& op, const Request& request) {
  return Convolver(op, request, op.groups).Evaluate();
}

}  // namespace tessera::reference

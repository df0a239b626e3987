#include "reference/convolution.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "reference/contraction.h"

namespace tessera::reference {
namespace {

// A dense tensor of rank 4 in either layout, as images of pixels with channels.
struct Images {
  Images(const Dims& shape, Layout layout)
      : channels_last(layout == Layout::kChannelsLast),
        height(shape[channels_last ? 1 : 2]),
        width(shape[channels_last ? 2 : 3]),
        channels(shape[channels_last ? 3 : 1]) {}

  int64_t pixels() const { return height * width; }

  void ReadPixel(const HostTensor& data, int64_t image, int64_t pixel,
                 std::span<double> values) const {
    const int64_t first = image * pixels() * channels + pixel * (channels_last ? channels : 1);
    data.GetRun(first, channels_last ? 1 : pixels(), values);
  }

  // The row counts pixels through all images, and the column is the channel.
  RowAndColumn Locate(int64_t index) const {
    if (channels_last) return {index / channels, index % channels};
    const int64_t plane = index / pixels();
    return {plane / channels * pixels() + index % pixels(), plane % channels};
  }

  bool channels_last;
  int64_t height;
  int64_t width;
  int64_t channels;
};

// Each row is the patch of src under one output pixel, and each column is one filter.
Contraction PatchesAndFilters(const Conv2d& op, const Request& request) {
  const HostTensor& src = request.input("src");
  const HostTensor& weights = request.input("weights");
  const Images in(src.shape(), op.layout);
  const Images filter(weights.shape(), op.layout);
  const Images out(request.output.shape, op.layout);

  const auto patch = [=, &src](int64_t row, std::span<double> values) {
    const int64_t top = row / out.width % out.height * op.stride[0] - op.pad[0];
    const int64_t left = row % out.width * op.stride[1] - op.pad[1];
    for (int64_t tap = 0; tap < filter.pixels(); ++tap) {
      const int64_t y = top + tap / filter.width * op.dilation[0];
      const int64_t x = left + tap % filter.width * op.dilation[1];
      const std::span<double> pixel = values.subspan(tap * in.channels, in.channels);
      if (y >= 0 && y < in.height && x >= 0 && x < in.width) {
        in.ReadPixel(src, row / out.pixels(), y * in.width + x, pixel);
      } else {
        std::fill(pixel.begin(), pixel.end(), 0);
      }
    }
  };
  const auto taps = [=, &weights](int64_t column, std::span<double> values) {
    for (int64_t tap = 0; tap < filter.pixels(); ++tap) {
      filter.ReadPixel(weights, column, tap, values.subspan(tap * in.channels, in.channels));
    }
  };
  return {.k = filter.pixels() * in.channels, .row = patch, .column = taps};
}

}  // namespace

Expected Evaluate(const Conv2d& op, const Request& request) {
  const Images out(request.output.shape, op.layout);
  std::vector<RowAndColumn> points;
  points.reserve(request.indices.size());
  for (const int64_t index : request.indices) points.push_back(out.Locate(index));

  const Contraction contraction = PatchesAndFilters(op, request);
  std::vector<Sum> sums = Contract(contraction, points);
  const HostTensor* bias = request.Find("bias");
  Expected expected = {.terms = contraction.k, .activation = op.activation};
  for (size_t i = 0; i < sums.size(); ++i) {
    if (bias != nullptr) sums[i].Add(bias->Get(points[i].column));
    expected.elements.push_back(sums[i].Activated(op.activation));
  }
  return expected;
}

}  // namespace tessera::reference

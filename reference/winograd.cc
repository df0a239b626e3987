#include "reference/winograd.h"

#include <Eigen/Core>
#include <Eigen/LU>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>

#include "reference/contraction.h"

namespace tessera::reference {
namespace {

using Matrix = Eigen::MatrixXd;
using Pair = std::array<int64_t, 2>;

// Where a form of n points evaluates its polynomials.
double Point(int64_t n, int64_t p) {
  constexpr double kOfSix[] = {0, 5.0 / 8, -5.0 / 8, 3.0 / 2, -3.0 / 2};
  constexpr double kOfOthers[] = {0, 1, -1, 2, -2, 1.0 / 2, -1.0 / 2};
  return n == 6 ? kOfSix[p] : kOfOthers[p];
}

// From a polynomial's coefficients to its values at n points. The last is infinity, where the value
// is the leading coefficient.
Matrix Evaluation(int64_t n, int64_t coefficients) {
  Matrix values = Matrix::Zero(n, coefficients);
  for (int64_t p = 0; p + 1 < n; ++p) {
    for (int64_t i = 0; i < coefficients; ++i) values(p, i) = std::pow(Point(n, p), i);
  }
  values(n - 1, coefficients - 1) = 1;
  return values;
}

// Correlation is the transpose of multiplying polynomials, which is evaluating both, multiplying,
// and interpolating. G takes over the factor that leaves each row of Bt ending in 1.
struct Form {
  Form(int64_t tile, int64_t kernel) {
    const int64_t n = tile + kernel - 1;
    at = Evaluation(n, tile).transpose();
    g = Evaluation(n, kernel);
    bt = Evaluation(n, n).inverse().transpose();
    for (int64_t p = 0; p + 1 < n; ++p) {
      const double leading = bt(p, n - 2);
      g.row(p) *= leading;
      bt.row(p) /= leading;
    }
    // Bt holds sums of products of the points, so this removes only the inversion's noise.
    bt = (bt * 1024).array().round() / 1024;
  }

  Matrix at;
  Matrix g;
  Matrix bt;
};

// One element of down * patch * transpose(across).
Sum Transform(const Matrix& down, const Matrix& across, int64_t row, int64_t column,
              const std::function<double(int64_t, int64_t)>& patch) {
  Sum sum;
  for (int64_t y = 0; y < down.cols(); ++y) {
    for (int64_t x = 0; x < across.cols(); ++x) {
      sum.Add(down(row, y) * across(column, x) * patch(y, x));
    }
  }
  return sum;
}

// A dense tensor's sizes and strides, in the order image, row, column, channel.
TensorInfo ChannelsLast(const Dims& shape, Layout layout) {
  const TensorInfo dense(DataType::kF32, shape);
  return layout == Layout::kChannelsLast ? dense : *dense.Permute({0, 2, 3, 1});
}

// Each tile's patch starts `step` after its neighbour's.
Expected TransformPatches(const Matrix& down, const Matrix& across, Layout layout, const Pair& step,
                          const Pair& pad, const Pair& tiles, const Request& request) {
  const HostTensor& src = request.input("src");
  const TensorInfo in = ChannelsLast(src.shape(), layout);
  // A term passes through one sum along each axis.
  Expected expected = {.terms = down.cols() + across.cols()};
  for (const int64_t index : request.indices) {
    const int64_t channel = index % in.dim(3);
    const int64_t tile = index / in.dim(3) % request.output.dim(1);
    const int64_t point = index / in.dim(3) / request.output.dim(1);
    const int64_t first = tile / (tiles[0] * tiles[1]) * in.stride(0) + channel * in.stride(3);
    const auto patch = [&](int64_t y, int64_t x) {
      y += tile / tiles[1] % tiles[0] * step[0] - pad[0];
      x += tile % tiles[1] * step[1] - pad[1];
      const bool inside = y >= 0 && y < in.dim(1) && x >= 0 && x < in.dim(2);
      return inside ? src.Get(first + y * in.stride(1) + x * in.stride(2)) : 0;
    };
    expected.elements.push_back(
        Transform(down, across, point / across.rows(), point % across.rows(), patch).Activated({}));
  }
  return expected;
}

}  // namespace

Expected Evaluate(const WinogradInput& op, const Request& request) {
  const TensorInfo in = ChannelsLast(request.input("src").shape(), op.layout);
  Pair tiles;
  for (int i = 0; i < 2; ++i) {
    tiles[i] = (op.pad[i] + in.dim(1 + i) + op.pad[i + 2] - op.kernel[i]) / op.tile[i] + 1;
  }
  return TransformPatches(Form(op.tile[0], op.kernel[0]).bt, Form(op.tile[1], op.kernel[1]).bt,
                          op.layout, op.tile, {op.pad[0], op.pad[1]}, tiles, request);
}

Expected Evaluate(const WinogradFilter& op, const Request& request) {
  const TensorInfo in = ChannelsLast(request.input("src").shape(), op.layout);
  return TransformPatches(Form(op.tile[0], in.dim(1)).g, Form(op.tile[1], in.dim(2)).g, op.layout,
                          {0, 0}, {0, 0}, {1, 1}, request);
}

Expected Evaluate(const WinogradOutput& op, const Request& request) {
  const HostTensor& src = request.input("src");
  const HostTensor* bias = request.Find("bias");
  const TensorInfo out = ChannelsLast(request.output.shape, op.layout);
  const Matrix down = Form(op.tile[0], op.kernel[0]).at;
  const Matrix across = Form(op.tile[1], op.kernel[1]).at;
  const Pair tiles = {(op.size[0] - 1) / op.tile[0] + 1, (op.size[1] - 1) / op.tile[1] + 1};
  Expected expected = {.terms = down.cols() + across.cols(), .activation = op.activation};
  for (const int64_t index : request.indices) {
    const auto at = [&](int axis) { return index / out.stride(axis) % out.dim(axis); };
    const int64_t tile = (at(0) * tiles[0] + at(1) / op.tile[0]) * tiles[1] + at(2) / op.tile[1];
    const int64_t first = tile * out.dim(3) + at(3);
    const auto products = [&](int64_t y, int64_t x) {
      return src.Get(first + (y * across.cols() + x) * src.info().stride(0));
    };
    Sum sum = Transform(down, across, at(1) % op.tile[0], at(2) % op.tile[1], products);
    if (bias != nullptr) sum.Add(bias->Get(at(3)));
    expected.elements.push_back(sum.Activated(op.activation));
  }
  return expected;
}

}  // namespace tessera::reference

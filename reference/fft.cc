#include "reference/fft.h"

#include <complex>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <span>
#include <vector>

#include "reference/contraction.h"

namespace tessera::reference {
namespace {

using Complex = std::complex<double>;

// One transformed axis of a dense complex tensor. The default is an axis that is not there.
struct Axis {
  Axis() = default;
  Axis(const TensorInfo& dense, int64_t given, bool inverse) {
    const auto axis = static_cast<int>(given < 0 ? given - 1 : given);
    length = dense.dim(axis);
    stride = dense.stride(axis) * 2 / dense.dim(-1);
    const auto n = static_cast<double>(length);
    roots.resize(length);
    for (int64_t i = 0; i < length; ++i) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(i) / n;
      roots[i] = inverse ? std::polar(1 / n, angle) : std::polar(1.0, -angle);
    }
  }

  int64_t CoordinateOf(int64_t index) const { return index / stride % length; }
  // The part of a row-major index that lies along this axis.
  int64_t PartOf(int64_t index) const { return CoordinateOf(index) * stride; }

  int64_t length = 1;
  int64_t stride = 1;
  std::vector<Complex> roots = {1};
};

// The definition itself. A row is a signal, named by the index of its first element. A column holds
// the factors of one part of one frequency, named by its distance from there. Both count as if the
// tensors were complex.
Expected Transform(const Axis& outer, const Axis& inner, const Request& request) {
  const HostTensor& src = request.input("src");
  const bool real_input = src.shape().back() == 1;
  const auto signal = [&](int64_t first, std::span<double> values) {
    size_t next = 0;
    for (int64_t y = 0; y < outer.length; ++y) {
      for (int64_t x = 0; x < inner.length; ++x) {
        const int64_t index = first + y * outer.stride + x * inner.stride;
        values[next++] = src.Get(real_input ? index / 2 : index);
        values[next++] = real_input ? 0 : src.Get(index + 1);
      }
    }
  };
  const auto factors = [&](int64_t distance, std::span<double> values) {
    const bool imaginary = distance % 2 == 1;
    const int64_t v = outer.CoordinateOf(distance);
    const int64_t u = inner.CoordinateOf(distance);
    size_t next = 0;
    for (int64_t y = 0; y < outer.length; ++y) {
      const Complex down = outer.roots[y * v % outer.length];
      for (int64_t x = 0, turn = 0; x < inner.length; ++x) {
        const Complex root = down * inner.roots[turn];  // turn is x * u, modulo the length.
        turn += turn + u < inner.length ? u : u - inner.length;
        values[next++] = imaginary ? root.imag() : root.real();
        values[next++] = imaginary ? root.real() : -root.imag();
      }
    }
  };
  std::vector<RowAndColumn> points;
  for (const int64_t element : request.indices) {
    const int64_t index = request.output.dim(-1) == 1 ? 2 * element : element;
    const int64_t distance = outer.PartOf(index) + inner.PartOf(index) + index % 2;
    points.push_back({index - distance, distance});
  }
  Expected expected = {.terms = 2 * outer.length * inner.length};
  for (const Sum& sum : Contract({expected.terms, signal, factors}, points)) {
    expected.elements.push_back(sum.Activated({}));
  }
  return expected;
}

}  // namespace

Expected Evaluate(const Fft1d& op, const Request& request) {
  return Transform({}, {request.input("src").info(), op.axis, op.inverse}, request);
}

Expected Evaluate(const Fft2d& op, const Request& request) {
  const TensorInfo& dense = request.input("src").info();
  return Transform({dense, op.axes[0], op.inverse}, {dense, op.axes[1], op.inverse}, request);
}

}  // namespace tessera::reference

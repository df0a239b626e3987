#include "reference/matrix.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "reference/contraction.h"
#include "reference/coordinates.h"
#include "reference/functions.h"
#include "reference/output_stage.h"

namespace tessera::reference {
namespace {

// A dense input seen as [batch..., lines, k], or as [batch..., k, lines] with `k_first`.
struct Operand {
  // `line_axes` of the slot's axes count the lines: none for a vector, two for a 3D view.
  Operand(const Request& request, absl::string_view slot, int line_axes, bool k_first)
      : data(request.input(slot)),
        info(request.problem.tensor(slot)),
        batch(info.shape.begin(), info.shape.end() - line_axes - 1),
        k(info.dim(k_first ? -line_axes - 1 : -1)),
        k_first(k_first) {
    for (int i = 1; i <= line_axes; ++i) lines *= info.dim(k_first ? -i : -i - 1);
  }

  // Lines are numbered through all batches.
  void Load(int64_t id, std::span<double> values) const {
    if (k_first) {
      data.GetRun(id / lines * lines * k + id % lines, lines, values);
    } else {
      data.GetRun(id * k, 1, values);
    }
    Eigen::ArrayXd::Map(values.data(), k) -= info.quantization.zero_point;
    if (reordered_rows > 0) {
      const int64_t columns = k / reordered_rows;
      // Eigen's own order is column-major.
      const Eigen::ArrayXXd stored = Eigen::ArrayXXd::Map(values.data(), columns, reordered_rows);
      Eigen::ArrayXXd::Map(values.data(), reordered_rows, columns) = stored.transpose();
    }
  }

  const HostTensor& data;
  const TensorInfo& info;
  Dims batch;
  int64_t lines = 1;
  int64_t k;
  bool k_first;
  // If positive, each line is a row-major matrix with this many rows, to be read transposed.
  int64_t reordered_rows = 0;
};

// What happens to each sum, for every operator of the family.
struct Epilogue {
  double alpha = 1;
  double beta = 0;
  Activation activation;
  Requantization requantization;
};

// However dst's last axes are split, it is [batch..., m, n] in row-major order.
std::vector<Sum> SumProducts(const Operand& a, const Operand& b, const Request& request) {
  Dims batch = request.output.shape;
  batch.resize(std::max(a.batch.size(), b.batch.size()));
  std::vector<RowAndColumn> points;
  points.reserve(request.indices.size());
  for (const int64_t index : request.indices) {
    const int64_t matrix = index / (a.lines * b.lines);
    points.push_back({BroadcastSource(matrix, batch, a.batch) * a.lines + index / b.lines % a.lines,
                      BroadcastSource(matrix, batch, b.batch) * b.lines + index % b.lines});
  }
  return Contract({.k = a.k,
                   .row = [&](int64_t id, std::span<double> values) { a.Load(id, values); },
                   .column = [&](int64_t id, std::span<double> values) { b.Load(id, values); }},
                  points);
}

Expected Multiply(const Operand& a, const Operand& b, const Epilogue& epilogue,
                  const Request& request) {
  std::vector<Sum> sums = SumProducts(a, b, request);
  const TensorInfo& dst = request.output;
  const HostTensor* c = epilogue.beta == 0 ? nullptr : request.Find("c");
  const HostTensor* bias = request.Find("bias");
  Expected expected = {.elements = std::vector<Element>(sums.size()),
                       .terms = a.k,
                       .activation = epilogue.activation,
                       .exact = IsInteger(dst.dtype)};
  for (size_t i = 0; i < sums.size(); ++i) {
    const int64_t index = request.indices[i];
    const int64_t column = index % b.lines;
    Sum& sum = sums[i];
    sum.Scale(epilogue.alpha);
    if (c != nullptr)
      sum.Add(epilogue.beta * c->Get(BroadcastSource(index, dst.shape, c->shape())));
    if (bias != nullptr) sum.Add(bias->Get(column));
    if (expected.exact) {
      expected.elements[i].value =
          Requantize(epilogue.requantization, std::llround(sum.total), ScaleOfChannel(a.info, 0),
                     ScaleOfChannel(b.info, column), dst);
    } else {
      expected.elements[i] = sum.Activated(epilogue.activation);
    }
  }
  return expected;
}

// Of an integer. A double could not hold them all.
uint64_t StoredBits(const HostTensor& tensor, int64_t index) {
  const int size = SizeOf(tensor.dtype());
  uint64_t bits = 0;
  std::memcpy(&bits, &tensor.bytes()[index * size], size);
  return bits;
}

}  // namespace

Expected Evaluate(const Gemm& op, const Request& request) {
  return Multiply({request, "a", op.a_as_3d ? 2 : 1, op.transpose_a},
                  {request, "b", 1, !op.transpose_b},
                  {.alpha = op.alpha, .beta = op.beta, .activation = op.activation}, request);
}

Expected Evaluate(const QuantizedGemm& op, const Request& request) {
  return Multiply({request, "a", op.a_as_3d ? 2 : 1, op.transpose_a},
                  {request, "b", 1, !op.transpose_b}, {.requantization = op.requantization},
                  request);
}

// Modulo 2^64, whose low bits are those of any narrower result.
Expected Evaluate(const IntegerGemm& op, const Request& request) {
  const Operand a(request, "a", 1, op.transpose_a);
  const Operand b(request, "b", 1, !op.transpose_b);
  const Dims& shape = request.output.shape;
  const Dims batch(shape.begin(), shape.end() - 2);
  const HostTensor* c = request.Find("c");
  Expected expected = {.exact = true};
  for (const int64_t index : request.indices) {
    const int64_t matrix = index / (a.lines * b.lines);
    const auto reader = [&](const Operand& x, int64_t line) {
      const int64_t first = BroadcastSource(matrix, batch, x.batch) * x.lines * x.k;
      return [&x, first, line](int64_t d) {
        return StoredBits(x.data, first + (x.k_first ? d * x.lines + line : line * x.k + d));
      };
    };
    const auto row = reader(a, index / b.lines % a.lines);
    const auto column = reader(b, index % b.lines);
    uint64_t sum = 0;
    for (int64_t d = 0; d < a.k; ++d) sum += row(d) * column(d);
    sum *= static_cast<uint64_t>(op.alpha);
    if (c != nullptr) {
      sum += static_cast<uint64_t>(op.beta) *
             StoredBits(*c, BroadcastSource(index, shape, c->shape()));
    }
    const double value = request.output.dtype == DataType::kU64
                             ? static_cast<double>(sum)
                             : Wrapped(static_cast<int64_t>(sum), request.output.dtype);
    expected.elements.push_back({.value = value, .real = value});
  }
  return expected;
}

Expected Evaluate(const MatMul& op, const Request& request) {
  const auto line_axes = [&](absl::string_view slot) {
    return request.problem.tensor(slot).rank() > 1 ? 1 : 0;
  };
  return Multiply({request, "a", line_axes("a"), op.transpose_a},
                  {request, "b", line_axes("b"), !op.transpose_b},
                  {.activation = op.activation, .requantization = op.requantization}, request);
}

Expected Evaluate(const FullyConnected& op, const Request& request) {
  const Operand weights(request, "weights", 1, op.transpose_weights);
  Operand src(request, "src", 1, false);
  src.batch = {};
  src.lines = src.info.dim(0);
  src.k = weights.k;

  using Trained = FullyConnected::WeightsLayout;
  if (src.k > 0 && op.layout == Layout::kChannelsLast &&
      op.trained_layout == Trained::kChannelsFirst) {
    src.reordered_rows = src.k / src.info.dim(-1);
  } else if (op.layout == Layout::kChannelsFirst && op.trained_layout == Trained::kChannelsLast) {
    src.reordered_rows = src.info.dim(1);
  }
  return Multiply(src, weights, {.activation = op.activation, .requantization = op.requantization},
                  request);
}

}  // namespace tessera::reference

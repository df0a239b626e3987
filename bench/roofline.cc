#include "bench/roofline.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "bench/operation_count.h"
#include "core/ops/convolution.h"
#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/status.h"

namespace tessera {
namespace {

// A smaller copy costs only its launch, and a larger one runs at the same rate.
constexpr int64_t kLeastProbeBytes = int64_t{1} << 12;
constexpr int64_t kMostProbeBytes = int64_t{1} << 29;

// Products double in size until one takes this long.
constexpr double kLongProductUs = 5000;
constexpr int64_t kLeastSide = 256;
constexpr int64_t kMostSide = 4096;

absl::StatusOr<Problem> SquareProduct(DataType type, int64_t side) {
  const TensorInfo a(type, {side, side});
  TensorInfo b = a;
  b.constant = true;
  return Problem::Create(IsFloat(type) ? Operator(Gemm{.transpose_b = true})
                                       : Operator(QuantizedGemm{.transpose_b = true}),
                         {{"a", a}, {"b", b}});
}

}  // namespace

absl::StatusOr<double> Roofline::Microseconds(const Problem& problem) {
  TESSERA_ASSIGN_OR_RETURN(const double copy_us, CopyUs(ByteCount(problem)));
  const double operations = OperationCount(problem);
  if (operations == 0) return copy_us;
  DataType type = problem.tensor(problem.inputs().front()).dtype;
  if (!IsFloat(type)) type = SizeOf(type) == 1 ? DataType::kS8 : DataType::kF32;
  // It has no matrix product for tensor cores to do.
  if (problem.op().As<DepthwiseConv2d>() != nullptr) type = DataType::kF32;
  TESSERA_ASSIGN_OR_RETURN(const double rate, OperationsPerUs(type));
  return std::max(copy_us, operations / rate);
}

absl::StatusOr<double> Roofline::CopyUs(double bytes) {
  if (bytes <= kLeastProbeBytes) return ProbeUs(kLeastProbeBytes);
  if (bytes >= kMostProbeBytes) {
    TESSERA_ASSIGN_OR_RETURN(const double us, ProbeUs(kMostProbeBytes));
    return us * bytes / kMostProbeBytes;
  }
  const auto below = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  TESSERA_ASSIGN_OR_RETURN(const double low, ProbeUs(below));
  TESSERA_ASSIGN_OR_RETURN(const double high, ProbeUs(2 * below));
  return std::lerp(low, high, bytes / static_cast<double>(below) - 1);
}

absl::StatusOr<double> Roofline::ProbeUs(int64_t bytes) {
  if (const auto found = copy_us_.find(bytes); found != copy_us_.end()) return found->second;
  const TensorInfo src(DataType::kF32, {bytes / 2 / SizeOf(DataType::kF32)});
  TESSERA_ASSIGN_OR_RETURN(const Problem copy, Problem::Create(Unary(), {{"src", src}}));
  TESSERA_ASSIGN_OR_RETURN(const double us, time_(copy));
  return copy_us_[bytes] = us;
}

absl::StatusOr<double> Roofline::OperationsPerUs(DataType type) {
  if (const auto found = rates_.find(type); found != rates_.end()) return found->second;
  double best = 0;
  double us = 0;
  for (int64_t side = kLeastSide; side <= kMostSide && us < kLongProductUs; side *= 2) {
    TESSERA_ASSIGN_OR_RETURN(const Problem product, SquareProduct(type, side));
    TESSERA_ASSIGN_OR_RETURN(us, time_(product));
    best = std::max(best, OperationCount(product) / us);
  }
  return rates_[type] = best;
}

}  // namespace tessera

#include "graph/passes/magnitudes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <mutex>
#include <span>

#include "core/status.h"
#include "graph/ir/parallel_fill.h"

namespace tessera::graph {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr Magnitudes kOfNothing = {kInfinite, 0, 0};

struct Scan {
  void Include(const Magnitudes& other) {
    all = {std::min(all.least, other.least), std::max(all.greatest, other.greatest),
           std::max(all.greatest_finite, other.greatest_finite)};
  }

  Magnitudes all = kOfNothing;
  bool has_nan = false;
};

Scan ScanRun(const HostTensor& data, int64_t first, int64_t count) {
  Scan scan;
  std::array<double, 512> buffer;
  for (int64_t done = 0; done < count; done += std::ssize(buffer)) {
    const std::span run(buffer.data(), std::min(count - done, std::ssize(buffer)));
    data.GetRun(first + done, 1, run);
    for (const double x : run) {
      // Few elements set a record, so one branch that is seldom taken does for most.
      const double size = std::abs(x);
      if (size >= scan.all.least && size <= scan.all.greatest_finite) continue;
      scan.Include({size, size, size < kInfinite ? size : 0});
      scan.has_nan |= std::isnan(size);
    }
  }
  return scan;
}

}  // namespace

absl::StatusOr<Magnitudes> MagnitudesOf(const SharedTensor& constant, ConstantCache& cache) {
  if (!constant->has_loader() && constant->elements() <= 64)
    return ScanRun(*constant, 0, constant->elements()).all;
  const auto find = [&]() -> absl::StatusOr<ConstantCache::Finding> {
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, HostTensor::Load(constant));
    Scan scan;
    std::mutex mutex;
    ForEachShare(data->elements(), data->elements(), [&](int64_t begin, int64_t end) {
      const Magnitudes share = ScanRun(*data, begin, end - begin).all;
      const std::lock_guard lock(mutex);
      scan.Include(share);
    });
    const std::array numbers = {scan.all.least, scan.all.greatest, scan.all.greatest_finite};
    return ConstantCache::Finding{std::make_shared<HostTensor>(DataType::kF64, Dims{3}, numbers)};
  };
  TESSERA_ASSIGN_OR_RETURN(const auto found, cache.Remember("magnitudes", {&constant, 1}, find));
  return Magnitudes{found[0]->Get(0), found[0]->Get(1), found[0]->Get(2)};
}

std::vector<double> GreatestMagnitudes(const HostTensor& data, int axis) {
  const int64_t channels = data.info().dim(axis);
  const int64_t inner = data.info().stride(axis);
  std::vector<double> greatest(channels);
  ForEachShare(channels, data.elements(), [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel) {
      for (int64_t first = channel * inner; first < data.elements(); first += channels * inner) {
        const Scan scan = ScanRun(data, first, inner);
        greatest[channel] =
            scan.has_nan ? std::nan("") : std::max(greatest[channel], scan.all.greatest);
      }
    }
  });
  return greatest;
}

}  // namespace tessera::graph

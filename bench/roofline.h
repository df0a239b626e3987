// A device's measured roofline: the time that a problem would take if only the memory's bandwidth
// or the arithmetic units limited it.
//
// The memory's roof is a plain copy of as many bytes, which also accounts for the cost of a launch
// and for the caches. The arithmetic's roof is the best rate of a large square product in the
// problem's type. Each is measured when it is first needed.

#ifndef TESSERA_BENCH_ROOFLINE_H_
#define TESSERA_BENCH_ROOFLINE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "absl/status/statusor.h"
#include "core/data_type.h"
#include "core/ops/problem.h"

namespace tessera {

class Roofline {
 public:
  // Gives a problem's microseconds on the device.
  using Timer = std::function<absl::StatusOr<double>(const Problem&)>;

  explicit Roofline(Timer time) : time_(std::move(time)) {}

  absl::StatusOr<double> Microseconds(const Problem& problem);

 private:
  absl::StatusOr<double> CopyUs(double bytes);
  absl::StatusOr<double> ProbeUs(int64_t bytes);
  absl::StatusOr<double> OperationsPerUs(DataType type);

  Timer time_;
  std::map<int64_t, double> copy_us_;  // By the bytes read and written.
  std::map<DataType, double> rates_;
};

}  // namespace tessera

#endif  // TESSERA_BENCH_ROOFLINE_H_

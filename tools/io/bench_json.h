// A benchmark's results, and the JSON file that scripts read them from.

#ifndef TESSERA_TOOLS_IO_BENCH_JSON_H_
#define TESSERA_TOOLS_IO_BENCH_JSON_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "cl/plan/plan.h"
#include "cl/plan/timer.h"

namespace tessera {

struct Measurement {
  // 0 for a problem that launches nothing.
  double tera_ops_per_s() const;
  double gigabytes_per_s() const;

  std::string name;
  Plan plan;
  Timing timing;
  bool heuristic = false;  // Whether the heuristic chooses this variant.
  bool verified = false;
  std::optional<double> roofline_us;
  std::optional<double> unfused_us;
};

absl::Status WriteBenchJson(std::span<const Measurement> measurements, const std::string& path);

// Of a whole model. Times are on the host's clock.
struct ModelMeasurement {
  std::string name;
  std::string dtype;
  bool optimized = true;
  bool verified = false;
  bool wrong = false;  // Neither holds if some of the check was left out.
  std::map<std::string, Dims> inputs;
  double median_us = 0;
  double min_us = 0;
  double spread_us = 0;
  int64_t samples = 0;
  int64_t kernel_count = 0;
  int64_t activation_bytes = 0;
  int64_t live_bytes = 0;
};

absl::Status WriteBenchJson(std::span<const ModelMeasurement> measurements,
                            const DeviceInfo& device, const std::string& path);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_BENCH_JSON_H_

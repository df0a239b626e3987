// A benchmark's results, and the JSON file that scripts read them from.

#ifndef TESSERA_TOOLS_BENCH_JSON_H_
#define TESSERA_TOOLS_BENCH_JSON_H_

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
};

absl::Status WriteBenchJson(std::span<const Measurement> measurements, const std::string& path);

}  // namespace tessera

#endif  // TESSERA_TOOLS_BENCH_JSON_H_

// The device times of a model's steps and of their kernels.

#ifndef TESSERA_TOOLS_IO_PROFILE_H_
#define TESSERA_TOOLS_IO_PROFILE_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/plan/timer.h"
#include "graph/compile/executable.h"
#include "tools/io/console.h"

namespace tessera {

struct StepProfile {
  double kernel_us() const;

  std::string name;
  std::string case_line;
  std::vector<Timing::KernelTime> kernels;  // Each time is that of all the runs.
  int64_t runs = 1;
};

// Gathers the steps of the segments that a model runs.
class Profiler {
 public:
  // Repeats each step on its own, in order, unless it has timed these steps before. Afterwards the
  // executable's outputs mean nothing, since a step may work in place.
  absl::Status Add(const graph::Executable& executable, ProgressLine& progress_line);
  std::vector<StepProfile> Steps() const;

 private:
  struct Timed {
    std::vector<StepProfile> steps;
    int64_t runs = 0;
  };

  std::vector<Timed> segments_;
  std::map<std::string, size_t> places_;  // By the steps' names and case lines.
};

void PrintProfile(const std::vector<StepProfile>& steps);

// In Chrome's trace event format, with the kernels laid end to end.
std::string FormatTrace(const std::vector<StepProfile>& steps);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_PROFILE_H_

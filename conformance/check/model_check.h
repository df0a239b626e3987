// Checks a whole model on a device against the reference, on the caller's data.
// docs/reference/conformance.md gives the method.

#ifndef TESSERA_CONFORMANCE_CHECK_MODEL_CHECK_H_
#define TESSERA_CONFORMANCE_CHECK_MODEL_CHECK_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/check/check.h"
#include "conformance/check/result.h"
#include "core/host_tensor.h"
#include "graph/compile/executable.h"
#include "graph/flow/program.h"
#include "graph/model/model.h"

namespace tessera::conformance {

struct ModelCheckOptions {
  uint64_t seed = kDefaultSeed;  // Chooses the samples of large outputs.
  bool strict = true;  // A step fails if it stands in for a kernel that the driver cannot build.
  std::function<void(const Result&)> progress;  // Called after each step.
  // Called before each run of a segment.
  std::function<void(const graph::Executable&)> before_segment;
};

// Runs the steps in turn, from the inputs that are on the device. Each is compared with the
// reference on the data that it really read, so no error carries over to a later step.
std::vector<Result> CheckSteps(std::span<const graph::Executable::Step> steps,
                               const ModelCheckOptions& options = {});

// Compares each of `outputs` with the reference's result for the whole of `program`, in its own
// types. `f16` says that the outputs were computed with CompileOptions::f16. `run_counters` holds
// the value of each graph::kRunCounterInput that their run read, in order.
absl::StatusOr<std::vector<Result>> CheckOutputs(const graph::Program& program,
                                                 const HostTensors& inputs,
                                                 const HostTensors& outputs, bool f16 = false,
                                                 std::span<const HostTensor> run_counters = {});

// The steps of each segment that runs, in every iteration of a loop, and then the outputs of an
// ordinary run against the unoptimised program. A step has one result, however often it runs.
absl::StatusOr<std::vector<Result>> CheckModel(graph::Model& model, const HostTensors& inputs,
                                               const ModelCheckOptions& options = {});

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_MODEL_CHECK_H_

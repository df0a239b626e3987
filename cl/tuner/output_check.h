// Checks that plans of one problem compute what a trusted plan does.
//
// The inputs make every sum exact, so the order of summation cannot excuse a difference. Integers
// must be equal. Floats may differ only by the rounding of the epilogue and of a declared
// transform, and NaN never passes.

#ifndef TESSERA_CL_TUNER_OUTPUT_CHECK_H_
#define TESSERA_CL_TUNER_OUTPUT_CHECK_H_

#include <utility>

#include "absl/status/statusor.h"
#include "cl/plan/plan.h"
#include "cl/runtime/tensor.h"
#include "core/host_tensor.h"

namespace tessera {

class OutputCheck {
 public:
  static absl::StatusOr<OutputCheck> Create(const Plan& trusted);

  // DataLoss, naming the first wrong element, if the outputs differ. Unimplemented if they differ
  // and the plan is so inexact that a right result might too.
  absl::Status Check(const Plan& plan) const;

 private:
  OutputCheck(Tensors tensors, HostTensors expected, double expected_error)
      : tensors_(std::move(tensors)),
        expected_(std::move(expected)),
        expected_error_(expected_error) {}

  Tensors tensors_;
  HostTensors expected_;
  double expected_error_;
};

}  // namespace tessera

#endif  // TESSERA_CL_TUNER_OUTPUT_CHECK_H_

// Judges outputs that were computed from a user's own inputs, by any library. It needs no device.
//
//   TESSERA_ASSIGN_OR_RETURN(const Result result,
//                            CompareOutputs(problem, {{"src", x}}, {{"dst", y}}));
//   if (result.outcome == Outcome::kFailed) std::cerr << result.worst->bound;

#ifndef TESSERA_CONFORMANCE_CHECK_GIVEN_DATA_H_
#define TESSERA_CONFORMANCE_CHECK_GIVEN_DATA_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/check/result.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// `inputs` has every input, and `outputs` at least one output, with the problem's types and shapes.
// An error means that nothing could be judged, as when an index is out of range. The result is
// skipped if the outputs differ on data that has more than one right answer.
absl::StatusOr<Result> CompareOutputs(const Problem& problem, const HostTensors& inputs,
                                      const HostTensors& outputs);

// Internal from here on.

// Fails unless each tensor is of one of `slots`, with its type and shape, and f64 can hold it.
absl::Status CheckGivenTensors(const Problem& problem, const std::vector<std::string>& slots,
                               const HostTensors& tensors);

class DataBounds;

// Collects the comparisons of a case's outputs in its Result.
class GivenDataCheck {
 public:
  explicit GivenDataCheck(Result& result) : result_(result) {}

  // DataLoss if `got` is wrong.
  absl::Status Compare(const DataBounds& bounds, const HostTensor& got);
  // Sets the outcome and the message, if nothing was wrong.
  void Finish();

 private:
  void Note(std::string note);

  Result& result_;
  double worst_ = -1;  // The rank of result_.worst.
  bool undecided_ = false;
  std::vector<std::string> notes_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_GIVEN_DATA_H_

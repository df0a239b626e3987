// An operator with all of its tensors described. A Problem is valid by construction.

#ifndef TESSERA_CORE_OPS_PROBLEM_H_
#define TESSERA_CORE_OPS_PROBLEM_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// Every dimension, and every count that a kernel loops over, is below this. Kernels count in 32
// bits, and need room to round up to a whole tile.
inline constexpr int64_t kDimensionLimit = (int64_t{1} << 31) - (int64_t{1} << 16);

// Validates the attributes and inputs, and returns the outputs as dense tensors. Any outputs in
// `tensors` give only their type and quantization.
absl::StatusOr<TensorInfos> InferOutputs(const Operator& op, const TensorInfos& tensors);

class Problem {
 public:
  // Validates, adds as dense tensors the outputs that `tensors` leaves out, and gives the
  // attributes that were left out their usual values.
  static absl::StatusOr<Problem> Create(Operator op, TensorInfos tensors);

  const Operator& op() const { return op_; }
  const TensorInfos& tensors() const { return tensors_; }
  // The slot must be filled; Find returns null for an optional one that is not.
  const TensorInfo& tensor(absl::string_view slot) const { return *Find(slot); }
  const TensorInfo* Find(absl::string_view slot) const;

  // The slots that are filled, in the signature's order.
  std::vector<std::string> inputs() const { return SlotsOf(/*outputs=*/false); }
  std::vector<std::string> outputs() const { return SlotsOf(/*outputs=*/true); }

 private:
  std::vector<std::string> SlotsOf(bool outputs) const;
  Problem(Operator op, TensorInfos tensors) : op_(std::move(op)), tensors_(std::move(tensors)) {}

  Operator op_;
  TensorInfos tensors_;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_PROBLEM_H_

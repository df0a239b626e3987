// A Problem is one operator with its attributes, and the type, shape and layout of each of its
// tensors. It holds no data. It is what a kernel is chosen and generated for.
//
//   TESSERA_ASSIGN_OR_RETURN(
//       const Problem problem,
//       Problem::Create(Gemm(), {{"a", TensorInfo(DataType::kF32, {2, 3})},
//                                {"b", TensorInfo(DataType::kF32, {3, 4})}}));
//   problem.tensor("dst").shape;  // {2, 4}, which Create inferred.
//   FormatProblem(problem);       // "gemm dtype=f32 a=2x3 b=3x4"
//
// Create is the only way to make one, so code that takes a Problem need not validate it again.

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
  // Validates the operator and its tensors. Outputs that `tensors` leaves out are added as dense
  // tensors, and attributes that were left out get their defaults.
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

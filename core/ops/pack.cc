#include "core/ops/pack.h"

#include <string>
#include <utility>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr int64_t kLargestBlock = 16;

Signature PackSignature(std::string name, std::string summary, std::string compute_library) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .slots = {{"src"}, {"dst", Slot::Role::kOutput}},
          .dtypes = {DataType::kF32, DataType::kF16, DataType::kBF16, DataType::kS8, DataType::kU8},
          .images = Images::kInputs,
          .compute_library = std::move(compute_library)};
}

// `row_axis` is -2 or -1, and k is the other one. One row of dst holds `group_rows` of src's.
absl::StatusOr<TensorInfos> PackedOutputs(const TensorInfos& tensors, int row_axis,
                                          int64_t group_rows, int64_t k0) {
  if (k0 != 3 && (!IsPowerOfTwo(k0) || k0 > kLargestBlock)) {
    return InvalidArgument("k0=", k0, " must be 1, 2, 3, 4, 8 or 16");
  }
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 2));
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, PackLhs::signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckSameTypes(tensors, "src"));
  TESSERA_RETURN_IF_ERROR(CheckScaleCount("src", src, src.dim(row_axis)));
  Dims shape(src.shape.begin(), src.shape.end() - 2);
  TESSERA_RETURN_IF_ERROR(CheckCount("the batch count", SaturatingProduct(shape)));
  shape.push_back(CeilDiv(src.dim(row_axis), group_rows));
  shape.push_back(RoundUp(src.dim(row_axis == -2 ? -1 : -2), k0) * group_rows);
  // No axis of dst runs along src's rows, so it cannot keep a scale for each.
  const TensorInfo usual = src.quantization.per_channel() ? TensorInfo(src.dtype, {}) : src;
  return TensorInfos{{"dst", OutputLike(tensors, "dst", usual, std::move(shape))}};
}

}  // namespace

const Signature& PackLhs::signature() {
  static const Signature kSignature =
      PackSignature("pack_lhs", "packs a GEMM's left operand into m0 x k0 blocks",
                    "ClGemmReshapeLhsMatrixKernel");
  return kSignature;
}

void PackLhs::Visit(AttributeVisitor& visitor) {
  visitor.Integer("m0", m0);
  visitor.Integer("k0", k0);
  visitor.Integer("v0", v0);
  visitor.Flag("interleave", interleave);
  visitor.Flag("transpose", transpose);
}

absl::StatusOr<TensorInfos> PackLhs::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckRange("m0", m0, 1, kLargestBlock));
  TESSERA_RETURN_IF_ERROR(CheckRange("v0", v0, 1, kLargestBlock));
  return PackedOutputs(tensors, -2, m0 * v0, k0);
}

const Signature& PackRhs::signature() {
  static const Signature kSignature =
      PackSignature("pack_rhs", "packs a GEMM's right operand into k0 x n0 blocks",
                    "ClGemmReshapeRhsMatrixKernel");
  return kSignature;
}

void PackRhs::Visit(AttributeVisitor& visitor) {
  visitor.Integer("n0", n0);
  visitor.Integer("k0", k0);
  visitor.Integer("h0", h0);
  visitor.Flag("interleave", interleave);
  visitor.Flag("transpose", transpose);
}

absl::StatusOr<TensorInfos> PackRhs::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckRange("n0", n0, 1, kLargestBlock));
  TESSERA_RETURN_IF_ERROR(CheckRange("h0", h0, 1, kLargestBlock));
  return PackedOutputs(tensors, -1, n0 * h0, k0);
}

}  // namespace tessera

// Packing a GEMM operand into the blocks that a work-item reads, for f32, f16, bf16, u8 and s8.
//
// Take the operand as `rows` x k, where rows is m on the left and n on the right. It is padded with
// zeros and cut into blocks of R x k0 (R is m0 or n0). One row of dst holds G (v0 or h0)
// consecutive blocks of rows: first all G blocks of the first k0 columns, then those of the next,
// and so on. A block is stored as R lines of k0 elements, or as k0 lines of R elements if it is
// `depth-major`. With `interleave`, the G blocks alternate line by line. So dst is
//   [batch..., ceil(rows / (R * G)), ceil(k / k0) * k0 * R * G].
// R and G are 1 to 16, and k0 is 1, 2, 3, 4, 8 or 16.

#ifndef TESSERA_CORE_OPS_PACK_H_
#define TESSERA_CORE_OPS_PACK_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "pack_lhs": src is [batch..., m, k]. Blocks are depth-major with `transpose`.
struct PackLhs {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t m0 = 4;
  int64_t k0 = 4;
  int64_t v0 = 1;
  bool interleave = false;
  bool transpose = false;
};

// "pack_rhs": src is [batch..., k, n]. Blocks are depth-major without `transpose`.
struct PackRhs {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t n0 = 4;
  int64_t k0 = 4;
  int64_t h0 = 1;
  bool interleave = false;
  bool transpose = false;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_PACK_H_

// Operators that read or write at places which a tensor of s32 or s64 `indices` names.
//
// A negative index counts from the end of its axis. One that is still outside touches no memory: a
// gather gives zero bits for it, and a scatter drops its update.

#ifndef TESSERA_CORE_OPS_INDEXING_H_
#define TESSERA_CORE_OPS_INDEXING_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "gather": dst[outer..., i..., inner...] = src[outer..., indices[i...], inner...].
struct Gather {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 0;
};

// "gather_elements": dst has the shape of `indices`, whose element replaces its own coordinate
// along `axis`. Their other dimensions are at most src's.
struct GatherElements {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 0;
};

// "gather_nd": dst[batch..., i..., inner...] = src[batch..., indices[batch..., i..., :], inner...].
struct GatherNd {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t batch_axes = 0;
};

// How a scatter meets the element that is there. Updates of one element apply in row-major order,
// and each is rounded to dst's type. Integers wrap, and min and max keep a NaN.
enum class Update { kReplace, kAdd, kSubtract, kMultiply, kMin, kMax };

// "scatter_elements": dst is src, with `updates` where gather_elements would read. src may be dst.
struct ScatterElements {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 0;
  Update update = Update::kReplace;
  bool unique = false;  // A promise that no element is updated twice, so that all run at once.
};

// "scatter_nd": the same, where gather_nd would read.
struct ScatterNd {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Update update = Update::kReplace;
  bool unique = false;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_INDEXING_H_

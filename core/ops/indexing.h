// Gathers and scatters. They read or write at the positions in `indices`, of s32 or s64.
//
// A negative index counts from the end of its axis. One that is still outside touches no memory,
// and is an error unless `out_of_range` says otherwise.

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
  OutOfRange out_of_range = OutOfRange::kError;
};

// "gather_elements": dst has the shape of `indices`, whose element replaces its own coordinate
// along `axis`. Their other dimensions are at most src's.
struct GatherElements {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 0;
  OutOfRange out_of_range = OutOfRange::kError;
};

// "gather_nd": dst[batch..., i..., inner...] = src[batch..., indices[batch..., i..., :], inner...].
struct GatherNd {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t batch_axes = 0;
  OutOfRange out_of_range = OutOfRange::kError;
};

// How a scatter combines an update with the element that is there. Updates of one element apply in
// row-major order. Floats are combined in f32, long sums with compensation, and are rounded once to
// dst's type. Integers wrap, and min and max keep a NaN.
enum class Update { kReplace, kAdd, kSubtract, kMultiply, kMin, kMax };

// "scatter_elements": dst is src, with `updates` where gather_elements would read. src may be dst.
struct ScatterElements {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 0;
  Update update = Update::kReplace;
  bool unique = false;  // A promise that no element is updated twice, so that all run at once.
  OutOfRange out_of_range = OutOfRange::kError;
};

// "scatter_nd": the same, where gather_nd would read.
struct ScatterNd {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Update update = Update::kReplace;
  bool unique = false;
  OutOfRange out_of_range = OutOfRange::kError;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_INDEXING_H_

// Gives a case's tensors offsets and strides, so that kernels meet views as well as dense tensors.

#ifndef TESSERA_CONFORMANCE_SWEEP_PLACEMENT_H_
#define TESSERA_CONFORMANCE_SWEEP_PLACEMENT_H_

#include "absl/status/statusor.h"
#include "core/ops/problem.h"
#include "core/tensor_info.h"

namespace tessera::conformance {

// Where the elements of a case's buffers lie. kAligned, kUnaligned and kScattered each give all
// shapes the same alignment, so that they share a program.
enum class Placement {
  kDense,      // As the line says.
  kAligned,    // The offset and every row start at a multiple of 16 bytes.
  kUnaligned,  // An offset of one element, and an odd row pitch.
  kScattered,  // Gaps along every axis, the innermost included.
  kColumnMajor,
};

// Sets the offset and strides of a dense buffer. Its `row_axes` innermost axes make up one row.
void Place(Placement placement, int row_axes, TensorInfo& info);

// The same problem with every buffer made dense, and then placed.
absl::StatusOr<Problem> Placed(const Problem& problem, Placement placement);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SWEEP_PLACEMENT_H_

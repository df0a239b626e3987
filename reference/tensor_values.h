// Between real numbers and the elements that tensors hold.

#ifndef TESSERA_REFERENCE_TENSOR_VALUES_H_
#define TESSERA_REFERENCE_TENSOR_VALUES_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/tensor_info.h"
#include "reference/approximate.h"
#include "reference/reference.h"
#include "reference/request.h"
#include "reference/summation.h"

namespace tessera::reference {

Numbers StoredAt(const Request& request, absl::string_view slot, const Indices& indices);
// Less the zero point. A row runs along the last axis.
RowMajorMatrix StoredRows(const Request& request, absl::string_view slot, int64_t first_row,
                          int64_t rows);

// The values are those of "dequantize". The errors allow for a product that is fused into the next
// step, and for subnormal numbers.
Approximate RealsAt(const Request& request, absl::string_view slot, const Indices& indices);
// Of an optional slot, which is otherwise all `absent`.
Approximate RealsOr(double absent, const Request& request, absl::string_view slot,
                    const Indices& indices);
// `steps` are stored elements less the zero point.
Approximate Dequantized(const Approximate& steps, const TensorInfo& info);

// As by "quantize".
double Quantized(double real, float scale, const TensorInfo& info);
// The element that holds a real number.
double Held(double real, const TensorInfo& info);
// Held, less the zero point. Away from ties it has no error, except in f32, where x's stays.
Approximate HeldSteps(const Approximate& x, const TensorInfo& info);

Expected Exactly(const Numbers& values);
Expected Tracked(const Request& request, const Approximate& results);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_TENSOR_VALUES_H_

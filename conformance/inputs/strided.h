// Moves elements between a dense HostTensor and the bytes of a tensor with offset and strides.

#ifndef TESSERA_CONFORMANCE_INPUTS_STRIDED_H_
#define TESSERA_CONFORMANCE_INPUTS_STRIDED_H_

#include <cstddef>
#include <span>

#include "absl/functional/function_ref.h"
#include "core/host_tensor.h"
#include "core/tensor_info.h"

namespace tessera::conformance {

// Calls `visit` for each run of adjacent elements, in row-major order. All three are in bytes.
void ForEachRun(const TensorInfo& info,
                absl::FunctionRef<void(size_t in_memory, size_t in_dense, size_t length)> visit);

void CopyToMemory(const HostTensor& values, const TensorInfo& info, std::span<std::byte> memory);
void CopyFromMemory(std::span<const std::byte> memory, const TensorInfo& info, HostTensor& values);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_STRIDED_H_

// When kernels can work on the caller's host memory where it lies. None of this is public API.

#ifndef TESSERA_CL_RUNTIME_HOST_MEMORY_H_
#define TESSERA_CL_RUNTIME_HOST_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "cl/abi/device_info.h"

namespace tessera {

// The most bytes of alignment that a kernel assumes of a tensor: see TensorType::Of.
inline constexpr int kKernelAlignment = 16;

// Less than this is copied sooner than kernels are bound to it, or than a queue is waited for.
inline constexpr int64_t kLeastBytesInPlace = 64 << 10;

// True of CPUs, unless $TESSERA_IN_PLACE is 0. The drivers of integrated GPUs may copy wrapped
// memory, or pin it at a greater cost than a copy's.
bool SharesHostMemory(const DeviceInfo& device);

// Whether Tensor::WrapHost copies nothing, and gives a tensor of at least this alignment.
bool CanUseInPlace(const DeviceInfo& device, std::span<const std::byte> memory,
                   int alignment = kKernelAlignment);

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_HOST_MEMORY_H_

#include "cl/runtime/host_memory.h"

#include <cstdlib>

#include "absl/strings/string_view.h"

namespace tessera {

bool SharesHostMemory(const DeviceInfo& device) {
  static const bool allowed = absl::NullSafeStringView(std::getenv("TESSERA_IN_PLACE")) != "0";
  return allowed && device.kind == DeviceKind::kCpu;
}

bool CanUseInPlace(const DeviceInfo& device, std::span<const std::byte> memory, int alignment) {
  return SharesHostMemory(device) && !memory.empty() &&
         std::ssize(memory) <= device.max_allocation_bytes &&
         reinterpret_cast<uintptr_t>(memory.data()) % alignment == 0;
}

}  // namespace tessera

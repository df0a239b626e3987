// Shared by the tests of the tiers.

#ifndef TESSERA_CONFORMANCE_SUITES_TESTING_H_
#define TESSERA_CONFORMANCE_SUITES_TESTING_H_

#include <cstddef>
#include <span>

#include "cl/abi/device_info.h"
#include "conformance/generate/written_cases.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// Made-up devices.
inline DeviceInfo Hopper() {
  return {.kind = DeviceKind::kGpu,
          .target = Target::kNvidia,
          .compute_units = 132,
          .max_work_group_size = 1024,
          .local_memory_bytes = 48 << 10,
          .max_allocation_bytes = int64_t{1} << 35,
          .preferred_float_width = 1,
          .images = true,
          .max_image2d_width = 32768,
          .max_image2d_height = 32768,
          .max_image1d_pixels = 1 << 28,
          .nvidia_compute_capability = 90,
          .hopper_instructions = true};
}

inline DeviceInfo Pocl() {
  return {.kind = DeviceKind::kCpu,
          .target = Target::kCpu,
          .compute_units = 2,
          .max_work_group_size = 4096,
          .local_memory_bytes = 512 << 10,
          .max_allocation_bytes = int64_t{1} << 33,
          .preferred_float_width = 8,
          .images = true,
          .max_image2d_width = 16384,
          .max_image2d_height = 16384,
          .max_image1d_pixels = 1 << 29};
}

// Fails the test for each legal pair of levels that `cases` lack. A pair is legal if a found
// variant has it, or has one of its levels and accepts the other. Returns the number of pairs that
// `cases` hold.
size_t ExpectAllLegalPairs(const OperatorGroup& group, Tier tier, std::span<const Case> cases,
                           const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_TESTING_H_

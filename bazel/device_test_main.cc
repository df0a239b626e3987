// The main function of every test that runs kernels. Child processes inherit its environment.

#include <cstdlib>
#include <iostream>
#include <string>

#include "cl/runtime/device.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);

  // Caches shared between tests would race, and would carry state from one run to the next.
  const std::string scratch = testing::TempDir();
  setenv("POCL_CACHE_DIR", (scratch + "pocl_cache").c_str(), /*replace=*/1);
  setenv("TESSERA_CACHE_DIR", (scratch + "tessera_cache").c_str(), /*replace=*/1);
  // Otherwise pocl compiles each kernel again for every work-group size.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*replace=*/1);

  // Khronos's loader splits this list in place, after which children would see only its first.
  const std::string drivers(absl::NullSafeStringView(std::getenv("OCL_ICD_FILENAMES")));
  const absl::StatusOr<tessera::Device> device = tessera::SelectDevice();
  if (!drivers.empty()) setenv("OCL_ICD_FILENAMES", drivers.c_str(), /*replace=*/1);
  if (!device.ok()) {
    std::cerr << "This test needs a device: " << device.status().message() << "\n";
    return EXIT_FAILURE;
  }
  std::cerr << "Device: " << device->info.name << ", " << device->info.version << "\n";
  return RUN_ALL_TESTS();
}

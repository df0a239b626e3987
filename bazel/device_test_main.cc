// The main function of every test that runs kernels. Child processes inherit its environment.

#include <CL/cl.h>

#include <cstdio>
#include <cstdlib>
#include <string>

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

  cl_uint platforms = 0;
  if (clGetPlatformIDs(0, nullptr, &platforms) != CL_SUCCESS || platforms == 0) {
    std::fputs("No OpenCL platform. Install the Debian package pocl-opencl-icd.\n", stderr);
    return EXIT_FAILURE;
  }
  return RUN_ALL_TESTS();
}

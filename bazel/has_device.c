// Exits with 0 if any driver has a device, and with 1 if none has.

#include <CL/cl.h>

int main(void) {
  enum { kMostPlatforms = 64 };
  cl_platform_id platforms[kMostPlatforms];
  cl_uint count = 0;
  if (clGetPlatformIDs(kMostPlatforms, platforms, &count) != CL_SUCCESS) return 1;
  for (cl_uint i = 0; i < count && i < kMostPlatforms; ++i) {
    cl_uint devices = 0;
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 0, NULL, &devices);
    if (devices > 0) return 0;
  }
  return 1;
}

// Preloaded, it gives any OpenCL program the driver fault that $FAULT names. Those that change
// values are for a product with a 16x16 f32 output, which is known by the size of its guarded
// buffer.

#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(call) ((__typeof__(&call))dlsym(RTLD_NEXT, #call))

enum { kGuardWords = 1024, kElements = 16 * 16 };

static int has(const char* fault) {
  const char* chosen = getenv("FAULT");
  return chosen != NULL && strcmp(chosen, fault) == 0;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void (*notify)(cl_program, void*), void* data) {
  if (has("build")) return CL_BUILD_PROGRAM_FAILURE;
  return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* region, cl_int* code) {
  if (!has("sub-buffer")) return REAL(clCreateSubBuffer)(parent, flags, type, region, code);
  *code = CL_MISALIGNED_SUB_BUFFER_OFFSET;
  return NULL;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint count, const cl_event* wait_for, cl_event* done) {
  if (has("error")) return CL_OUT_OF_RESOURCES;
  if (has("crash")) raise(SIGSEGV);
  while (has("hang")) pause();
  if (has("unwritten")) return clEnqueueMarkerWithWaitList(queue, count, wait_for, done);
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, count, wait_for,
                                      done);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void* host, cl_uint count, const cl_event* wait_for,
                           cl_event* done) {
  const int is_output = size == sizeof(float[2 * kGuardWords + kElements]);
  const cl_int code = REAL(clEnqueueReadBuffer)(queue, buffer, blocking || is_output, offset, size,
                                                host, count, wait_for, done);
  if (!is_output) return code;
  static uint32_t reads = 0;
  uint32_t* bits = (uint32_t*)host + kGuardWords;
  if (has("value")) bits[35] ^= 0x40000000;
  if (has("guard")) bits[kElements] = 0;
  // These two spare the pass whose sums are exact, where low bits are zero.
  if (has("unsteady") && (bits[0] & 0xff) != 0) bits[0] ^= ++reads & 1;
  for (int i = 0; has("rms") && i < kElements; ++i) {
    float value = 0;
    memcpy(&value, &bits[i], sizeof(value));
    if ((bits[i] & 0xff) != 0 && value * value > 1) value *= 1 + 0x1p-16F;
    memcpy(&bits[i], &value, sizeof(value));
  }
  return code;
}

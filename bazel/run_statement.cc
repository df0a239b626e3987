// Runs its argument as a kernel's body, on 4 work-items with `int i` and 4 ints at `x`. It exits
// with 0 whatever the kernel does, so that tests can see what Oclgrind adds.

#include <CL/cl.h>

#include <cstdlib>
#include <string>

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  const std::string source =
      std::string("kernel void k(global int* x) { int i = get_global_id(0); ") + argv[1] + " }";
  const char* text = source.c_str();
  constexpr size_t kItems = 4;

  // Each call fails if the one before it did, so the last one's status speaks for all.
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  cl_mem x = clCreateBuffer(context, CL_MEM_READ_WRITE, kItems * sizeof(cl_int), nullptr, nullptr);
  cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
  clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(program, "k", nullptr);
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &x);
  const cl_int code =
      clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kItems, nullptr, 0, nullptr, nullptr);
  return code == CL_SUCCESS && clFinish(queue) == CL_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}

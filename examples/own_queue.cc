// An application that has its own OpenCL queue and buffer runs an operator between two commands of
// its own, with no copy and no wait. The buffer's rows are padded, and the padding is left alone.

#include <CL/cl.h>

#include <cstdlib>
#include <iostream>

#include "tessera/ops/elementwise.h"

constexpr int kRows = 2;
constexpr int kColumns = 3;
constexpr int kPitch = 4;

// The only function that uses Tessera. The binding retains the queue and the buffer, which the
// application still owns too.
absl::StatusOr<tessera::Binding> BindRelu(cl_command_queue queue, cl_mem buffer) {
  tessera::TensorInfo info(tessera::DataType::kF32, {kRows, kColumns});
  info.strides = {kPitch, 1};
  const tessera::Unary relu = {.function = tessera::Unary::Function::kRelu};

  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Wrap(queue));
  TESSERA_ASSIGN_OR_RETURN(const auto tensor, tessera::Tensor::Wrap(context, buffer, info));
  const tessera::Tensors tensors = {{"src", tensor}, {"dst", tensor}};
  TESSERA_ASSIGN_OR_RETURN(const auto plan, tessera::Plan::Create(context, relu, InfosOf(tensors)));
  return plan.Bind(tensors);
}

void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::exit(1);
}

void Require(cl_int code, const char* call) { Require(tessera::ClStatus(code, call)); }

int main() {
  float values[kRows * kPitch] = {1, -2, 3, -9, -4, 5, -6, -9};

  cl_platform_id platform = nullptr;
  Require(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
  cl_device_id device = nullptr;
  Require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "clGetDeviceIDs");
  cl_int code = CL_SUCCESS;
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &code);
  Require(code, "clCreateContext");
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &code);
  Require(code, "clCreateCommandQueue");
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(values), nullptr, &code);
  Require(code, "clCreateBuffer");

  const absl::StatusOr<tessera::Binding> relu = BindRelu(queue, buffer);
  Require(relu.status());

  Require(
      clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof(values), values, 0, nullptr, nullptr),
      "clEnqueueWriteBuffer");
  Require(relu->Run());
  Require(
      clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof(values), values, 0, nullptr, nullptr),
      "clEnqueueReadBuffer");
  for (int i = 0; i < kRows * kPitch; ++i)
    std::cout << values[i] << ((i + 1) % kPitch ? ' ' : '\n');

  clReleaseMemObject(buffer);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}

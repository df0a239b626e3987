// Helpers for tests that use a device, and one handwritten kernel.

#ifndef TESSERA_CL_RUNTIME_TESTING_H_
#define TESSERA_CL_RUNTIME_TESTING_H_

#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/kernel_source.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Ends the process on an error, since the test cannot go on without the value.
inline void Must(const absl::Status& status) {
  if (status.ok()) return;
  ADD_FAILURE() << status;
  std::abort();
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

inline void ExpectError(const absl::Status& status, absl::StatusCode code, const char* text) {
  EXPECT_EQ(status.code(), code) << status;
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr(text));
}
template <typename Result>
void ExpectInvalid(const Result& result, const char* text) {
  ExpectError(StatusOf(result), absl::StatusCode::kInvalidArgument, text);
}
template <typename Result>
void ExpectUnimplemented(const Result& result, const char* text) {
  ExpectError(StatusOf(result), absl::StatusCode::kUnimplemented, text);
}

// Shared, so that each program is built once.
inline const Context& TestContext() {
  static const Context* const context = new Context(Must(Context::Create()));
  return *context;
}

// A directory name that only the running test uses.
inline std::string ScratchPath() {
  return testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
}

inline TensorInfo F32(Dims shape) { return {DataType::kF32, std::move(shape)}; }

// first, first + 1, ...
inline std::vector<float> Iota(int64_t count, float first = 1) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline Tensor IotaTensor(const Context& context, const Dims& shape, float first = 1) {
  return Must(Tensor::Copy(context, Iota(F32(shape).elements(), first), shape));
}

inline std::vector<float> ValuesOf(const Tensor& tensor) {
  std::vector<float> values(tensor.info().elements());
  Must(tensor.Download(values));
  return values;
}

inline Tensor SliceOf(const Tensor& tensor, int axis, int64_t start, int64_t end,
                      int64_t step = 1) {
  return Must(tensor.View(Must(tensor.info().Slice(axis, start, end, step))));
}

// y = factor * x + shift over a window of columns and rows, for f32 matrices with unit column
// stride.
inline KernelSource AffineSource(double factor = 2) {
  using enum KernelArgument::Kind;
  KernelSource source = {.name = "affine", .text = R"(
      kernel void affine(global const float* x, int x_offset, int x_stride,
                         global float* y, int y_offset, int y_stride,
                         int start, int end, int step, int rows, float factor, char shift) {
        const int column = start + get_global_id(0) * step, row = get_global_id(1);
        if (column >= end || row >= rows || get_global_id(2) > 0) return;
        y[y_offset + row * y_stride + column] =
            factor * x[x_offset + row * x_stride + column] + shift;
      })"};
  for (const auto& [name, access] : {std::pair{"x", Access::kRead}, {"y", Access::kWrite}}) {
    source.arguments.push_back(
        {.kind = kStorage, .name = name, .tensor = {.rank = 2, .access = access, .unit_axis = 1}});
    source.arguments.push_back({.kind = kOffset, .name = name});
    source.arguments.push_back({.kind = kStride, .name = name});
  }
  for (const auto kind : {kWindowStart, kWindowEnd, kWindowStep}) {
    source.arguments.push_back({.kind = kind, .name = "window"});
  }
  source.arguments.push_back({.kind = kDim, .name = "y", .axis = 0, .end_axis = 1});
  source.arguments.push_back({.name = "factor", .dtype = DataType::kF32, .preset = factor});
  source.arguments.push_back({.name = "shift", .dtype = DataType::kS8, .preset = int64_t{0}});
  return source;
}

// A user event, to hold commands back.
inline Event ClosedGate(const Context& context) {
  return Event(EventHandle::Adopt(clCreateUserEvent(context.get(), nullptr)));
}
inline void Open(const Event& gate) {
  Must(ClStatus(clSetUserEventStatus(gate.get(), CL_COMPLETE), "clSetUserEventStatus"));
}
inline bool IsComplete(const Event& event) {
  cl_int state = CL_QUEUED;
  clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state, nullptr);
  return state == CL_COMPLETE;
}

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_TESTING_H_

#include "faults/opencl_shim.h"

#include <CL/cl.h>

#include <map>
#include <mutex>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "gtest/gtest.h"

namespace tessera::shim {
namespace {

struct State {
  std::mutex mutex;
  FailurePolicy policy;
  std::map<const void*, int64_t> references;
  int64_t unawaited_launches = 0;
};

// Never destroyed, since static objects may hold OpenCL's.
State& TheState() {
  static auto* const state = new State;
  return *state;
}

void Count(const void* object, int change) {
  State& state = TheState();
  const std::lock_guard lock(state.mutex);
  const int64_t held = state.references[object] += change;
  if (held < 0) ADD_FAILURE() << "an OpenCL object was released once too often";
  if (held <= 0) state.references.erase(object);
}

bool IsWait(std::string_view call) { return call == "clFinish" || call == "clWaitForEvents"; }

bool Fails(const char* name) {
  const std::string_view call = name;
  State& state = TheState();
  const std::lock_guard lock(state.mutex);
  const bool fails = state.policy && state.policy(name);
  if (IsWait(call) || (!fails && call == "clEnqueueReadBuffer")) state.unawaited_launches = 0;
  if (!fails && call == "clEnqueueNDRangeKernel") ++state.unawaited_launches;
  return fails;
}

// A call's results are its value and those of its arguments that have these two types.
template <typename T>
void CountEvent(T argument) {
  if constexpr (std::is_same_v<T, cl_event*>) {
    if (argument != nullptr) Count(*argument, 1);
  }
}
template <typename T>
void ReportFailure(T argument) {
  if constexpr (std::is_same_v<T, cl_int*>) {
    if (argument != nullptr) *argument = CL_OUT_OF_RESOURCES;
  }
}

template <typename Result, typename... Arguments>
Result Intercept(const char* call, Result (*real)(Arguments...), Arguments... arguments) {
  constexpr bool kGivesCode = std::is_same_v<Result, cl_int>;
  if (Fails(call)) {
    if (IsWait(call)) real(arguments...);
    if constexpr (kGivesCode) {
      return CL_OUT_OF_RESOURCES;
    } else {
      (ReportFailure(arguments), ...);
      return nullptr;
    }
  }
  Result result = real(arguments...);
  if (kGivesCode != (result == Result{})) return result;  // The driver's own failure.
  (CountEvent(arguments), ...);
  if constexpr (!kGivesCode && !std::is_same_v<Result, void*>) Count(result, 1);
  return result;
}

template <typename Function>
struct Types;
template <typename R, typename... Arguments>
struct Types<R(Arguments...)> {
  using Result = R;
  template <int kIndex>
  using Argument = std::tuple_element_t<kIndex, std::tuple<Arguments...>>;
};

}  // namespace

void SetFailurePolicy(FailurePolicy policy) {
  const std::lock_guard lock(TheState().mutex);
  TheState().policy = std::move(policy);
}

int64_t LiveReferences() {
  const std::lock_guard lock(TheState().mutex);
  int64_t total = 0;
  for (const auto& [object, held] : TheState().references) total += held;
  return total;
}

int64_t UnawaitedLaunches() {
  const std::lock_guard lock(TheState().mutex);
  return TheState().unawaited_launches;
}

#define LIST_1(item, call) item(call, 0)
#define LIST_2(item, call) LIST_1(item, call), item(call, 1)
#define LIST_3(item, call) LIST_2(item, call), item(call, 2)
#define LIST_4(item, call) LIST_3(item, call), item(call, 3)
#define LIST_5(item, call) LIST_4(item, call), item(call, 4)
#define LIST_6(item, call) LIST_5(item, call), item(call, 5)
#define LIST_7(item, call) LIST_6(item, call), item(call, 6)
#define LIST_9(item, call) LIST_7(item, call), item(call, 7), item(call, 8)
#define LIST_10(item, call) LIST_9(item, call), item(call, 9)
#define LIST_11(item, call) LIST_10(item, call), item(call, 10)
#define LIST_12(item, call) LIST_11(item, call), item(call, 11)
#define LIST_14(item, call) LIST_12(item, call), item(call, 12), item(call, 13)
#define PARAMETER(call, i) Types<decltype(call)>::Argument<i> argument##i
#define ARGUMENT(call, i) argument##i

#define WRAP(call, arity)                                                                 \
  extern "C" decltype(call) __real_##call;                                                \
  extern "C" Types<decltype(call)>::Result __wrap_##call(LIST_##arity(PARAMETER, call)) { \
    return Intercept(#call, __real_##call, LIST_##arity(ARGUMENT, call));                 \
  }

// Counts before a release, after which another thread may be given the same address.
#define WRAP_COUNTING(call, change)                     \
  extern "C" decltype(call) __real_##call;              \
  extern "C" cl_int __wrap_##call(PARAMETER(call, 0)) { \
    Count(argument0, change);                           \
    return __real_##call(argument0);                    \
  }
#define WRAP_REFERENCES(kind) WRAP_COUNTING(clRetain##kind, 1) WRAP_COUNTING(clRelease##kind, -1)

// The same as in BUILD.bazel, or the link fails.
WRAP(clBuildProgram, 6)
WRAP(clCreateBuffer, 5)
WRAP(clCreateCommandQueue, 4)
WRAP(clCreateContext, 6)
WRAP(clCreateImage, 6)
WRAP(clCreateKernel, 3)
WRAP(clCreateProgramWithBinary, 7)
WRAP(clCreateProgramWithSource, 5)
WRAP(clCreateUserEvent, 2)
WRAP(clEnqueueBarrierWithWaitList, 4)
WRAP(clEnqueueCopyBufferToImage, 9)
WRAP(clEnqueueMapBuffer, 10)
WRAP(clEnqueueMapImage, 12)
WRAP(clEnqueueNDRangeKernel, 9)
WRAP(clEnqueueReadBuffer, 9)
WRAP(clEnqueueUnmapMemObject, 6)
WRAP(clEnqueueWriteBuffer, 9)
WRAP(clEnqueueWriteBufferRect, 14)
WRAP(clEnqueueWriteImage, 11)
WRAP(clFinish, 1)
WRAP(clFlush, 1)
WRAP(clGetCommandQueueInfo, 5)
WRAP(clGetDeviceIDs, 5)
WRAP(clGetDeviceInfo, 5)
WRAP(clGetEventInfo, 5)
WRAP(clGetEventProfilingInfo, 5)
WRAP(clGetImageInfo, 5)
WRAP(clGetKernelInfo, 5)
WRAP(clGetKernelWorkGroupInfo, 6)
WRAP(clGetMemObjectInfo, 5)
WRAP(clGetPlatformIDs, 3)
WRAP(clGetPlatformInfo, 5)
WRAP(clGetProgramBuildInfo, 6)
WRAP(clGetProgramInfo, 5)
WRAP(clSetKernelArg, 4)
WRAP(clWaitForEvents, 2)
WRAP_REFERENCES(CommandQueue)
WRAP_REFERENCES(Context)
WRAP_REFERENCES(Event)
WRAP_REFERENCES(Kernel)
WRAP_REFERENCES(MemObject)
WRAP_REFERENCES(Program)

}  // namespace tessera::shim

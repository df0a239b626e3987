#include "conformance/faults/opencl_shim.h"

#include <CL/cl.h>

#include <cstring>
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
  Quirks quirks;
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

ScopedQuirks::ScopedQuirks(Quirks quirks) { TheState().quirks = std::move(quirks); }
ScopedQuirks::~ScopedQuirks() { TheState().quirks = {}; }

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

#define DECLARE_REAL(call) extern "C" decltype(call) __real_##call;
DECLARE_REAL(clBuildProgram)
DECLARE_REAL(clCreateUserEvent)
DECLARE_REAL(clEnqueueNDRangeKernel)
DECLARE_REAL(clGetKernelInfo)
DECLARE_REAL(clGetCommandQueueInfo)
DECLARE_REAL(clGetDeviceInfo)
DECLARE_REAL(clGetKernelWorkGroupInfo)
DECLARE_REAL(clGetPlatformInfo)
DECLARE_REAL(clGetProgramInfo)

namespace {

template <typename Object, auto kReal>
cl_int Answer(Object object, cl_uint name, size_t size, void* value, size_t* needed) {
  const std::map<uint32_t, std::string>& answers = TheState().quirks.answers;
  const auto found = answers.find(name);
  if (found == answers.end()) return kReal(object, name, size, value, needed);
  const std::string& bytes = found->second;
  if (value != nullptr && size < bytes.size()) return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, bytes.data(), bytes.size());
  if (needed != nullptr) *needed = bytes.size();
  return CL_SUCCESS;
}
constexpr auto kAnswerForDevice = Answer<cl_device_id, __real_clGetDeviceInfo>;
constexpr auto kAnswerForPlatform = Answer<cl_platform_id, __real_clGetPlatformInfo>;

cl_int AnswerForKernel(cl_kernel kernel, cl_device_id device, cl_uint name, size_t size,
                       void* value, size_t* needed) {
  const cl_int code = __real_clGetKernelWorkGroupInfo(kernel, device, name, size, value, needed);
  const size_t limit = TheState().quirks.kernel_group_size;
  if (code == CL_SUCCESS && name == CL_KERNEL_WORK_GROUP_SIZE && value != nullptr && limit > 0)
    *static_cast<size_t*>(value) = limit;
  return code;
}

cl_int Build(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
             void (*notify)(cl_program, void*), void* data) {
  if (const auto& refuses = TheState().quirks.refuses) {
    size_t size = 0;
    __real_clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &size);
    std::string text(size, ' ');
    __real_clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, text.data(), nullptr);
    if (refuses(text)) return CL_BUILD_PROGRAM_FAILURE;
  }
  return __real_clBuildProgram(program, count, devices, options, notify, data);
}

cl_int Launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
              const size_t* global, const size_t* local, cl_uint count, const cl_event* wait_for,
              cl_event* done) {
  if (const auto& idles = TheState().quirks.idles) {
    std::string name(256, '\0');
    __real_clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
    if (idles(name.substr(0, name.find('\0'))))
      return clEnqueueMarkerWithWaitList(queue, count, wait_for, done);
  }
  const auto& aborts = TheState().quirks.aborts;
  if (!aborts || !aborts())
    return __real_clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, count,
                                         wait_for, done);
  if (done == nullptr) return CL_SUCCESS;
  cl_context context = nullptr;
  __real_clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
  *done = __real_clCreateUserEvent(context, nullptr);
  return clSetUserEventStatus(*done, CL_OUT_OF_RESOURCES);
}

}  // namespace

#define WRAP(call, arity) DECLARE_REAL(call) WRAP_AS(call, arity, __real_##call)
#define WRAP_AS(call, arity, driver)                                                      \
  extern "C" Types<decltype(call)>::Result __wrap_##call(LIST_##arity(PARAMETER, call)) { \
    return Intercept(#call, driver, LIST_##arity(ARGUMENT, call));                        \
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
WRAP_AS(clBuildProgram, 6, Build)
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
WRAP_AS(clEnqueueNDRangeKernel, 9, Launch)
WRAP(clEnqueueReadBuffer, 9)
WRAP(clEnqueueUnmapMemObject, 6)
WRAP(clEnqueueWriteBuffer, 9)
WRAP(clEnqueueWriteBufferRect, 14)
WRAP(clEnqueueWriteImage, 11)
WRAP(clFinish, 1)
WRAP(clFlush, 1)
WRAP(clGetCommandQueueInfo, 5)
WRAP(clGetDeviceIDs, 5)
WRAP_AS(clGetDeviceInfo, 5, kAnswerForDevice)
WRAP(clGetEventInfo, 5)
WRAP(clGetEventProfilingInfo, 5)
WRAP(clGetImageInfo, 5)
WRAP_AS(clGetKernelInfo, 5, __real_clGetKernelInfo)
WRAP_AS(clGetKernelWorkGroupInfo, 6, AnswerForKernel)
WRAP(clGetMemObjectInfo, 5)
WRAP(clGetPlatformIDs, 3)
WRAP_AS(clGetPlatformInfo, 5, kAnswerForPlatform)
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

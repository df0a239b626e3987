// Each OpenCL call fails in turn. A test also lists the calls whose failure may go unreported;
// docs/internals/faults.md gives each one's fallback.

#include <filesystem>
#include <vector>

#include "absl/strings/match.h"
#include "cl/plan/plan.h"
#include "cl/plan/testing.h"
#include "cl/plan/timer.h"
#include "cl/runtime/internals.h"
#include "cl/tuner/clocks.h"
#include "conformance/faults/fault_injection.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

// Each attempt starts from nothing.
FailedCalls InjectFaults(const Attempt& attempt, const InjectionOptions& options = {}) {
  return InjectEachFault([&] { return attempt; }, options);
}

absl::Status Holds(const Tensor& tensor, const std::vector<float>& expected) {
  std::vector<float> values(expected.size());
  TESSERA_RETURN_IF_ERROR(tensor.Download(values));
  EXPECT_EQ(values, expected);
  return absl::OkStatus();
}

absl::StatusOr<Tensors> SextupleTensors(const Context& context) {
  TESSERA_ASSIGN_OR_RETURN(const Tensor x, Tensor::Copy(context, Iota(2), {1, 2}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor y, Tensor::Copy(context, Iota(2), {1, 2}));
  return Tensors{{"x", x}, {"y", y}};
}

absl::Status RunSextuple(const Context& context, const PlanOptions& options = {}) {
  TESSERA_ASSIGN_OR_RETURN(const Tensors tensors, SextupleTensors(context));
  TESSERA_RETURN_IF_ERROR(RunOnce(context, Sextuple(), tensors, options));
  return Holds(tensors.at("y"), {6, 12});
}

TEST(Shim, SeesALeak) {
  cl_context context = TestContext().get();
  const int64_t before = shim::LiveReferences();
  cl_mem leaked = clCreateBuffer(context, CL_MEM_READ_WRITE, 4, nullptr, nullptr);
  clRetainMemObject(leaked);
  EXPECT_EQ(shim::LiveReferences(), before + 2);
  clReleaseMemObject(leaked);
  clReleaseMemObject(leaked);
  EXPECT_EQ(shim::LiveReferences(), before);
}

TEST(FailingCalls, DescribingADevice) {
  const DeviceInfo& whole = TestContext().info();
  const FailedCalls calls = InjectFaults([&]() -> absl::Status {
    std::vector<std::string> warnings;
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Device> devices, ListDevices(&warnings));
    // With several devices, the one that failed is left out.
    for (const std::string& warning : warnings) {
      if (absl::StrContains(warning, "CL_OUT_OF_RESOURCES")) return absl::UnknownError(warning);
    }
    TESSERA_ASSIGN_OR_RETURN(const Context wrapped, Context::Wrap(TestContext().queue()));
    EXPECT_EQ(wrapped.info().platform, whole.platform);
    EXPECT_EQ(wrapped.info().extensions, whole.extensions);
    return wrapped.Finish();
  });
  EXPECT_THAT(calls.reported,
              IsSupersetOf({"clFinish", "clGetCommandQueueInfo", "clGetDeviceIDs",
                            "clGetDeviceInfo", "clGetPlatformIDs", "clGetPlatformInfo"}));
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

// A GPU's driver is slow to make a context, so the many calls that describe a device stay out.
TEST(FailingCalls, MakingAContext) {
  const Device device = {TestContext().device(), TestContext().info()};
  const FailedCalls calls = InjectFaults([&] { return Context::Create(device).status(); });
  EXPECT_THAT(calls.reported, IsSupersetOf({"clCreateCommandQueue", "clCreateContext"}));
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

TEST(FailingCalls, MovingTensors) {
  const FailedCalls calls = InjectFaults([]() -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(const Tensor cube, Tensor::Copy(TestContext(), Iota(12), {2, 3, 2}));
    TESSERA_ASSIGN_OR_RETURN(const Tensor corners,
                             cube.View(Must(Must(cube.info().Slice(1, 0, 3, 2)).Slice(2, 0, 1))));
    TESSERA_RETURN_IF_ERROR(corners.Upload(Iota(4, 21)));
    TESSERA_RETURN_IF_ERROR(Holds(corners, Iota(4, 21)));
    TESSERA_RETURN_IF_ERROR(Holds(cube, {21, 2, 3, 4, 22, 6, 23, 8, 9, 10, 24, 12}));

    const std::vector<float> constants = Iota(4);
    TESSERA_ASSIGN_OR_RETURN(const Tensor wrapped, Tensor::WrapHost(TestContext(), constants, {4}));
    EXPECT_FALSE(RuntimeInternals::Allows(wrapped, Access::kWrite));
    const absl::Status refusal = wrapped.Upload(Iota(4, 9));
    return absl::IsInvalidArgument(refusal) ? Holds(wrapped, Iota(4)) : refusal;
  });
  EXPECT_THAT(
      calls.reported,
      IsSupersetOf({"clCreateBuffer", "clEnqueueMapBuffer", "clEnqueueReadBuffer",
                    "clEnqueueUnmapMemObject", "clEnqueueWriteBuffer", "clEnqueueWriteBufferRect",
                    "clGetEventInfo", "clGetMemObjectInfo", "clWaitForEvents"}));
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

TEST(FailingCalls, MakingImages) {
  const FailedCalls calls = InjectFaults([]() -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(const Tensor buffer,
                             Tensor::Copy(TestContext(), Iota(2048), {2, 1024}));
    // A failure must not turn an image that shares the memory into a copy.
    TESSERA_ASSIGN_OR_RETURN(const Tensor shared, buffer.AsImage(Access::kWrite));
    EXPECT_EQ(RuntimeInternals::Origin(shared).owner, RuntimeInternals::Origin(buffer).owner);
    TensorInfo pixels = buffer.info();
    pixels.storage = Storage::kImage1d;
    TESSERA_ASSIGN_OR_RETURN(const Tensor view, buffer.View(pixels));
    TESSERA_RETURN_IF_ERROR(Holds(view, Iota(2048)));
    TESSERA_ASSIGN_OR_RETURN(const Tensor copy, buffer.AsImage(Access::kRead, Storage::kImage2d));
    TESSERA_RETURN_IF_ERROR(Holds(copy, Iota(2048)));
    TESSERA_RETURN_IF_ERROR(copy.Upload(Iota(2048, 5)));
    return Holds(copy, Iota(2048, 5));
  });
  EXPECT_THAT(calls.reported,
              IsSupersetOf({"clCreateImage", "clEnqueueCopyBufferToImage", "clEnqueueMapImage",
                            "clEnqueueWriteImage", "clGetImageInfo"}));
  EXPECT_THAT(calls.tolerated, ElementsAre("clGetImageInfo"));
}

// In a new context each time, so that the program is not in memory.
FailedCalls SweepBuilding(const KernelSource& source, bool on_disk) {
  const Device device = {TestContext().device(), TestContext().info()};
  return InjectEachFault([&]() -> Attempt {
    if (!on_disk) std::filesystem::remove_all(ScratchPath());
    const Context context = Must(Context::Create(device, {.cache_directory = ScratchPath()}));
    const Tensors tensors = Must(SextupleTensors(context));
    return [=]() -> absl::Status {
      TESSERA_RETURN_IF_ERROR(RuntimeInternals::GetProgram(context, source).status());
      shim::SetFailurePolicy(nullptr);
      // Another context runs whatever was left on the disk.
      for (const Context& user :
           {context, Must(Context::Wrap(context.queue(), {.cache_directory = ScratchPath()}))}) {
        Kernel kernel = Must(Kernel::Create(user, source));
        Must(tensors.at("y").Upload(Iota(2)));
        Must(kernel.Bind({.tensors = tensors, .window = Window::Of({2, 1})}));
        Must(kernel.Enqueue());
        Must(Holds(tensors.at("y"), {2, 4}));
      }
      return absl::OkStatus();
    };
  });
}

TEST(FailingCalls, BuildingAProgram) {
  const FailedCalls calls = SweepBuilding(AffineSource(), /*on_disk=*/false);
  EXPECT_THAT(calls.reported, ElementsAre("clBuildProgram", "clCreateProgramWithSource"));
  EXPECT_THAT(calls.tolerated, ElementsAre("clGetProgramInfo"));
}

TEST(FailingCalls, LoadingAProgram) {
  const FailedCalls calls = SweepBuilding(AffineSource(), /*on_disk=*/true);
  EXPECT_THAT(calls.reported, IsEmpty());
  EXPECT_THAT(calls.tolerated, ElementsAre("clBuildProgram", "clCreateProgramWithBinary"));
}

TEST(FailingCalls, EditingAProgramsBinary) {
  KernelSource source = AffineSource();
  source.binary_edits = {{"affine", "affine"}};
  const FailedCalls calls = SweepBuilding(source, /*on_disk=*/false);
  EXPECT_THAT(calls.reported, IsSupersetOf({"clCreateProgramWithBinary", "clGetProgramInfo"}));
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

TEST(FailingCalls, PlanningBindingAndRunning) {
  const Context unordered =
      Must(TestContext().WithNewQueue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
  const Tensors tensors = Must(SextupleTensors(unordered));
  for (const char* family : {"staged", "packed"}) {
    const FailedCalls calls = InjectFaults([&]() -> absl::Status {
      TESSERA_RETURN_IF_ERROR(tensors.at("y").Upload(Iota(2)));
      const absl::Status status = RunOnce(unordered, Sextuple(), tensors, {.variant = {{family}}});
      // The caller may now free the host memory that the tensors wrap.
      EXPECT_EQ(shim::UnawaitedLaunches(), 0);
      return status.ok() ? Holds(tensors.at("y"), {6, 12}) : status;
    });
    EXPECT_THAT(calls.reported,
                IsSupersetOf({"clCreateBuffer", "clCreateKernel", "clEnqueueBarrierWithWaitList",
                              "clEnqueueNDRangeKernel", "clGetKernelInfo",
                              "clGetKernelWorkGroupInfo", "clSetKernelArg"}));
    EXPECT_THAT(calls.tolerated, IsEmpty());
  }
}

TEST(FailingCalls, WaitingForAnotherQueue) {
  const Context other = Must(TestContext().WithNewQueue());
  const Tensors tensors = Must(SextupleTensors(TestContext()));
  const Binding binding =
      Must(Must(Plan::Create(TestContext(), Sextuple(), InfosOf(tensors))).Bind(tensors));
  const FailedCalls calls = InjectFaults([&] {
    cl_int code = CL_SUCCESS;
    const Event gate(EventHandle::Adopt(clCreateUserEvent(other.get(), &code)));
    if (code != CL_SUCCESS) return ClStatus(code, "clCreateUserEvent");
    Event held;
    absl::Status status = other.EnqueueBarrier({&gate, 1}, &held);
    if (status.ok()) status = binding.Run({&held, 1});
    Open(gate);
    status.Update(other.Finish());
    status.Update(TestContext().Finish());
    return status;
  });
  // The driver may submit the held command by itself, which leaves nothing to flush.
  const Event gate = ClosedGate(other);
  Event held;
  Must(other.EnqueueBarrier({&gate, 1}, &held));
  cl_int state = CL_COMPLETE;
  clGetEventInfo(held.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state, nullptr);
  Open(gate);
  Must(other.Finish());
  EXPECT_EQ(calls.reported.contains("clFlush"), state == CL_QUEUED);
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

TEST(FailingCalls, ALostDevice) {
  EXPECT_THAT(InjectFaults([] { return RunSextuple(TestContext()); }, {.lasting = true}).tolerated,
              IsEmpty());
}

TEST(FailingCalls, ATunedVariantGivesWayToTheHeuristicsWithAWarning) {
  const Problem problem = SextupleProblem();
  TuningTable table;
  table.Set(TuningEntry::For(TestContext().info(), problem, {"direct"}));
  const FailedCalls calls = InjectFaults([&]() -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(
        const Plan plan,
        Plan::Create(TestContext(), problem, ImplementationOf(Sextuple()), {.tuning = &table}));
    if (plan.variant().family == "direct") return absl::OkStatus();
    return absl::UnknownError(plan.warnings().at(0));
  });
  EXPECT_THAT(calls.reported, testing::Contains("clCreateKernel"));
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

TEST(FailingCalls, ASelfTestThatRanOutOfResourcesGetsTwoMoreTries) {
  const Context context = Must(Context::Create());
  int runs = 0;
  const auto exhausted = [&] { return absl::ResourceExhaustedError(absl::StrCat("run ", ++runs)); };
  for (int i = 0; i < 5; ++i)
    EXPECT_FALSE(RuntimeInternals::CheckOnce(context, "hopeless", exhausted).ok());
  EXPECT_EQ(runs, 3);
  EXPECT_FALSE(RuntimeInternals::CheckOnce(context, "unlucky", exhausted).ok());
  Must(RuntimeInternals::CheckOnce(context, "unlucky", [] { return absl::OkStatus(); }));
  Must(RuntimeInternals::CheckOnce(context, "unlucky", exhausted));
}

TEST(FailingCalls, Timing) {
  const Tensors tensors = Must(SextupleTensors(TestContext()));
  const Binding binding =
      Must(Must(Plan::Create(TestContext(), Sextuple(), InfosOf(tensors))).Bind(tensors));
  const FailedCalls calls = InjectFaults(
      [&] {
        const absl::Status status =
            TimeBinding(binding, {.max_samples = 1, .runs_per_sample = 1, .per_kernel = true})
                .status();
        // Nothing orders the timer's own queue against the caller's next command.
        EXPECT_EQ(shim::UnawaitedLaunches(), 0);
        return status;
      },
      {.visits = 2});
  EXPECT_THAT(calls.reported, IsSupersetOf({"clCreateCommandQueue", "clGetEventProfilingInfo"}));
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

// The times are made up, so that every stage of the search is reached.
TEST(FailingCalls, Tuning) {
  const auto time = [](const Plan& plan, const Tensors& tensors,
                       const TimingOptions&) -> absl::StatusOr<Timing> {
    TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan.Bind(tensors));
    TESSERA_RETURN_IF_ERROR(binding.Run());
    TESSERA_RETURN_IF_ERROR(plan.context().Finish());
    return Timing{.median_us = plan.variant().family == "direct" ? 1.0 : 2.0};
  };
  const FailedCalls calls = InjectFaults(
      [&]() -> absl::Status {
        TESSERA_ASSIGN_OR_RETURN(
            const TuneResult result,
            TuneWithClocks(TestContext(), SextupleProblem(), ImplementationOf(Sextuple()),
                           {.effort = Effort::kQuick}, {[] { return 0.0; }, time}));
        EXPECT_THAT(result.mismatches, IsEmpty());
        EXPECT_EQ(result.entry.variant.family, result.failures.empty() ? "direct" : "staged");
        return result.failures.empty() ? absl::OkStatus() : absl::UnknownError(result.failures[0]);
      },
      {.visits = 1});
  EXPECT_THAT(calls.reported, IsSupersetOf({"clCreateKernel", "clEnqueueReadBuffer"}));
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

}  // namespace
}  // namespace tessera

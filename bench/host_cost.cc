// What Binding::Run costs the host, against bare clEnqueueNDRangeKernel calls on the same kernels.
//
//   host_cost [CASE]
//
// The device is that of TESSERA_DEVICE. It is held back while the host is timed, so that on a CPU
// the two do not compete.

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/tuner/scratch.h"
#include "core/ops/case_line.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr int kRunsPerSample = 50;
constexpr int kSamples = 101;

struct BareLaunch {
  cl_kernel kernel;
  std::array<size_t, 3> global;
  std::array<size_t, 3> local;
};

std::vector<BareLaunch> BareLaunches(const Binding& binding) {
  std::vector<BareLaunch> launches;
  for (const Kernel& kernel : binding.kernels()) {
    BareLaunch& launch = launches.emplace_back(BareLaunch{kernel.get()});
    std::copy_n(kernel.range().global.begin(), 3, launch.global.begin());
    std::copy_n(kernel.range().local.begin(), 3, launch.local.begin());
  }
  return launches;
}

absl::StatusOr<double> SampleMicroseconds(const Context& context, absl::FunctionRef<bool()> run) {
  cl_int code = CL_SUCCESS;
  const Event gate(EventHandle::Adopt(clCreateUserEvent(context.get(), &code)));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateUserEvent"));
  TESSERA_RETURN_IF_ERROR(context.EnqueueBarrier({&gate, 1}));
  bool ok = true;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kRunsPerSample; ++i) ok &= run();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  TESSERA_RETURN_IF_ERROR(
      ClStatus(clSetUserEventStatus(gate.get(), CL_COMPLETE), "clSetUserEventStatus"));
  TESSERA_RETURN_IF_ERROR(context.Finish());
  if (!ok) return absl::InternalError("a launch failed");
  return time.count() / kRunsPerSample;
}

absl::Status Compare(const Binding& binding) {
  const Context& context = binding.context();
  const std::vector<BareLaunch> launches = BareLaunches(binding);
  if (launches.empty()) return InvalidArgument("the case launches no kernel");
  cl_command_queue queue = context.queue();
  const auto run_bare = [&] {
    return std::all_of(launches.begin(), launches.end(), [&](const BareLaunch& launch) {
      return clEnqueueNDRangeKernel(queue, launch.kernel, 3, nullptr, launch.global.data(),
                                    launch.local.data(), 0, nullptr, nullptr) == CL_SUCCESS;
    });
  };
  const auto run_binding = [&] { return binding.Run().ok(); };

  std::vector<double> bare(kSamples);
  std::vector<double> ours(kSamples);
  for (int i = 0; i < kSamples; ++i) {
    TESSERA_ASSIGN_OR_RETURN(bare[i], SampleMicroseconds(context, run_bare));
    TESSERA_ASSIGN_OR_RETURN(ours[i], SampleMicroseconds(context, run_binding));
  }
  const auto per_kernel = [&](std::vector<double>& samples) {
    std::sort(samples.begin(), samples.end());
    return samples[kSamples / 2] / static_cast<double>(launches.size());
  };
  absl::PrintF("%s, kernels in a run: %d\n", context.info().name, launches.size());
  absl::PrintF("us per kernel: Binding::Run %.2f, bare enqueue %.2f, difference %+.2f\n",
               per_kernel(ours), per_kernel(bare), per_kernel(ours) - per_kernel(bare));
  return absl::OkStatus();
}

absl::Status Main(int argc, char** argv) {
  if (argc > 2) return InvalidArgument("usage: host_cost ['CASE']");
  const char* line = argc == 2 ? argv[1] : "gemm dtype=f32 a=32x32 b=32x32";
  TESSERA_ASSIGN_OR_RETURN(const Case c, ParseCase(line, RegisteredOperators()));
  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(c.problem.op()));
  TESSERA_ASSIGN_OR_RETURN(const Context context, Context::Create());
  TESSERA_ASSIGN_OR_RETURN(
      const Plan plan, Plan::Create(context, c.problem, implementation, {.variant = c.variant}));
  TESSERA_ASSIGN_OR_RETURN(const Tensors tensors,
                           ScratchTensors(context, c.problem, ScratchData::kRandom));
  TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan.Bind(tensors));
  return Compare(binding);
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) {
  const absl::Status status = tessera::Main(argc, argv);
  if (!status.ok()) std::cerr << "host_cost: " << status.message() << '\n';
  return status.ok() ? 0 : 2;
}

// What a run costs the host, from C++ and from C, against bare clEnqueueNDRangeKernel calls on the
// same kernels. python_cost.py adds Python's rows.
//
//   host_cost [CASE]
//
// The device is that of TESSERA_DEVICE. It is held back while the host is timed, so that on a CPU
// the two do not compete.

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "cl/plan/plan_case.h"
#include "cl/tuner/scratch.h"
#include "core/status.h"
#include "tessera/c_api.h"

namespace tessera {
namespace {

constexpr int kRunsPerSample = 50;
constexpr int kSamples = 101;

struct Way {
  std::string name;
  std::function<bool()> run;
  std::vector<double> microseconds;
};

std::function<bool()> BareRun(const Binding& binding) {
  struct BareLaunch {
    cl_kernel kernel;
    std::array<size_t, 3> global;
    std::array<size_t, 3> local;
  };
  std::vector<BareLaunch> launches;
  const auto add = [&](const Kernel& kernel) {
    BareLaunch& launch = launches.emplace_back(BareLaunch{kernel.get()});
    std::copy_n(kernel.range().global.begin(), 3, launch.global.begin());
    std::copy_n(kernel.range().local.begin(), 3, launch.local.begin());
    return absl::OkStatus();
  };
  binding.ForEachLaunch(add).IgnoreError();
  return [launches, queue = binding.context().queue()] {
    return std::ranges::all_of(launches, [&](const BareLaunch& launch) {
      return clEnqueueNDRangeKernel(queue, launch.kernel, 3, nullptr, launch.global.data(),
                                    launch.local.data(), 0, nullptr, nullptr) == CL_SUCCESS;
    });
  };
}

absl::Status FromC(tessera_error* error) {
  const absl::Status status(static_cast<absl::StatusCode>(tessera_error_code(error)),
                            tessera_error_message(error));
  tessera_error_release(error);
  return status;
}

// The same case on the same queue and memory, through the C API.
class CCase {
 public:
  CCase() = default;
  CCase(const CCase&) = delete;
  CCase& operator=(const CCase&) = delete;
  ~CCase() {
    tessera_binding_release(binding_);
    for (const tessera_operand& operand : operands_) tessera_tensor_release(operand.tensor);
    tessera_plan_release(plan_);
    tessera_problem_release(problem_);
    tessera_context_release(context_);
  }

  absl::Status Make(const char* line, const Context& context, const Tensors& tensors) {
    TESSERA_RETURN_IF_ERROR(FromC(tessera_context_wrap(context.queue(), &context_)));
    TESSERA_RETURN_IF_ERROR(FromC(tessera_problem_parse(line, &problem_)));
    TESSERA_RETURN_IF_ERROR(FromC(tessera_plan_create(context_, problem_, nullptr, &plan_)));
    std::vector<tessera_tensor*> wrapped;
    while (const tessera_slot* slot = tessera_problem_slot(problem_, operands_.size())) {
      TESSERA_RETURN_IF_ERROR(
          FromC(tessera_tensor_wrap(context_, tensors.at(slot->name).memory(), &slot->info,
                                    &operands_.emplace_back().tensor)));
      wrapped.push_back(operands_.back().tensor);
      inputs_ += slot->is_output == 0 ? 1 : 0;
    }
    return FromC(tessera_binding_create(plan_, wrapped.data(), wrapped.size(), &binding_));
  }

  bool RunBinding() { return FromC(tessera_binding_run(binding_)).ok(); }
  bool RunPlan() { return FromC(tessera_plan_run(plan_, operands_.data(), operands_.size())).ok(); }
  bool RunPlanToNewTensors() {
    fresh_.assign(operands_.size(), {});
    std::copy_n(operands_.begin(), inputs_, fresh_.begin());
    const bool ok = FromC(tessera_plan_run(plan_, fresh_.data(), fresh_.size())).ok();
    for (size_t i = inputs_; i < fresh_.size(); ++i) tessera_tensor_release(fresh_[i].tensor);
    return ok;
  }

 private:
  tessera_context* context_ = nullptr;
  tessera_problem* problem_ = nullptr;
  tessera_plan* plan_ = nullptr;
  tessera_binding* binding_ = nullptr;
  std::vector<tessera_operand> operands_;
  std::vector<tessera_operand> fresh_;
  size_t inputs_ = 0;
};

absl::Status Sample(const Context& context, Way& way) {
  cl_int code = CL_SUCCESS;
  const Event gate(EventHandle::Adopt(clCreateUserEvent(context.get(), &code)));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateUserEvent"));
  TESSERA_RETURN_IF_ERROR(context.EnqueueBarrier({&gate, 1}));
  bool ok = true;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kRunsPerSample; ++i) ok &= way.run();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  TESSERA_RETURN_IF_ERROR(
      ClStatus(clSetUserEventStatus(gate.get(), CL_COMPLETE), "clSetUserEventStatus"));
  TESSERA_RETURN_IF_ERROR(context.Finish());
  if (!ok) return absl::InternalError("a launch failed");
  way.microseconds.push_back(time.count() / kRunsPerSample);
  return absl::OkStatus();
}

absl::Status Compare(const Context& context, std::vector<Way> ways) {
  // A first run may upload tables, and so wait for the device.
  for (const Way& way : ways) {
    if (!way.run()) return absl::InternalError("a launch failed");
  }
  for (int i = 0; i < kSamples; ++i) {
    for (Way& way : ways) TESSERA_RETURN_IF_ERROR(Sample(context, way));
  }
  for (Way& way : ways) {
    std::ranges::sort(way.microseconds);
    const double median = way.microseconds[kSamples / 2];
    absl::PrintF("%-40s %7.2f us %+7.2f\n", way.name, median,
                 median - ways.front().microseconds[kSamples / 2]);
  }
  return absl::OkStatus();
}

absl::Status Main(int argc, char** argv) {
  if (argc > 2) return InvalidArgument("usage: host_cost ['CASE']");
  const char* line = argc == 2 ? argv[1] : "gemm dtype=f32 a=32x32 b=32x32";
  TESSERA_ASSIGN_OR_RETURN(const Context context, Context::Create());
  TESSERA_ASSIGN_OR_RETURN(const Plan plan, PlanCase(context, line));
  TESSERA_ASSIGN_OR_RETURN(const Tensors tensors,
                           ScratchTensors(context, plan.problem(), ScratchData::kRandom));
  TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan.Bind(tensors));
  if (binding.launch_count() == 0) return InvalidArgument("the case launches no kernel");
  CCase c;
  TESSERA_RETURN_IF_ERROR(c.Make(line, context, tensors));
  absl::PrintF("%s on %s, kernels in a run: %d\n", line, context.info().name,
               binding.launch_count());
  return Compare(context,
                 {{"C++: Binding::Run", [&] { return binding.Run().ok(); }},
                  {"OpenCL: bare enqueues", BareRun(binding)},
                  {"C: tessera_binding_run", [&] { return c.RunBinding(); }},
                  {"C: tessera_plan_run, given outputs", [&] { return c.RunPlan(); }},
                  {"C: tessera_plan_run, new outputs", [&] { return c.RunPlanToNewTensors(); }}});
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) {
  const absl::Status status = tessera::Main(argc, argv);
  if (!status.ok()) std::cerr << "host_cost: " << status.message() << '\n';
  return status.ok() ? 0 : 2;
}

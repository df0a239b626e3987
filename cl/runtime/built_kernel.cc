#include "cl/runtime/built_kernel.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/query.h"
#include "cl/runtime/tracer.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr char kAllowsKernel[] = " allows it ";

absl::Status CheckParameterCount(const BuiltKernel& built, cl_kernel kernel) {
  Query query = TESSERA_QUERY(clGetKernelInfo, kernel);
  const auto count = query.Get<cl_uint>(CL_KERNEL_NUM_ARGS);
  TESSERA_RETURN_IF_ERROR(query.status());
  const auto buffers =
      std::ranges::count(built.parameters, KernelArgument::Kind::kStorage, &KernelArgument::kind);
  const auto listed = built.numbers_in_struct ? buffers + 1 : std::ssize(built.parameters);
  if (count == listed) return absl::OkStatus();
  return InvalidArgument("it has ", count, " parameters, but its argument list has ", listed);
}

absl::Status ReadLimits(const Context& context, cl_kernel kernel, BuiltKernel& built) {
  Query query = TESSERA_QUERY(clGetKernelWorkGroupInfo, kernel, context.device());
  int& max_items = built.max_work_group_size;
  max_items = static_cast<int>(query.Get<size_t>(CL_KERNEL_WORK_GROUP_SIZE));
  const auto local_bytes = static_cast<int64_t>(query.Get<cl_ulong>(CL_KERNEL_LOCAL_MEM_SIZE));
  TESSERA_RETURN_IF_ERROR(query.status());

  // Where the driver understates both limits, its compiler refuses what really does not fit.
  const DeviceInfo& device = context.info();
  const bool understated = device.understates_kernel_limits;
  if (!understated && local_bytes > device.local_memory_bytes) {
    return Unimplemented("it needs ", local_bytes, " bytes of local memory, but ", device.name,
                         " has ", device.local_memory_bytes);
  }
  if (!built.required_local_size.has_value()) return absl::OkStatus();
  if (understated) max_items = device.max_work_group_size;
  const LocalSize& size = *built.required_local_size;
  if (HoldToLimits(size, device.max_work_item_sizes, max_items) == size) return absl::OkStatus();
  return Unimplemented("it needs a work-group size of ", absl::StrJoin(size, "x"), ", but ",
                       device.name, kAllowsKernel, max_items, " work-items, within ",
                       absl::StrJoin(device.max_work_item_sizes, "x"));
}

}  // namespace

bool IsBuildFailure(const absl::Status& status) {
  return absl::StrContains(status.message(), "clBuildProgram failed");
}

bool IsPastKernelsGroupLimit(const absl::Status& status) {
  return absl::IsUnimplemented(status) && absl::StrContains(status.message(), kAllowsKernel);
}

LocalSize HoldToLimits(LocalSize size, const LocalSize& max_size, int max_items) {
  for (int i = 0; i < 3; ++i) size[i] = std::min(size[i], max_size[i]);
  if (*std::min_element(size.begin(), size.end()) < 1) return size;  // The window refuses it.
  while (int64_t{size[0]} * size[1] * size[2] > max_items)
    *std::max_element(size.rbegin(), size.rend()) /= 2;
  return size;
}

absl::StatusOr<BuiltKernel> BuiltKernel::Create(const Context& context, const KernelSource& source,
                                                std::string digest) {
  const DeviceInfo& device = context.info();
  if (const int64_t bytes = ParameterBytes(source); bytes > device.max_parameter_bytes) {
    return Unimplemented("its parameters take ", bytes, " bytes, but ", device.name, " allows ",
                         device.max_parameter_bytes);
  }
  BuiltKernel built = {source.name,
                       source.arguments,
                       source.faults,
                       source.numbers_in_struct,
                       source.struct_in_buffer,
                       source.required_local_size,
                       std::move(digest)};
  const auto turn = RuntimeInternals::LockIfThreadUnsafe(device);
  Trace<&Tracer::CreatingKernel>(source);
  absl::StatusOr<BuiltProgram> program =
      RuntimeInternals::GetProgram(context, source, built.digest);
  if (!device.int64 && IsBuildFailure(program.status()) && absl::StrContains(source.text, "long")) {
    return Unimplemented("it needs 64-bit integers, which the embedded profile of ", device.name,
                         " lacks: ", program.status().message());
  }
  TESSERA_ASSIGN_OR_RETURN(built.program, std::move(program));
  TESSERA_ASSIGN_OR_RETURN(const KernelHandle kernel, built.NewKernel());
  TESSERA_RETURN_IF_ERROR(CheckParameterCount(built, kernel.get()));
  TESSERA_RETURN_IF_ERROR(ReadLimits(context, kernel.get(), built));
  return built;
}

absl::StatusOr<KernelHandle> BuiltKernel::NewKernel() const {
  cl_int code = CL_SUCCESS;
  auto kernel = KernelHandle::Adopt(
      clCreateKernel(program.program.get(), program.kernel_name.c_str(), &code));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateKernel"));
  return kernel;
}

}  // namespace tessera

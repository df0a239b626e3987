#include "cl/plan/tensor_checks.h"

#include <algorithm>

#include "cl/plan/aliasing.h"
#include "cl/runtime/host_memory.h"
#include "cl/runtime/internals.h"
#include "core/status.h"

namespace tessera {
namespace {

template <typename T>
absl::Status Differs(absl::string_view what, const T& given, const T& planned) {
  return InvalidArgument("its ", what, " is ", given, ", but the plan was made for ", planned);
}

absl::Status CheckAsPlanned(const TensorInfo& given, const TensorInfo& planned, bool relocatable) {
  if (given.dtype != planned.dtype) {
    return Differs("type", NameOf(given.dtype), NameOf(planned.dtype));
  }
  if (given.shape != planned.shape) {
    return Differs("shape", FormatDims(given.shape), FormatDims(planned.shape));
  }
  if (given.storage != planned.storage) {
    return Differs("storage", NameOf(given.storage), NameOf(planned.storage));
  }
  if (given.quantization != planned.quantization) {
    return InvalidArgument("its scales or zero point differ from those the plan was made for");
  }
  if (given.elements() == 0) return absl::OkStatus();
  if (!SameShapeAndStrides(given, planned)) {
    return Differs("list of strides", FormatDims(given.strides), FormatDims(planned.strides));
  }
  const int64_t shift = (given.offset - planned.offset) * SizeOf(given.dtype);
  const bool relocated = relocatable && given.storage == Storage::kBuffer && shift > 0 &&
                         shift % kWorkspaceAlignment == 0;
  if (shift != 0 && !relocated) return Differs("offset", given.offset, planned.offset);
  if (given.base_alignment < std::min(planned.base_alignment, kKernelAlignment)) {
    return Differs("alignment in bytes", given.base_alignment, planned.base_alignment);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSlots(const Context& context, const Problem& problem, const Tensors& tensors,
                        bool relocatable, const Packings* packed) {
  for (const auto& [name, tensor] : tensors) {
    const TensorInfo* planned = problem.Find(name);
    if (planned == nullptr) return InvalidArgument("the plan has no tensor named ", name);
    if (tensor.context().get() != context.get()) {
      return InvalidArgument(name, " belongs to another context");
    }
    TESSERA_RETURN_IF_ERROR(
        WithContext(name, CheckAsPlanned(tensor.info(), *planned, relocatable)));
  }
  for (const auto& [name, info] : problem.tensors()) {
    if (!tensors.contains(name) && (packed == nullptr || !packed->replaced.contains(name)))
      return InvalidArgument("no tensor was given for ", name);
  }
  for (const std::string& name : problem.outputs()) {
    if (!RuntimeInternals::Allows(tensors.at(name), Access::kWrite)) {
      return InvalidArgument(name, " is an output, but its memory is read-only");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAliasing(const Problem& problem, const Tensors& tensors,
                           std::span<const std::string> in_place_inputs) {
  for (const std::string& output_name : problem.outputs()) {
    const Footprint written = Footprint::Of(tensors.at(output_name));
    for (const auto& [name, other] : tensors) {
      if (name == output_name || !MayOverlap(written, Footprint::Of(other))) continue;
      if (std::count(in_place_inputs.begin(), in_place_inputs.end(), name) == 0) {
        return InvalidArgument(output_name, " overlaps ", name,
                               ", but an output must not share memory with it");
      }
      if (!SameElements(written, Footprint::Of(other))) {
        return InvalidArgument(output_name, " overlaps ", name,
                               ", which must be either the very same elements or apart");
      }
      // OpenCL does not keep two memory objects in step during a kernel.
      if (other.memory() != tensors.at(output_name).memory()) {
        return InvalidArgument(
            output_name, " overlaps ", name,
            " through another cl_mem; to run in place, give views of one tensor");
      }
      if (problem.tensor(name).constant) {
        return InvalidArgument(output_name, " overlaps ", name, ", which is constant");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckWorkspace(const Context& context, const Tensor& workspace, int64_t bytes,
                            const Tensors& tensors) {
  const TensorInfo& info = workspace.info();
  if (workspace.context().get() != context.get()) {
    return InvalidArgument("the workspace belongs to another context");
  }
  if (info.storage != Storage::kBuffer || !info.dense() ||
      !RuntimeInternals::Allows(workspace, Access::kReadWrite)) {
    return InvalidArgument("the workspace must be a dense buffer that kernels can read and write");
  }
  if (const int64_t given = info.elements() * SizeOf(info.dtype); given < bytes) {
    return InvalidArgument("the workspace has ", given, " bytes, but the plan needs ", bytes);
  }
  if (bytes == 0) return absl::OkStatus();
  Footprint used = {RuntimeInternals::Origin(workspace), TensorInfo(DataType::kU8, {bytes})};
  used.info.offset = info.offset * SizeOf(info.dtype);
  if (info.base_alignment < kWorkspaceAlignment || used.info.offset % kWorkspaceAlignment != 0) {
    return InvalidArgument("the workspace must be aligned to ", kWorkspaceAlignment, " bytes");
  }
  for (const auto& [name, tensor] : tensors) {
    if (MayOverlap(used, Footprint::Of(tensor))) {
      return InvalidArgument("the workspace overlaps ", name);
    }
  }
  return absl::OkStatus();
}

}  // namespace tessera

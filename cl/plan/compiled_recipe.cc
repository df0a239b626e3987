#include "cl/plan/compiled_recipe.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "cl/plan/tensor_checks.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/kernel.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera {
namespace {

int64_t PaddedBytes(const Temporary& temporary) {
  return RoundUp(temporary.info.span_bytes(), kWorkspaceAlignment);
}

bool SeenAsImage(const Recipe& recipe, const Temporary& temporary) {
  for (const Launch& launch : recipe.launches) {
    for (const auto& [name, view] : launch.tensors) {
      if (view.source == temporary.name && view.info.storage != Storage::kBuffer) return true;
    }
  }
  return temporary.info.storage != Storage::kBuffer;
}

absl::StatusOr<Tensor> AllocateBytes(const Context& context, int64_t bytes) {
  return Tensor::Allocate(context, TensorInfo(DataType::kU8, {bytes}));
}

absl::StatusOr<Tensor> AllocateTemporary(const Context& context, const Recipe& recipe,
                                         const Temporary& temporary) {
  // The padding lets a buffer be seen as an image of whole pixels.
  const bool exact = context.info().reports_stray_accesses && !SeenAsImage(recipe, temporary);
  const int64_t bytes = exact ? temporary.info.span_bytes() : PaddedBytes(temporary);
  TESSERA_ASSIGN_OR_RETURN(const Tensor memory, temporary.info.storage == Storage::kBuffer
                                                    ? AllocateBytes(context, bytes)
                                                    : Tensor::Allocate(context, temporary.info));
  TESSERA_ASSIGN_OR_RETURN(Tensor tensor, RuntimeInternals::KernelView(memory, temporary.info));
  if (temporary.contents.has_value()) {
    TESSERA_RETURN_IF_ERROR(tensor.UploadBytes(temporary.contents->bytes()));
  }
  return tensor;
}

}  // namespace

absl::StatusOr<CompiledRecipe> CompiledRecipe::Create(const Context& context,
                                                      const Recipe& recipe) {
  const auto turn = RuntimeInternals::LockIfThreadUnsafe(context.info());
  for (const Launch& launch : recipe.launches) {
    TESSERA_RETURN_IF_ERROR(Kernel::Create(context, launch.kernel).status());
  }
  CompiledRecipe compiled(context, recipe);
  compiled.PlaceTemporaries();
  return compiled;
}

void CompiledRecipe::PlaceTemporaries() {
  const int64_t limit = std::min(kWideSpan - 1, context_.info().max_allocation_bytes);
  for (const Temporary& temporary : recipe_->temporaries) {
    if (temporary.persistent || SeenAsImage(*recipe_, temporary)) continue;
    if (workspace_bytes_ + PaddedBytes(temporary) > limit) continue;
    workspace_offsets_[temporary.name] = workspace_bytes_;
    workspace_bytes_ += PaddedBytes(temporary);
  }
}

// A temporary in the workspace is given as its bytes there, so its offset is its place.
absl::StatusOr<Tensors> CompiledRecipe::GatherMemory(const Tensors& slots,
                                                     const BindOptions& options) const {
  std::optional<Tensor> workspace = workspace_bytes_ > 0 ? options.workspace : std::nullopt;
  Tensors memory = slots;
  for (const Temporary& temporary : recipe_->temporaries) {
    const auto place = workspace_offsets_.find(temporary.name);
    if (place == workspace_offsets_.end()) {
      TESSERA_ASSIGN_OR_RETURN(Tensor own, AllocateTemporary(context_, *recipe_, temporary));
      memory.emplace(temporary.name, std::move(own));
      continue;
    }
    if (!workspace.has_value()) {
      TESSERA_ASSIGN_OR_RETURN(workspace, AllocateBytes(context_, workspace_bytes_));
    }
    TensorInfo part(DataType::kU8, {PaddedBytes(temporary)});
    part.offset = workspace->info().offset * SizeOf(workspace->info().dtype) + place->second;
    TESSERA_ASSIGN_OR_RETURN(Tensor bytes, workspace->View(part));
    memory.emplace(temporary.name, std::move(bytes));
  }
  return memory;
}

absl::StatusOr<Kernel> CompiledRecipe::BindLaunch(const Launch& launch, const Tensors& memory,
                                                  const std::string& subject) const {
  KernelArguments arguments = {
      .window = launch.window, .local_size_hint = launch.local_size_hint, .subject = subject};
  for (const auto& [name, view] : launch.tensors) {
    const auto source = memory.find(view.source);
    if (source == memory.end()) {
      return absl::InternalError(absl::StrCat("kernel ", launch.kernel.name, " uses ", view.source,
                                              ", which is neither a slot nor a temporary"));
    }
    TensorInfo info = view.info;
    if (workspace_offsets_.contains(view.source)) {
      info.offset += source->second.info().offset / SizeOf(info.dtype);
    }
    absl::StatusOr<Tensor> tensor = RuntimeInternals::KernelView(source->second, std::move(info));
    if (!tensor.ok()) return WithContext(view.source, tensor.status());
    arguments.tensors.emplace(name, *std::move(tensor));
  }
  TESSERA_ASSIGN_OR_RETURN(Kernel kernel, Kernel::Create(context_, launch.kernel));
  TESSERA_RETURN_IF_ERROR(kernel.Bind(arguments));
  return kernel;
}

absl::StatusOr<Binding> CompiledRecipe::Bind(const Tensors& slots,
                                             const BindOptions& options) const {
  TESSERA_ASSIGN_OR_RETURN(Tensors memory, GatherMemory(slots, options));
  std::vector<Kernel> once;
  std::vector<Kernel> each_run;
  std::vector<int64_t> repeats;
  for (const Launch& launch : recipe_->launches) {
    TESSERA_ASSIGN_OR_RETURN(Kernel kernel, BindLaunch(launch, memory, options.name));
    if (kernel.empty() || launch.repeats < 1) continue;
    if (launch.phase == Launch::Phase::kRun) repeats.push_back(launch.repeats);
    (launch.phase == Launch::Phase::kBind ? once : each_run).push_back(std::move(kernel));
  }
  TESSERA_RETURN_IF_ERROR(context_.EnqueueBarrier(options.wait_for));
  for (const Kernel& kernel : once)
    TESSERA_RETURN_IF_ERROR(RuntimeInternals::Prepare(context_, [&] { return kernel.Enqueue(); }));
  return Binding(context_, std::move(memory), std::move(each_run), std::move(repeats));
}

absl::Status RunSelfTest(const Context& context, const SelfTest& test) {
  TESSERA_ASSIGN_OR_RETURN(const Context own, context.WithNewQueue());
  TESSERA_ASSIGN_OR_RETURN(const CompiledRecipe compiled, CompiledRecipe::Create(own, test.recipe));
  TESSERA_ASSIGN_OR_RETURN(const Binding binding, compiled.Bind({}, {}));
  TESSERA_RETURN_IF_ERROR(binding.Run());
  TESSERA_ASSIGN_OR_RETURN(const HostTensor result,
                           CompiledRecipe::MemoryOf(binding, "result").Download());
  for (int64_t i = 0; i < test.expected.elements(); ++i) {
    if (result.Get(i) == test.expected.Get(i)) continue;
    return Unimplemented("element ", i, " is ", result.Get(i), ", not ", test.expected.Get(i));
  }
  return absl::OkStatus();
}

}  // namespace tessera

#include "cl/plan/compiled_recipe.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "cl/plan/tensor_checks.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/kernel.h"
#include "cl/runtime/program_cache.h"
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

absl::StatusOr<CompiledRecipe> CompiledRecipe::Create(const Context& context, const Recipe& recipe,
                                                      std::vector<KernelSource>* unbuilt) {
  std::vector<std::string> digests;
  for (const Launch& launch : recipe.launches) {
    digests.push_back(SourceDigest(launch.kernel));
    if (unbuilt != nullptr && !RuntimeInternals::HasProgram(context, launch.kernel, digests.back()))
      unbuilt->push_back(launch.kernel);
  }
  if (unbuilt != nullptr && !unbuilt->empty())
    return absl::UnavailableError("its kernels are not built");
  CompiledRecipe compiled(context, recipe);
  for (size_t i = 0; i < digests.size(); ++i) {
    TESSERA_ASSIGN_OR_RETURN(
        compiled.kernels_.emplace_back(),
        Kernel::Build(context, recipe.launches[i].kernel, std::move(digests[i])));
  }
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

std::vector<CompiledRecipe::Source> CompiledRecipe::SourcesOf(const Tensors& slots,
                                                              const TensorInfos& planned) {
  std::vector<Source> sources;
  sources.reserve(slots.size());
  for (const auto& [name, tensor] : slots) {
    const TensorInfo& info = tensor.info();
    const int64_t shift = info.elements() == 0 ? 0 : info.offset - planned.at(name).offset;
    sources.push_back({name, &tensor, shift * SizeOf(info.dtype)});
  }
  return sources;
}

absl::StatusOr<Kernel> CompiledRecipe::BindLaunch(const Context& context, size_t index,
                                                  std::span<const Source> sources,
                                                  const std::string& subject,
                                                  KernelPool* pool) const {
  const Launch& launch = recipe_->launches[index];
  KernelArguments arguments = {
      .window = launch.window, .local_size_hint = launch.local_size_hint, .subject = subject};
  for (const auto& [name, view] : launch.tensors) {
    const auto source = std::ranges::find(sources, view.source, &Source::name);
    if (source == sources.end()) {
      return absl::InternalError(absl::StrCat("kernel ", launch.kernel.name, " uses ", view.source,
                                              ", which is neither a slot nor a temporary"));
    }
    TensorInfo info = view.info;
    info.offset += source->shift / SizeOf(info.dtype);
    absl::StatusOr<Tensor> tensor = RuntimeInternals::KernelView(*source->memory, std::move(info));
    if (!tensor.ok()) return WithContext(view.source, tensor.status());
    arguments.tensors.emplace_hint(arguments.tensors.end(), name, *std::move(tensor));
  }
  TESSERA_ASSIGN_OR_RETURN(Kernel kernel,
                           Kernel::Create(context, launch.kernel, kernels_[index], pool));
  TESSERA_RETURN_IF_ERROR(kernel.Bind(std::move(arguments)));
  return kernel;
}

absl::StatusOr<Binding> CompiledRecipe::Bind(const Tensors& slots, const TensorInfos& planned,
                                             const BindOptions& options,
                                             const std::string& subject) const {
  const Context& context = options.context.has_value() ? *options.context : context_;
  Binding::State state = {context};
  std::vector<Source> sources = SourcesOf(slots, planned);
  std::optional<Tensor> own_workspace;
  if (workspace_bytes_ > 0 ? !options.workspace.has_value() : !workspace_offsets_.empty()) {
    TESSERA_ASSIGN_OR_RETURN(own_workspace, AllocateBytes(context, workspace_bytes_));
  }
  const std::optional<Tensor>& workspace = own_workspace ? own_workspace : options.workspace;
  for (const Temporary& temporary : recipe_->temporaries) {
    const std::string& name = temporary.name;
    if (const auto place = workspace_offsets_.find(name); place != workspace_offsets_.end()) {
      const TensorInfo& info = workspace->info();
      sources.push_back({name, &*workspace, info.offset * SizeOf(info.dtype) + place->second});
    } else if (options.packed == nullptr || !packings_.temporaries.contains(name)) {
      TESSERA_ASSIGN_OR_RETURN(Tensor own, AllocateTemporary(context, *recipe_, temporary));
      sources.push_back({name, &state.temporaries.emplace(name, std::move(own)).first->second});
    } else if (const auto packed = options.packed->find(name); packed != options.packed->end()) {
      sources.push_back({name, &packed->second});
    }
  }
  std::vector<Kernel> once;
  for (size_t i = 0; i < recipe_->launches.size(); ++i) {
    const Launch& launch = recipe_->launches[i];
    if (options.packed != nullptr && packings_.Includes(launch)) continue;
    TESSERA_ASSIGN_OR_RETURN(Kernel kernel,
                             BindLaunch(context, i, sources, subject, options.kernels));
    if (kernel.empty() || launch.repeats < 1) continue;
    if (launch.phase == Launch::Phase::kRun) {
      state.repeats.push_back(launch.repeats);
      state.launches.push_back(i);
    }
    (launch.phase == Launch::Phase::kBind ? once : state.kernels).push_back(std::move(kernel));
  }
  TESSERA_RETURN_IF_ERROR(context.EnqueueBarrier(options.wait_for));
  for (const Kernel& kernel : once)
    TESSERA_RETURN_IF_ERROR(RuntimeInternals::Prepare(context, [&] { return kernel.Enqueue(); }));
  return Binding(std::move(state));
}

absl::StatusOr<Tensors> CompiledRecipe::Pack(const Context& context, const Tensors& slots,
                                             const TensorInfos& planned,
                                             const std::string& subject) const {
  std::vector<Source> sources = SourcesOf(slots, planned);
  Tensors packed;
  for (const Temporary& temporary : recipe_->temporaries) {
    if (!packings_.temporaries.contains(temporary.name)) continue;
    TESSERA_ASSIGN_OR_RETURN(Tensor own, AllocateTemporary(context, *recipe_, temporary));
    sources.push_back(
        {temporary.name, &packed.emplace(temporary.name, std::move(own)).first->second});
  }
  std::vector<Kernel> kernels;
  for (size_t i = 0; i < recipe_->launches.size(); ++i) {
    if (!packings_.Includes(recipe_->launches[i])) continue;
    TESSERA_ASSIGN_OR_RETURN(Kernel kernel, BindLaunch(context, i, sources, subject));
    kernels.push_back(std::move(kernel));
  }
  const ErrorScope error_scope(context);
  absl::Status status;
  for (const Kernel& kernel : kernels) {
    if (status.ok()) status = kernel.Enqueue();
  }
  status.Update(context.Finish());
  TESSERA_RETURN_IF_ERROR(status);
  return packed;
}

absl::Status RunSelfTest(const Context& context, const SelfTest& test) {
  TESSERA_ASSIGN_OR_RETURN(const Context own, context.WithNewQueue());
  TESSERA_ASSIGN_OR_RETURN(const CompiledRecipe compiled, CompiledRecipe::Create(own, test.recipe));
  TESSERA_ASSIGN_OR_RETURN(const Binding binding, compiled.Bind({}, {}, {}, ""));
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

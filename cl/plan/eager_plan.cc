#include "cl/plan/eager_plan.h"

#include <algorithm>
#include <atomic>
#include <cstddef>

#include "absl/functional/function_ref.h"
#include "cl/plan/aliasing.h"
#include "cl/runtime/internals.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr size_t kMostThreads = 16;

// Where a kernel's buffer comes from, if not from a slot.
constexpr int kFromWorkspace = -1;
constexpr int kFromBinding = -2;

// Unlike a std::thread::id, it is never given to a later thread.
uint64_t ThreadNumber() {
  static std::atomic<uint64_t> last = 0;
  thread_local const uint64_t number = ++last;
  return number;
}

bool AnyView(const Launch& launch, absl::FunctionRef<bool(const TensorView&)> holds) {
  return std::ranges::any_of(launch.tensors, [&](const auto& view) { return holds(view.second); });
}

bool SameLayout(const TensorInfo& a, const TensorInfo& b) {
  return a.dtype == b.dtype && a.offset == b.offset && a.storage == b.storage &&
         a.shape == b.shape && a.strides == b.strides;
}

}  // namespace

struct EagerPlan::Bound {
  Binding binding;
  std::vector<TensorInfo> infos;  // By slot.
  // For each buffer of each kernel: the index of a slot, kFromWorkspace or kFromBinding.
  std::vector<std::vector<int>> sources;
  std::vector<const Tensor*> buffers;  // Only so that a run allocates nothing.
};

EagerPlan::EagerPlan(Plan plan, std::shared_ptr<MemoryPool> pool)
    : plan_(std::move(plan)), pool_(std::move(pool)) {
  const Problem& problem = plan_.problem();
  const Recipe& recipe = plan_.recipe();
  for (const std::string& name : problem.inputs()) {
    const TensorInfo& info = problem.tensor(name);
    const bool in_place = !info.constant && std::ranges::count(recipe.in_place_inputs, name) > 0;
    slots_.push_back({.name = name, .planned = &info, .in_place = in_place});
  }
  for (const std::string& name : problem.outputs())
    slots_.push_back({.name = name, .planned = &problem.tensor(name), .is_output = true});

  const auto is_image = [](const TensorView& view) {
    return view.info.storage != Storage::kBuffer;
  };
  const auto is_slot = [&](const TensorView& view) { return problem.Find(view.source) != nullptr; };
  bool packs = false;
  for (const Launch& launch : recipe.launches) {
    uses_images_ |= AnyView(launch, is_image);
    packs |= launch.phase == Launch::Phase::kBind && AnyView(launch, is_slot);
  }
  // Images and packed constants are made from one set of tensors.
  keeps_bindings_ = !uses_images_ && !packs;
}

absl::StatusOr<Binding> EagerPlan::Bind(std::span<const Tensor* const> tensors,
                                        const BindOptions& options) const {
  Tensors named;
  for (size_t i = 0; i < slots_.size(); ++i) {
    TensorInfo info = tensors[i]->info();
    // Binding refuses any other difference.
    if (info.dtype == slots_[i].planned->dtype) info.quantization = slots_[i].planned->quantization;
    TESSERA_ASSIGN_OR_RETURN(Tensor tensor, tensors[i]->View(std::move(info)));
    named.emplace(slots_[i].name, std::move(tensor));
  }
  return plan_.Bind(named, options);
}

absl::Status EagerPlan::Run(std::span<const Tensor* const> tensors) const {
  std::shared_ptr<MemoryPool::Lease> workspace;
  if (const int64_t bytes = plan_.workspace_bytes(); bytes > 0) {
    TESSERA_ASSIGN_OR_RETURN(workspace, pool_->Lend(TensorInfo(DataType::kU8, {bytes})));
  }
  std::shared_ptr<Bound> bound = FindBound();
  if (bound == nullptr || !Fits(*bound, tensors)) {
    BindOptions options;
    if (workspace != nullptr) options.workspace = workspace->tensor();
    TESSERA_ASSIGN_OR_RETURN(Binding binding, Bind(tensors, options));
    bound = Keep(binding, tensors);
    if (bound == nullptr) return binding.Run();
  }
  std::vector<const Tensor*>& buffers = bound->buffers;
  for (size_t i = 0; i < bound->sources.size(); ++i) {
    buffers.clear();
    for (const int source : bound->sources[i]) {
      buffers.push_back(source >= 0                ? tensors[source]
                        : source == kFromWorkspace ? &workspace->tensor()
                                                   : nullptr);
    }
    TESSERA_RETURN_IF_ERROR(bound->binding.state_->kernels[i].Retarget(buffers));
  }
  return bound->binding.Run();
}

std::shared_ptr<EagerPlan::Bound> EagerPlan::FindBound() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [thread, bound] : bound_) {
    if (thread == ThreadNumber()) return bound;
  }
  return nullptr;
}

// Null if the binding serves only these tensors, or owns scratch memory.
std::shared_ptr<EagerPlan::Bound> EagerPlan::Keep(Binding binding,
                                                  std::span<const Tensor* const> tensors) const {
  if (!keeps_bindings_) return nullptr;
  const Binding::State& state = *binding.state_;
  for (const Temporary& temporary : plan_.recipe().temporaries) {
    const bool own = state.temporaries.contains(temporary.name) || plan_.workspace_bytes() == 0;
    if (own && !temporary.persistent) return nullptr;
  }
  const auto source_of = [&](const Launch& launch, const std::string& argument) {
    const auto view = launch.tensors.find(argument);
    if (view == launch.tensors.end() || state.temporaries.contains(view->second.source))
      return kFromBinding;
    const auto slot = std::ranges::find(slots_, view->second.source, &Slot::name);
    return slot == slots_.end() ? kFromWorkspace : static_cast<int>(slot - slots_.begin());
  };
  auto bound = std::make_shared<Bound>(Bound{std::move(binding)});
  for (const Tensor* tensor : tensors) bound->infos.push_back(tensor->info());
  for (const size_t index : state.launches) {
    const Launch& launch = plan_.recipe().launches[index];
    std::vector<int>& sources = bound->sources.emplace_back();
    for (const KernelArgument& argument : launch.kernel.arguments) {
      if (argument.kind == KernelArgument::Kind::kStorage)
        sources.push_back(source_of(launch, argument.name));
    }
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(bound_, [](const auto& entry) { return entry.first == ThreadNumber(); });
  if (bound_.size() == kMostThreads) bound_.erase(bound_.begin());
  bound_.emplace_back(ThreadNumber(), bound);
  return bound;
}

// Whether Bind would accept the tensors, and pass the kernels the same numbers. What does not fit
// goes to Bind, which words any error.
bool EagerPlan::Fits(const Bound& bound, std::span<const Tensor* const> tensors) const {
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Tensor& tensor = *tensors[i];
    // Bind also takes memory that is closed in one direction, if the kernels respect that.
    const Access access = slots_[i].is_output ? Access::kReadWrite : Access::kRead;
    if (!SameLayout(tensor.info(), bound.infos[i]) ||
        tensor.info().base_alignment < bound.infos[i].base_alignment ||
        tensor.context().get() != plan_.context().get() ||
        !RuntimeInternals::Allows(tensor, access)) {
      return false;
    }
    for (size_t j = 0; slots_[i].is_output && j < i; ++j) {
      const Tensor& other = *tensors[j];
      if (RuntimeInternals::Origin(tensor).owner != RuntimeInternals::Origin(other).owner) continue;
      const bool same =
          tensor.memory() == other.memory() && SameLayout(tensor.info(), other.info());
      if (same ? !slots_[j].in_place : MayOverlap(Footprint::Of(tensor), Footprint::Of(other)))
        return false;
    }
  }
  return true;
}

}  // namespace tessera

// A recipe whose kernels are built and whose temporaries have their places.
//
// Kernels reach a temporary in the workspace through their offset arguments, not a sub-buffer,
// whose alignment rule differs between drivers. Those offsets may be 32 bits wide, so the workspace
// stays below 2 GiB. A temporary that would not fit, or is seen as an image, gets memory of its
// own.

#ifndef TESSERA_CL_PLAN_COMPILED_RECIPE_H_
#define TESSERA_CL_PLAN_COMPILED_RECIPE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/plan/binding.h"
#include "cl/plan/packings.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "cl/targets/self_test.h"

namespace tessera {

class CompiledRecipe {
 public:
  // `recipe` must outlive the result. `unbuilt` is as in PlanOptions.
  static absl::StatusOr<CompiledRecipe> Create(const Context& context, const Recipe& recipe,
                                               std::vector<KernelSource>* unbuilt = nullptr);

  const Context& context() const { return context_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

  const Packings& packings() const { return packings_; }

  // The caller has checked `slots` and the workspace. Nothing is launched unless all is in order.
  // A slot may lie further into its memory than `planned` says. Errors of runs start with
  // `subject`.
  absl::StatusOr<Binding> Bind(const Tensors& slots, const TensorInfos& planned,
                               const BindOptions& options, const std::string& subject) const;
  // As Plan::Pack.
  absl::StatusOr<Tensors> Pack(const Context& context, const Tensors& slots,
                               const TensorInfos& planned, const std::string& subject) const;

  // The memory of a temporary that is not in the workspace.
  static const Tensor& MemoryOf(const Binding& binding, const std::string& temporary) {
    return binding.state_->temporaries.at(temporary);
  }

 private:
  // The memory of a slot or a temporary, and the bytes to add to the offsets of its views.
  struct Source {
    absl::string_view name;
    const Tensor* memory;
    int64_t shift = 0;
  };

  CompiledRecipe(Context context, const Recipe& recipe)
      : context_(std::move(context)), recipe_(&recipe), packings_(Packings::Of(recipe)) {}

  static std::vector<Source> SourcesOf(const Tensors& slots, const TensorInfos& planned);
  void PlaceTemporaries();
  absl::StatusOr<Kernel> BindLaunch(const Context& context, size_t index,
                                    std::span<const Source> sources, const std::string& subject,
                                    KernelPool* pool = nullptr) const;

  Context context_;
  const Recipe* recipe_;
  Packings packings_;
  std::vector<std::shared_ptr<const BuiltKernel>> kernels_;  // By launch.
  std::map<std::string, int64_t> workspace_offsets_;         // In bytes, by temporary.
  int64_t workspace_bytes_ = 0;
};

// Runs a target's self-test on a queue of its own, since the caller's may be waiting for an event.
absl::Status RunSelfTest(const Context& context, const SelfTest& test);

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_COMPILED_RECIPE_H_

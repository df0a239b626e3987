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
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/plan/binding.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "cl/targets/self_test.h"

namespace tessera {

class CompiledRecipe {
 public:
  // `recipe` must outlive the result.
  static absl::StatusOr<CompiledRecipe> Create(const Context& context, const Recipe& recipe);

  const Context& context() const { return context_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

  // The caller has checked `slots` and the workspace. Nothing is launched unless all is in order.
  // `options.name` is all that the errors of runs start with.
  absl::StatusOr<Binding> Bind(const Tensors& slots, const BindOptions& options) const;

  // The memory of a temporary that is not in the workspace.
  static const Tensor& MemoryOf(const Binding& binding, const std::string& temporary) {
    return binding.memory_.at(temporary);
  }

 private:
  CompiledRecipe(Context context, const Recipe& recipe)
      : context_(std::move(context)), recipe_(&recipe) {}

  void PlaceTemporaries();
  absl::StatusOr<Tensors> GatherMemory(const Tensors& slots, const BindOptions& options) const;
  absl::StatusOr<Kernel> BindLaunch(const Launch& launch, const Tensors& memory,
                                    const std::string& subject) const;

  Context context_;
  const Recipe* recipe_;
  std::map<std::string, int64_t> workspace_offsets_;  // In bytes, by temporary.
  int64_t workspace_bytes_ = 0;
};

// Runs a target's self-test on a queue of its own, since the caller's may be waiting for an event.
absl::Status RunSelfTest(const Context& context, const SelfTest& test);

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_COMPILED_RECIPE_H_

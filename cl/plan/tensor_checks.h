// Validates the tensors and the workspace that a caller binds to a plan.

#ifndef TESSERA_CL_PLAN_TENSOR_CHECKS_H_
#define TESSERA_CL_PLAN_TENSOR_CHECKS_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "cl/plan/packings.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "core/ops/problem.h"

namespace tessera {

inline constexpr int64_t kWorkspaceAlignment = 128;

// Each of the problem's slots has a tensor of this context, as planned, and there are no others.
// `packed`, unless null, excuses the slots that it replaces.
absl::Status CheckSlots(const Context& context, const Problem& problem, const Tensors& tensors,
                        bool relocatable, const Packings* packed);

// No output shares memory with another tensor, except an input named in `in_place_inputs` that is
// the very same elements.
absl::Status CheckAliasing(const Problem& problem, const Tensors& tensors,
                           std::span<const std::string> in_place_inputs);

// The first `bytes` of `workspace` can be scratch memory beside `tensors`.
absl::Status CheckWorkspace(const Context& context, const Tensor& workspace, int64_t bytes,
                            const Tensors& tensors);

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_TENSOR_CHECKS_H_

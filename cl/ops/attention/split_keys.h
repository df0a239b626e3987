// Splits a task's keys among work-groups, for when it has too few queries to fill the device. A
// second kernel merges the parts, as the online softmax merges its steps.

#ifndef TESSERA_CL_OPS_ATTENTION_SPLIT_KEYS_H_
#define TESSERA_CL_OPS_ATTENTION_SPLIT_KEYS_H_

#include "absl/functional/function_ref.h"
#include "cl/ops/attention/task.h"

namespace tessera::attention {

// Calls `add_kernel` for the task in up to `parts` parts, of whole steps of `step` keys.
void AddInParts(RecipeWriter& r, const Task& task, int parts, int step,
                absl::FunctionRef<void(const Task&)> add_kernel);

}  // namespace tessera::attention

#endif  // TESSERA_CL_OPS_ATTENTION_SPLIT_KEYS_H_

// Orders a run with the queues that its tensors were made on. The host never waits.

#ifndef TESSERA_TESSERA_C_API_QUEUES_H_
#define TESSERA_TESSERA_C_API_QUEUES_H_

#include <vector>

#include "absl/status/status.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"

namespace tessera::c_api {

// Makes what is put on the queue of `later` wait for what is now on that of `earlier`.
absl::Status OrderQueues(const Context& earlier, const Context& later);

// The other queues that a run's tensors are on. Those of another OpenCL context are left out, for
// the run to refuse.
class OtherQueues {
 public:
  explicit OtherQueues(const Context& own) : own_(own) {}

  // Returns whether it is on another.
  bool Add(const Tensor& tensor);
  // The run's queue waits for them; they wait for it.
  absl::Status BeforeRun() const;
  absl::Status AfterRun() const;

 private:
  const Context& own_;
  std::vector<const Context*> others_;
};

}  // namespace tessera::c_api

#endif  // TESSERA_TESSERA_C_API_QUEUES_H_

// A Runner runs a model's specializations on one queue, in turn, so they all share one Scratch. It
// binds the caller's tensors where kernels can use them as they are, and copies the others.
// One thread at a time may use it.

#ifndef TESSERA_GRAPH_MODEL_RUNNER_H_
#define TESSERA_GRAPH_MODEL_RUNNER_H_

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "graph/compile/executable.h"
#include "graph/compile/scratch.h"
#include "graph/compile/specialization.h"
#include "graph/flow/segment.h"

namespace tessera::graph {

class Runner {
 public:
  // Enqueues or runs the steps of a bound executable, whose inputs are in place.
  using Launcher = std::function<absl::Status(const Executable&)>;

  Runner(Context context, Compiler& compiler)
      : context_(context), compiler_(compiler), scratch_(std::move(context)) {}

  const Context& context() const { return context_; }

  // Enqueues a run, and returns its executable. The outputs that `outputs` lacks are left in that,
  // until the next call. The binding is kept for as long as `owner` lives.
  absl::StatusOr<const Executable*> Enqueue(
      const std::shared_ptr<const Specialization>& specialization,
      const std::weak_ptr<const void>& owner, const RunValues& inputs, const Tensors& outputs,
      const Launcher& launch);
  // Enqueues a copy between tensors of one type and shape, which do not overlap.
  absl::Status Copy(const Tensor& from, const Tensor& to);
  // Lets go of the tensors that the latest run was given.
  void ForgetTensors();

 private:
  struct Bound {
    std::weak_ptr<const void> owner;
    Executable executable;
  };

  Executable& Switch(const std::shared_ptr<const Specialization>& specialization,
                     const std::weak_ptr<const void>& owner);
  void MakeRoom(const Specialization& specialization, const Tensors& inputs,
                const Tensors& outputs);

  Context context_;
  Compiler& compiler_;
  Scratch scratch_;
  std::map<const Specialization*, Bound> bound_;
  const Specialization* last_ = nullptr;
  std::list<std::shared_ptr<const Plan>> copies_;  // Keeps the latest in the cache.
};

// Whether the two have an element in common.
bool Overlap(const Tensor& a, const Tensor& b);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_MODEL_RUNNER_H_

// Lets a caller of Check follow each run, and learn what it must leave in memory.
//
// For each pass the calls are StartingPass, Expecting for each output, and then Running for each
// run. With a Tracer (cl/runtime/tracer.h) they say all that a reproducer needs.

#ifndef TESSERA_CONFORMANCE_CHECK_RUN_OBSERVER_H_
#define TESSERA_CONFORMANCE_CHECK_RUN_OBSERVER_H_

#include <cstdint>
#include <span>
#include <string>

#include "cl/plan/binding.h"
#include "cl/runtime/tensor.h"
#include "conformance/check/compare.h"
#include "core/tensor_info.h"
#include "reference/reference.h"

namespace tessera::conformance {

class RunObserver {
 public:
  // The workspace is announced as a slot of this name. Only its guards are checked.
  static constexpr char kWorkspace[] = "workspace";

  struct Output {
    const std::string& slot;
    const reference::Expected& expected;
    std::span<const int64_t> indices;  // Of the expected elements, if they are a sample.
    const Judge& judge;
    bool rest_finite = false;  // Whether the elements outside the sample must be finite.
  };

  virtual ~RunObserver() = default;

  // Before the slot's guarded tensor is made.
  virtual void Allocating(const std::string& slot, const TensorInfo& info) = 0;
  virtual void StartingPass(const std::string& name) = 0;
  // It may come again after a run, if the sample has grown.
  virtual void Expecting(const Output& output) = 0;
  // Just before the binding runs. `guarded` has each slot's own tensor. If `again`, the outputs
  // must have the same bits as after the last run.
  virtual void Running(const Binding& binding, const Tensors& guarded, bool again) = 0;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_RUN_OBSERVER_H_

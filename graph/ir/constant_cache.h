// Hash-consing for a model's constants. A model is optimised again for every shape, and its passes
// derive the same constants each time: transposed weights, folded batch norms, f16 copies. The
// cache makes each of them one object, so that a device can keep its copy by the object's address.
//
//   TESSERA_ASSIGN_OR_RETURN(const SharedTensor first, cache.Derive(transposition, "dst", host));
//   TESSERA_ASSIGN_OR_RETURN(const SharedTensor again, cache.Derive(transposition, "dst", host));
//   // first == again, and no element has been read.
//
// - A constant in memory is known by its contents, one in a file by its address, and a derived one
//   by its operator and operands.
// - A large derived constant holds its operands and no elements. HostTensor::Load computes them.
// - Views compose: the transpose of a transpose is the constant itself.
// - The cache keeps no constant alive, so one that depends on a shape dies with its graph. It does
//   keep a few megabytes of small findings about constants.
//
// Any number of threads may use it at once. Constants may outlive it.

#ifndef TESSERA_GRAPH_IR_CONSTANT_CACHE_H_
#define TESSERA_GRAPH_IR_CONSTANT_CACHE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/host_tensor.h"
#include "graph/ir/eval/evaluate.h"

namespace tessera::graph {

class ConstantCache {
 public:
  // A derived constant with at most so many elements holds them.
  static constexpr int64_t kSmallElements = 4096;

  ConstantCache();
  ~ConstantCache();
  ConstantCache(const ConstantCache&) = delete;
  ConstantCache& operator=(const ConstantCache&) = delete;

  // The one object that stands for all constants that are known to equal this one.
  SharedTensor Intern(const SharedTensor& constant);

  // The output `slot` of a node on constants. If it is large, `evaluator` runs on each Load.
  absl::StatusOr<SharedTensor> Derive(const Computation& node, const std::string& slot,
                                      const Evaluator& evaluator);

  // The small tensors that `find` computes from `constants`, of which any may be null. It is not
  // called if the same question was asked lately.
  using Finding = std::vector<SharedTensor>;
  absl::StatusOr<Finding> Remember(absl::string_view question,
                                   std::span<const SharedTensor> constants,
                                   absl::FunctionRef<absl::StatusOr<Finding>()> find);

 private:
  class Tables;
  std::unique_ptr<Tables> tables_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_CONSTANT_CACHE_H_

// How a new node is checked, and what its outputs are. A network repeats its layers, so the answers
// are memoised, and most nodes cost one look-up.

#ifndef TESSERA_GRAPH_IR_INFERENCE_H_
#define TESSERA_GRAPH_IR_INFERENCE_H_

#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"
#include "graph/ir/fingerprint.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

struct Inference {
  Operator op;          // With its defaults filled in.
  TensorInfos outputs;  // Dense.
};

// As TensorInfos, without copies.
using BorrowedInfos = absl::InlinedVector<std::pair<absl::string_view, const TensorInfo*>, 6>;

BorrowedInfos Borrow(const TensorInfos& infos);
// `values` is a Graph or a Rewriter.
template <typename Values>
BorrowedInfos Borrow(const Values& values, const ValueIds& ids) {
  BorrowedInfos infos;
  for (const auto& [slot, id] : ids) infos.emplace_back(slot, &values.value(id).info);
  return infos;
}

class InferenceCache {
 public:
  // Checks the operator's rules. `inputs` are dense, and `outputs` give only their type and
  // quantization. The result lives as long as the cache.
  absl::StatusOr<const Inference*> Infer(const Operator& op, const BorrowedInfos& inputs,
                                         const BorrowedInfos& outputs);

 private:
  absl::node_hash_map<std::string, Inference> known_;
  Fingerprint key_;  // Kept for its memory.
};

// The type, shape and quantization of `info`, as a dense tensor.
TensorInfo Logical(TensorInfo info);

// The name of the value that a node writes to `slot`.
std::string OutputName(const std::string& node, const std::string& slot);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_INFERENCE_H_

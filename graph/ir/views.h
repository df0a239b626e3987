// Which operators can be views: reshapes, permutations, slices, splits and broadcasts may only
// change the strides and offset with which their input's memory is read. They then need no kernel.

#ifndef TESSERA_GRAPH_IR_VIEWS_H_
#define TESSERA_GRAPH_IR_VIEWS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/host_tensor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera::graph {

// "relabel": src's elements with dst's quantization. It has no kernel, and is always a view.
struct Relabel {
  static const Signature& signature();
  void Visit(AttributeVisitor& /*visitor*/) {}
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;
};

// The strides and offset that describe the output `slot` within the memory of `src`, or nothing if
// it needs a copy. `dst` gives the output's shape and quantization. The node must be valid.
std::optional<TensorInfo> ViewOf(const Operator& op, const TensorInfo& src, absl::string_view slot,
                                 const TensorInfo& dst);

// A dense copy of the elements that `view` picks from `data`.
HostTensor CopyOfView(const HostTensor& data, const TensorInfo& view);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_VIEWS_H_

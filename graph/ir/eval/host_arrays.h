// The host evaluator's operators that are fast enough for weights: each works on runs of elements,
// and on several threads. They give nothing for a case that they leave to the fallback.

#ifndef TESSERA_GRAPH_IR_EVAL_HOST_ARRAYS_H_
#define TESSERA_GRAPH_IR_EVAL_HOST_ARRAYS_H_

#include <optional>

#include "core/host_tensor.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/indexing.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "core/ops/problem.h"

namespace tessera::graph::host {

struct Arrays {
  const Problem& problem;
  const HostTensors& inputs;
  TensorInfo dst;  // The problem's, though perhaps of a wider float type.
};

// In host_elementwise.cc. They ignore `quantized` and `saturate`.
std::optional<HostTensor> ComputeArray(const Unary& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Binary& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Relation& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Classify& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Where& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const TypeCast& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Quantize& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Dequantize& op, const Arrays& arrays);
// Only an outer product of floats, as gives the angles of a rotary embedding for each length.
std::optional<HostTensor> ComputeArray(const MatMul& op, const Arrays& arrays);

// In host_movement.cc.
std::optional<HostTensor> ComputeArray(const Slice& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Repeat& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Concat& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Gather& op, const Arrays& arrays);
std::optional<HostTensor> ComputeArray(const Triangular& op, const Arrays& arrays);

}  // namespace tessera::graph::host

#endif  // TESSERA_GRAPH_IR_EVAL_HOST_ARRAYS_H_

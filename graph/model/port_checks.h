// Checks a caller's tensors against a model's inputs and outputs.

#ifndef TESSERA_GRAPH_MODEL_PORT_CHECKS_H_
#define TESSERA_GRAPH_MODEL_PORT_CHECKS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "graph/flow/segment.h"
#include "graph/ir/port.h"

namespace tessera::graph {

struct ModelPorts {
  // Each input is known, and has its port's type and sizes. Only optional ones are missing.
  absl::Status CheckInputs(const Context& context, const RunValues& given) const;
  // Each output is known, can be written, and shares no element with another.
  absl::Status CheckOutputs(const Context& context, const Tensors& given) const;

  std::vector<Port> inputs;
  std::vector<Port> optional_inputs;
  std::vector<std::string> input_order;  // The names of both kinds, as the file lists them.
  std::vector<Port> outputs;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_MODEL_PORT_CHECKS_H_

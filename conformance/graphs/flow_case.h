// A case of the graph fuzzer that has control flow: one model, and several runs of it that differ
// in their shapes, branches and trip counts.
//
// Each If, Loop and NonZero is steered by an input of its own, whose name is the node's name. So a
// run has an equivalent straight-line graph, which owes nothing to the code that runs control flow.

#ifndef TESSERA_CONFORMANCE_GRAPHS_FLOW_CASE_H_
#define TESSERA_CONFORMANCE_GRAPHS_FLOW_CASE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/graphs/graph_case.h"

namespace tessera::conformance {

struct FlowCase {
  // The model with the branches that `inputs` take inlined, and its loops unrolled.
  GraphCase Unrolled(const HostTensors& inputs) const;
  // Writes the folder that `tessera check` reads, with a data set for each run.
  absl::Status Save(const std::string& folder) const;

  graph::onnx::Model model;
  std::vector<HostTensors> runs;
  bool f16 = false;
  int cached_executables = 1;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GRAPHS_FLOW_CASE_H_

// Joins a scan output's parts as they come, kMaxParts at a time, as a counter in that base carries.
// So few tensors are alive, few shapes are compiled, and an element is copied once for each digit.

#ifndef TESSERA_GRAPH_FLOW_STACKER_H_
#define TESSERA_GRAPH_FLOW_STACKER_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/flow/program.h"

namespace tessera::graph::flow {

class Stacker {
 public:
  Stacker(const ScanOutput& output, Backend& backend) : output_(output), backend_(backend) {}

  // All parts must have one type and shape.
  absl::Status Add(const RunValue& part);
  absl::StatusOr<RunValue> Finish();  // After at least one part.

 private:
  absl::Status Carry(size_t digit);

  const ScanOutput& output_;
  Backend& backend_;
  std::optional<TensorInfo> first_;
  std::vector<std::vector<RunValue>> digits_ = {{}};
};

}  // namespace tessera::graph::flow

#endif  // TESSERA_GRAPH_FLOW_STACKER_H_

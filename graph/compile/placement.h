// Where each value of a graph lies, and so which nodes need a kernel. It touches no device.

#ifndef TESSERA_GRAPH_COMPILE_PLACEMENT_H_
#define TESSERA_GRAPH_COMPILE_PLACEMENT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/host_tensor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

// The memory of one value and of all its views.
struct Block {
  enum class Kind {
    kActivation,  // Shares memory with those that are alive at other times.
    kPort,        // An input or output of the graph.
    kConstant,
  };

  std::string name;
  Kind kind = Kind::kActivation;
  int64_t bytes = 0;
  std::shared_ptr<const HostTensor> data;  // Of a constant.
  // The tasks that write an activation, and that last read it.
  size_t first_task = 0;
  size_t last_task = 0;
};

struct Place {
  size_t block = 0;
  TensorInfo info;  // Its offset counts from the start of the block.
};

using Places = std::map<std::string, Place, std::less<>>;

struct Task {
  std::string name;
  Operator op;
  Places tensors;
};

struct Placement {
  std::vector<Block> blocks;
  std::vector<Task> tasks;
  // Each is dense, and fills a block of its own.
  Places inputs;
  Places outputs;
};

// With `strided`, nodes become views where they can, and results keep the memory order of their
// inputs unless another saves a copy. Otherwise every value is dense.
Placement PlaceValues(const Graph& graph, bool strided);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_PLACEMENT_H_

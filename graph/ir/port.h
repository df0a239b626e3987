// An input or output of a model, as its file declares it.

#ifndef TESSERA_GRAPH_IR_PORT_H_
#define TESSERA_GRAPH_IR_PORT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/data_type.h"

namespace tessera::graph {

struct Dimension {
  int64_t size = -1;  // Negative if it is bound at run time.
  std::string symbol;
};

struct Port {
  std::string name;
  DataType dtype = DataType::kF32;
  std::optional<std::vector<Dimension>> shape;  // Unset if any shape will do.
  bool has_dtype = true;  // An output may leave its type to the nodes. `dtype` then means nothing.
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_PORT_H_

// The device memory that holds nothing from one run to the next: arenas, a workspace, and room for
// inputs and outputs. Executables that run in turn on one queue share it, so it is as large as the
// largest of them needs, however many shapes there are.

#ifndef TESSERA_GRAPH_COMPILE_SCRATCH_H_
#define TESSERA_GRAPH_COMPILE_SCRATCH_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"

namespace tessera::graph {

class Scratch {
 public:
  enum class Kind { kWorkspace, kArena, kPort };
  struct Request {
    Kind kind = Kind::kWorkspace;
    size_t index = 0;  // Among those of its kind.
    int64_t bytes = 0;
  };

  explicit Scratch(Context context) : context_(std::move(context)) {}

  // The buffer, if there is one that is large enough.
  const Tensor* Find(const Request& request) const;
  // Lets go of a buffer that is too small, and returns whether there was one.
  bool DropIfSmall(const Request& request);
  // As Find, but allocates. The result is valid until the buffer has to grow.
  absl::StatusOr<const Tensor*> Take(const Request& request);

 private:
  struct Buffer {
    std::optional<Tensor> memory;
    int64_t bytes = 0;  // Kept after a drop.
  };

  Context context_;
  std::map<std::pair<Kind, size_t>, Buffer> buffers_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_SCRATCH_H_

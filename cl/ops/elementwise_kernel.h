// Runs an expression over tensors that broadcast to its output. It is the contraction's epilogue
// with no sums before it, on as few axes as the tensors' strides allow.

#ifndef TESSERA_CL_OPS_ELEMENTWISE_KERNEL_H_
#define TESSERA_CL_OPS_ELEMENTWISE_KERNEL_H_

#include <functional>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/writer/kernel_writer.h"

namespace tessera {

struct Elementwise {
  // From one row of each input, in its ValueType, to that row of "dst".
  using Apply =
      std::function<writer::Tile(writer::KernelWriter&, const std::vector<writer::Tile>&)>;

  std::vector<TensorView> inputs;
  Apply apply;
  std::vector<Temporary> tables;  // Those of the inputs that are no slots.
  int lanes = 1;  // Above 1, the length of the last axis, of which each row holds whole runs.
};

// Its variants are "elementwise:width=N", for the elements that a work-item takes.
Implementation ImplementAsElementwise(const std::function<Elementwise(const Problem&)>& describe);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_ELEMENTWISE_KERNEL_H_

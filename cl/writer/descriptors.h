// Adds to a Recipe the descriptors that a BulkCopyEngine reads, which TMA calls tensor maps. OpenCL
// has no call that makes one, so a kernel writes them.

#ifndef TESSERA_CL_WRITER_DESCRIPTORS_H_
#define TESSERA_CL_WRITER_DESCRIPTORS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/writer/lowering.h"
#include "cl/writer/tensor_argument.h"

namespace tessera::writer {

// A tensor of rank 3 or 4, and the boxes in which a BulkCopyEngine copies it.
struct TiledTensor {
  TensorInfo tensor;
  int rows = 0;
  int columns = 0;
};

// Adds to a recipe a persistent temporary, `name`, and the launches that fill it at bind time with
// one descriptor after another. They share it because each buffer adds to the cost of a launch.
absl::StatusOr<TensorView> AddDescriptors(Recipe& recipe, const Lowering& lowering,
                                          const std::string& name,
                                          const std::vector<TiledTensor>& tensors);

// Points a descriptor at its tensor, before a barrier. If each has a subgroup of its own, their
// latencies overlap.
void AttachDescriptor(const Array& descriptor, const TensorArgument& tensor, int subgroup);

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_DESCRIPTORS_H_

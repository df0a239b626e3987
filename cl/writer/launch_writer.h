// Writes a kernel together with the tensors it is launched on, as one step of a Recipe.

#ifndef TESSERA_CL_WRITER_LAUNCH_WRITER_H_
#define TESSERA_CL_WRITER_LAUNCH_WRITER_H_

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/recipe.h"
#include "cl/abi/window.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/tensor_argument.h"

namespace tessera::writer {

class LaunchWriter : public KernelWriter {
 public:
  using KernelWriter::KernelWriter;

  // An argument named after the view's source, which assumes all that is true of the view.
  TensorArgument Tensor(const TensorView& view, Access access);

  // One that assumes only `type`. With a name of its own, too, more launches share a program.
  TensorArgument Tensor(const std::string& name, const TensorView& view, const TensorType& type);

  absl::StatusOr<Launch> FinishLaunch(Window window,
                                      std::optional<std::array<int, 3>> local_size_hint = {});

 private:
  Launch launch_;
};

// A tensor of rank 3, and the boxes in which a BulkCopyEngine copies it.
struct Boxes {
  TensorInfo tensor;
  int rows = 0;
  int columns = 0;
};

// Adds to a recipe a persistent temporary, `name`, and the launches that fill it at bind time with
// one descriptor after another. They share it because each buffer adds to the cost of a launch.
absl::StatusOr<TensorView> AddDescriptors(Recipe& recipe, const Lowering& lowering,
                                          const std::string& name,
                                          const std::vector<Boxes>& tensors);

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_LAUNCH_WRITER_H_

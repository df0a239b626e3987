// Writes a kernel together with the tensors it is launched on, as one step of a Recipe.

#ifndef TESSERA_CL_WRITER_LAUNCH_WRITER_H_
#define TESSERA_CL_WRITER_LAUNCH_WRITER_H_

#include <array>
#include <optional>
#include <string>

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

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_LAUNCH_WRITER_H_

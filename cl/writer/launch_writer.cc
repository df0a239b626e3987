#include "cl/writer/launch_writer.h"

#include <utility>

#include "core/status.h"

namespace tessera::writer {

TensorArgument LaunchWriter::Tensor(const TensorView& view, Access access) {
  return Tensor(view.source, view, TensorType::Of(view.info, access));
}

TensorArgument LaunchWriter::Tensor(const std::string& name, const TensorView& view,
                                    const TensorType& type) {
  launch_.tensors[name] = view;
  return {*this, name, type};
}

absl::StatusOr<Launch> LaunchWriter::FinishLaunch(
    Window window, std::optional<std::array<int, 3>> local_size_hint) {
  TESSERA_ASSIGN_OR_RETURN(launch_.kernel, Finish());
  launch_.window = std::move(window);
  launch_.local_size_hint = local_size_hint;
  return std::move(launch_);
}

}  // namespace tessera::writer

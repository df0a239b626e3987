#include "cl/writer/launch_writer.h"

#include <utility>

#include "cl/writer/bulk_copy_engine.h"
#include "cl/writer/lowering.h"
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

absl::StatusOr<TensorView> AddDescriptor(Recipe& recipe, const Lowering& lowering,
                                         const std::string& name, const TensorInfo& info,
                                         int box_rows, int box_columns) {
  const BulkCopyEngine* engine = lowering.bulk_copy_engine();
  if (engine == nullptr) return Unimplemented("descriptors need a bulk copy engine");
  TensorView descriptor{name, {DataType::kU32, {BulkCopyEngine::kDescriptorWords}}};

  // Fixed argument names let all tensors of one type share the program.
  LaunchWriter w("write_descriptor", lowering);
  const TensorArgument out(w, "descriptor", TensorType::Of(descriptor.info, Access::kWrite));
  // The stride of a dimension of 1 may be anything, but the engine still checks it.
  const auto stride_bytes = [&](absl::string_view label, int axis) {
    return w.Scalar(label, DataType::kS64,
                    info.dim(axis) == 1 ? 16 : info.stride(axis) * SizeOf(info.dtype));
  };
  engine->WriteDescriptor(out.array(), {.dtype = info.dtype,
                                        .batches = w.IntScalar("batches", info.dim(0)),
                                        .rows = w.IntScalar("rows", info.dim(1)),
                                        .columns = w.IntScalar("columns", info.dim(2)),
                                        .batch_bytes = stride_bytes("batch_bytes", 0),
                                        .row_bytes = stride_bytes("row_bytes", 1),
                                        .box_rows = w.IntScalar("box_rows", box_rows),
                                        .box_columns = box_columns});
  TESSERA_ASSIGN_OR_RETURN(Launch launch, w.FinishLaunch(Window::Of({1}), {{1, 1, 1}}));
  launch.phase = Launch::Phase::kBind;
  launch.tensors = {{"descriptor", descriptor}};
  recipe.temporaries.push_back({.name = name, .info = descriptor.info, .persistent = true});
  recipe.launches.push_back(std::move(launch));
  return descriptor;
}

}  // namespace tessera::writer

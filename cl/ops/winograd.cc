#include "cl/ops/winograd.h"

#include <string>

#include "cl/ops/convolution/winograd_kernels.h"
#include "cl/ops/generators/recipe_writer.h"

namespace tessera {
namespace {

using winograd::Pair;

convolution::Operand ImagesOf(const Problem& problem, const std::string& slot, Layout layout) {
  const bool last = layout == Layout::kChannelsLast;
  return {.view = {slot, problem.tensor(slot)},
          .first_spatial_axis = last ? 1 : 2,
          .channel_axis = last ? 3 : 1};
}

absl::StatusOr<Launch> WriteInputOperator(const Problem& problem, const writer::Lowering& lowering,
                                          Recipe& /*recipe*/) {
  const WinogradInput& op = *problem.op().As<WinogradInput>();
  const convolution::Operand src = ImagesOf(problem, "src", op.layout);
  Pair size;
  for (int i = 0; i < 2; ++i) size[i] = op.pad[i] + src.size(i) + op.pad[i + 2] - op.kernel[i] + 1;
  return winograd::WriteInput(lowering, {op.tile, op.kernel, size}, {op.pad[0], op.pad[1]}, src,
                              {"dst", problem.tensor("dst")});
}

absl::StatusOr<Launch> WriteFilterOperator(const Problem& problem, const writer::Lowering& lowering,
                                           Recipe& /*recipe*/) {
  const WinogradFilter& op = *problem.op().As<WinogradFilter>();
  return winograd::WriteFilter(lowering, op.tile, ImagesOf(problem, "src", op.layout),
                               {"dst", problem.tensor("dst")});
}

absl::StatusOr<Launch> WriteOutputOperator(const Problem& problem, const writer::Lowering& lowering,
                                           Recipe& recipe) {
  const WinogradOutput& op = *problem.op().As<WinogradOutput>();
  // As much of a convolution as its epilogue depends on.
  convolution::Convolution c{.src = {{"src", problem.tensor("src")}},
                             .dst = ImagesOf(problem, "dst", op.layout),
                             .axes = {{}, {}},
                             .activation = op.activation};
  if (const TensorInfo* bias = problem.Find("bias")) c.bias = {"bias", *bias};
  return winograd::WriteOutput(lowering, {op.tile, op.kernel, op.size}, c.src.view,
                               EpilogueOf(c, 1, recipe));
}

}  // namespace

Implementation ImplementationOf(const WinogradInput& /*op*/) {
  return ImplementAsSingleKernel(WriteInputOperator);
}

Implementation ImplementationOf(const WinogradFilter& /*op*/) {
  return ImplementAsSingleKernel(WriteFilterOperator);
}

Implementation ImplementationOf(const WinogradOutput& /*op*/) {
  return ImplementAsSingleKernel(WriteOutputOperator);
}

}  // namespace tessera

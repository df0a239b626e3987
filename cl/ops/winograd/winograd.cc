#include "cl/ops/winograd/winograd.h"

#include <string>

#include "cl/kernels/recipe_writer.h"
#include "cl/ops/winograd/winograd_kernels.h"

namespace tessera {
namespace {

using winograd::Pair;

convolution::Operand ImagesOf(const Problem& problem, const std::string& slot, Layout layout) {
  return {.view = {slot, problem.tensor(slot)},
          .first_spatial_axis = FirstSpatialAxis(layout),
          .channel_axis = ChannelAxis(layout, 4)};
}

void AddInputTransform(RecipeWriter& r, const Problem& problem) {
  const WinogradInput& op = *problem.op().As<WinogradInput>();
  const convolution::Operand src = ImagesOf(problem, "src", op.layout);
  Pair size;
  for (int i = 0; i < 2; ++i) size[i] = op.pad[i] + src.size(i) + op.pad[i + 2] - op.kernel[i] + 1;
  r.Add(winograd::WriteInput(r.lowering(), {op.tile, op.kernel, size}, {op.pad[0], op.pad[1]}, src,
                             {"dst", problem.tensor("dst")}));
}

void AddFilterTransform(RecipeWriter& r, const Problem& problem) {
  const WinogradFilter& op = *problem.op().As<WinogradFilter>();
  const convolution::Operand weights = ImagesOf(problem, "src", op.layout);
  r.Add(winograd::WriteFilter(r.lowering(), {op.tile, {weights.size(0), weights.size(1)}}, weights,
                              {"dst", problem.tensor("dst")}));
}

void AddOutputTransform(RecipeWriter& r, const Problem& problem) {
  const WinogradOutput& op = *problem.op().As<WinogradOutput>();
  // As much of a convolution as its epilogue depends on.
  convolution::Convolution c{.src = {{"src", problem.tensor("src")}},
                             .dst = ImagesOf(problem, "dst", op.layout),
                             .axes = {{}, {}},
                             .activation = op.activation};
  if (const TensorInfo* bias = problem.Find("bias")) c.bias = {"bias", *bias};
  r.Add(winograd::WriteOutput(r.lowering(), {op.tile, op.kernel, op.size}, c.src.view,
                              EpilogueOf(c, 1, r.recipe())));
}

}  // namespace

Implementation ImplementationOf(const WinogradInput& /*op*/) {
  return ImplementPlainly(AddInputTransform);
}

Implementation ImplementationOf(const WinogradFilter& /*op*/) {
  return ImplementPlainly(AddFilterTransform);
}

Implementation ImplementationOf(const WinogradOutput& /*op*/) {
  return ImplementPlainly(AddOutputTransform);
}

}  // namespace tessera

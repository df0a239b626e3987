#include "cl/ops/output_stage/output_stage.h"

#include <optional>
#include <string>

#include "cl/kernels/contraction/epilogue_kernel.h"
#include "cl/kernels/contraction/epilogue_steps.h"
#include "cl/kernels/recipe_writer.h"

namespace tessera {
namespace {

using contraction::AxisDigits;
using contraction::MatrixView;

MatrixView RowsOfChannels(const Problem& problem, const std::string& slot) {
  const TensorInfo& info = problem.tensor(slot);
  const int last = info.rank() - 1;
  return MatrixView{
      {slot, info},
      {contraction::Digits{}, AxisDigits(info, 0, last), AxisDigits(info, last, last + 1)}}
      .Simplified();
}

void AddOutputStage(RecipeWriter& r, const Problem& problem) {
  contraction::EpilogueBuilder steps(r.recipe());
  std::optional<TensorView> bias;
  if (problem.Find("bias") != nullptr) bias = SlotOf(problem, "bias");
  steps.Requantize(problem.op().As<OutputStage>()->requantization,
                   {.channel_scales = problem.tensor("src").quantization.scales}, bias,
                   problem.tensor("dst"));
  r.Add(WriteEpilogueKernel("output_stage", r.lowering(), RowsOfChannels(problem, "src"), 1,
                            DataType::kU32, steps.Finish(RowsOfChannels(problem, "dst"))));
}

}  // namespace

Implementation ImplementationOf(const OutputStage& /*op*/) {
  return ImplementPlainly(AddOutputStage);
}

}  // namespace tessera

// Puts an operator's Epilogue together, a step at a time.

#ifndef TESSERA_CL_OPS_CONTRACTION_EPILOGUE_STEPS_H_
#define TESSERA_CL_OPS_CONTRACTION_EPILOGUE_STEPS_H_

#include <functional>
#include <string>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/ops/contraction/epilogue.h"
#include "core/ops/activation.h"
#include "core/ops/requantization.h"

namespace tessera::contraction {

// No method adds a step that would leave the value as it is.
class EpilogueBuilder {
 public:
  // Tables are added to the recipe. A vector with a value for each channel, such as the bias, is
  // cut into `batches` equal parts, one for the columns of each batch.
  explicit EpilogueBuilder(Recipe& recipe, int64_t batches = 1)
      : recipe_(recipe), batches_(batches) {}

  void MultiplyBy(float alpha);
  void AddMultiple(float beta, const MatrixView& input);
  void AddBias(const TensorView& bias);
  void Activate(const Activation& activation);
  // From u32 sums, whose scale is `scale` times that of their channel, to `dst`'s type.
  void Requantize(const Requantization& requantization, float scale,
                  const std::vector<float>& channel_scales, const TensorInfo& dst);

  Epilogue Finish(const MatrixView& output) const;

 private:
  // A kernel argument if there is only one value, and otherwise a table.
  struct ChannelValues {
    std::string name;
    DataType dtype = DataType::kF32;
    std::vector<double> values;
  };

  void Add(const std::function<Tile(KernelWriter&, const Tile&)>& apply);
  // The step's inputs are `parameters`, which all have the same length.
  void AddWith(const std::vector<ChannelValues>& parameters, const EpilogueStep::Apply& apply);
  void Scale(const Requantization& requantization, float scale,
             const std::vector<float>& channel_scales, float dst_scale);

  Recipe& recipe_;
  int64_t batches_;
  std::vector<EpilogueStep> steps_;
};

}  // namespace tessera::contraction

#endif  // TESSERA_CL_OPS_CONTRACTION_EPILOGUE_STEPS_H_

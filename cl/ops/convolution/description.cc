#include "cl/ops/convolution/description.h"

#include "cl/ops/contraction/epilogue_steps.h"

namespace tessera::convolution {

int64_t Convolution::taps() const {
  int64_t taps = 1;
  for (int i = 0; i < rank(); ++i) taps *= weights.size(i);
  return taps;
}

int64_t Convolution::pixels() const {
  int64_t pixels = dst.outer();
  for (int i = 0; i < rank(); ++i) pixels *= dst.size(i);
  return pixels;
}

bool Convolution::pads(int spatial) const {
  const auto& [stride, dilation, pad] = axes[spatial];
  const int64_t reach = (weights.size(spatial) - 1) * dilation;
  const int64_t last = (dst.size(spatial) - 1) * stride + std::max<int64_t>(reach, 0) - pad;
  return std::min<int64_t>(reach, 0) < pad || last >= src.size(spatial);
}

contraction::Epilogue EpilogueOf(const Convolution& c, int64_t batches, Recipe& recipe) {
  const Operand& dst = c.dst;
  contraction::MatrixView output =
      contraction::ColumnsInBatches(dst.view, dst.channel_axis, batches);
  output.digits[contraction::kRow] = {{dst.outer_axis, dst.outer()}};
  for (int i = 0; i < c.rank(); ++i) {
    output.digits[contraction::kRow].push_back({dst.first_spatial_axis + i, dst.size(i)});
  }
  contraction::EpilogueBuilder steps(recipe, batches);
  if (c.bias) steps.AddBias(*c.bias);
  steps.Activate(c.activation);
  if (IsInteger(c.dtype())) {
    steps.Requantize(c.requantization, c.src.info().quantization.scales[0],
                     c.weights.info().quantization.scales, dst.info());
  }
  return steps.Finish(output);
}

}  // namespace tessera::convolution

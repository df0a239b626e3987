#include "cl/ops/convolution/description.h"

#include "cl/kernels/contraction/epilogue_steps.h"

namespace tessera::convolution {
namespace {

contraction::MatrixView PixelsByChannels(const Operand& images, int64_t batches) {
  contraction::MatrixView view =
      contraction::ColumnsInBatches(images.view, images.channel_axis, batches);
  view.digits[contraction::kRow] = {{images.outer_axis, images.outer()}};
  for (int i = 0; i < images.info().rank() - 2; ++i) {
    view.digits[contraction::kRow].push_back({images.first_spatial_axis + i, images.size(i)});
  }
  return view;
}

}  // namespace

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
  contraction::EpilogueBuilder steps(recipe, batches);
  if (IsInteger(c.dtype())) {
    steps.Requantize(
        c.requantization,
        contraction::IntegerSums::OfProducts(c.src.info(), c.weights.info(), c.terms()), c.bias,
        c.dst.info());
  } else if (c.bias) {
    steps.AddBias(*c.bias);
  }
  if (c.residual) steps.AddMultiple(1, PixelsByChannels(*c.residual, batches).Simplified());
  steps.Activate(c.activation);
  return steps.Finish(PixelsByChannels(c.dst, batches));
}

}  // namespace tessera::convolution

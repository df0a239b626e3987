#include "cl/ops/convolution/description.h"

#include <utility>

#include "cl/kernels/contraction/epilogue_steps.h"
#include "core/math.h"

namespace tessera::convolution {
namespace {

using contraction::Digits;
using contraction::MatrixView;

// Takes a view of pixels by channels.
void GiveForm(EpilogueForm form, const Digits& phases, MatrixView& view) {
  auto& [batch, row, column] = view.digits;
  if (form != EpilogueForm::kLines) {
    Digits& digits = form == EpilogueForm::kPixelsByPhases ? column : batch;
    digits.insert(digits.begin(), phases.begin(), phases.end());
    return;
  }
  batch = std::exchange(row, std::exchange(column, {}));
  if (batch.empty()) return;
  column = {batch.back()};
  batch.pop_back();
}

MatrixView PixelsByChannels(const Convolution& c, const Operand& images, int64_t batches,
                            EpilogueForm form) {
  MatrixView view = contraction::ColumnsInBatches(images.view, images.channel_axis, batches);
  view.digits[contraction::kRow] = {{images.outer_axis, images.outer()}};
  for (int i = 0; i < c.rank(); ++i) {
    const int axis = images.first_spatial_axis + i;
    const auto [count, period, crop] = c.axes[i].phases;
    view.digits[contraction::kRow].push_back({axis, c.outputs(i), period});
    if (crop > 0 || (c.outputs(i) - 1) * period + count > images.size(i))
      view.padding.push_back({axis, crop});
  }
  GiveForm(form, PhaseDigits(c, images), view);
  return view;
}

}  // namespace

int64_t Convolution::taps(int spatial) const {
  return CeilDiv(weights.size(spatial), axes[spatial].phases.period);
}

int64_t Convolution::outputs(int spatial) const {
  const Phases& phases = axes[spatial].phases;
  return CeilDiv(dst.size(spatial) + phases.crop, phases.period);
}

int64_t Convolution::taps() const {
  int64_t count = 1;
  for (int i = 0; i < rank(); ++i) count *= taps(i);
  return count;
}

int64_t Convolution::pixels() const {
  int64_t count = dst.outer();
  for (int i = 0; i < rank(); ++i) count *= outputs(i);
  return count;
}

int64_t Convolution::phases() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.phases.count;
  return count;
}

bool Convolution::pads(int spatial) const {
  const Axis& axis = axes[spatial];
  const int64_t reach = (taps(spatial) - 1) * axis.dilation;
  const int64_t last =
      (outputs(spatial) - 1) * axis.stride + std::max<int64_t>(reach, 0) - axis.pad;
  return std::min<int64_t>(reach, 0) < axis.pad || last >= src.size(spatial);
}

Digits PhaseDigits(const Convolution& c, const Operand& operand) {
  Digits digits;
  for (int i = 0; i < c.rank(); ++i) {
    if (const int64_t count = c.axes[i].phases.count; count > 1)
      digits.push_back({operand.first_spatial_axis + i, count});
  }
  return digits;
}

contraction::Epilogue EpilogueOf(const Convolution& c, int64_t batches, Recipe& recipe,
                                 EpilogueForm form) {
  contraction::EpilogueBuilder steps(recipe, batches);
  if (IsInteger(c.dtype())) {
    steps.Requantize(
        c.requantization,
        contraction::IntegerSums::OfProducts(c.src.info(), c.weights.info(), c.terms()), c.bias,
        c.dst.info());
  } else if (c.bias) {
    steps.AddBias(*c.bias);
  }
  if (c.residual)
    steps.AddMultiple(1, PixelsByChannels(c, *c.residual, batches, form).Simplified());
  steps.Activate(c.activation);
  contraction::Epilogue epilogue = steps.Finish(PixelsByChannels(c, c.dst, batches, form));
  // All pixels and phases share the values of a channel.
  Digits phases;
  if (c.phases() > 1) phases.push_back({.extent = c.phases(), .step = 0});
  for (contraction::EpilogueStep& step : epilogue.steps) {
    for (MatrixView& input : step.inputs) {
      if (input.digits[contraction::kRow].empty()) GiveForm(form, phases, input);
    }
  }
  return epilogue;
}

}  // namespace tessera::convolution

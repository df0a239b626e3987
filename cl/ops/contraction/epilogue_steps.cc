#include "cl/ops/contraction/epilogue_steps.h"

#include <algorithm>

#include "cl/ops/activation.h"
#include "cl/writer/operations.h"

namespace tessera::contraction {

using enum DataType;
using Inputs = std::vector<Tile>;

namespace {

// The three rules of core/ops/requantization.h, from s32 sums to s32 values that are not yet offset
// by a zero point or clamped. A value beyond s32 saturates.

Tile ScaleByFloat(const Tile& sum, const Tile& factor) {
  return SaturateCast(Cast(sum, kF32) * factor, kS32);
}

Tile ScaleByFixedPoint(KernelWriter& w, const Tile& sum, const Tile& multiplier,
                       const Tile& shift) {
  // From 31 up, any sum but 0 saturates.
  const Tile shifted = SaturateCast(Cast(sum, kS64) << Cast(Clamp(shift, 0, 31), kS64), kS32);
  const Tile product = Cast(shifted, kS64) * Cast(multiplier, kS64);
  const Tile high = w.Let("high", Cast((product + (1 << 30)) >> 31, kS32));
  const Tile right = w.Let("right", Max(-shift, 0));
  const Tile dropped = w.Let("dropped", Tile::Integer(kS32, INT32_MAX) >> (31 - right));
  const Tile rounds_up = (high & dropped) > (dropped >> 1) - (high >> 31);
  return (high >> right) + Cast(rounds_up, kS32);
}

Tile ScaleByInteger(const Tile& sum, const Tile& offset, const Tile& multiplier,
                    const Tile& shift) {
  const Tile wrapped = Cast(Cast(sum, kU32) + Cast(offset, kU32), kS32);
  return SaturateCast((Cast(wrapped, kS64) * Cast(multiplier, kS64)) >> Cast(shift, kS64), kS32);
}

}  // namespace

void EpilogueBuilder::Add(const std::function<Tile(KernelWriter&, const Tile&)>& apply) {
  steps_.push_back({.apply = [apply](KernelWriter& w, const Tile& value, const Inputs&) {
    return apply(w, value);
  }});
}

void EpilogueBuilder::AddWith(const std::vector<ChannelValues>& parameters,
                              const EpilogueStep::Apply& apply) {
  if (parameters.front().values.size() == 1) {
    return Add([=](KernelWriter& w, const Tile& value) {
      Inputs scalars;
      for (const auto& [name, dtype, values] : parameters) {
        const double number = values.front();
        scalars.push_back(IsFloat(dtype) ? w.Scalar(name, dtype, number)
                                         : w.IntScalar(name, static_cast<int64_t>(number)));
      }
      return apply(w, value, scalars);
    });
  }
  steps_.push_back({.apply = apply});
  for (const auto& [name, dtype, values] : parameters) {
    const TensorInfo info(dtype, {std::ssize(values)});
    recipe_.temporaries.push_back({name, info, true, HostTensor(dtype, info.shape, values)});
    steps_.back().inputs.push_back(ColumnsInBatches({name, info}, 0, batches_));
  }
}

void EpilogueBuilder::MultiplyBy(float alpha) {
  if (alpha == 1) return;
  Add([alpha](KernelWriter& w, const Tile& value) {
    return value * w.Scalar("alpha", kF32, double{alpha});
  });
}

void EpilogueBuilder::AddMultiple(float beta, const MatrixView& input) {
  if (beta == 0) return;
  steps_.push_back({{input}, [beta](KernelWriter& w, const Tile& value, const Inputs& in) {
                      return MultiplyAdd(w.Scalar("beta", kF32, double{beta}), in[0], value);
                    }});
}

void EpilogueBuilder::AddBias(const TensorView& bias) {
  steps_.push_back({{ColumnsInBatches(bias, 0, batches_)},
                    [](KernelWriter&, const Tile& value, const Inputs& in) {
                      return value + Cast(in[0], value.dtype());
                    }});
}

void EpilogueBuilder::Activate(const Activation& activation) {
  if (activation.kind == Activation::Kind::kIdentity) return;
  Add([activation](KernelWriter& w, const Tile& value) {
    return tessera::Activate(w, activation, value);
  });
}

void EpilogueBuilder::Scale(const Requantization& requantization, float scale,
                            const std::vector<float>& channel_scales, float dst_scale) {
  if (requantization.rule == Requantization::Rule::kIntegerScale) {
    return Add([requantization](KernelWriter& w, const Tile& sum) {
      const Tile offset = w.IntScalar("offset", requantization.offset);
      const Tile multiplier = w.IntScalar("multiplier", requantization.multiplier);
      return ScaleByInteger(sum, offset, multiplier, w.IntScalar("shift", requantization.shift));
    });
  }
  if (requantization.rule == Requantization::Rule::kFloat) {
    ChannelValues factors{"factor", kF32};
    for (const float channel : channel_scales)
      factors.values.push_back(scale * channel / dst_scale);
    return AddWith({factors}, [](KernelWriter&, const Tile& sum, const Inputs& in) {
      return ScaleByFloat(sum, in[0]);
    });
  }
  ChannelValues multipliers{"multiplier", kS32};
  ChannelValues shifts{"shift", kS32};
  for (const float channel : channel_scales) {
    const FixedPointFactor factor = ToFixedPoint(double{scale} * channel / dst_scale);
    multipliers.values.push_back(factor.multiplier);
    shifts.values.push_back(factor.shift);
  }
  AddWith({multipliers, shifts}, [](KernelWriter& w, const Tile& sum, const Inputs& in) {
    return ScaleByFixedPoint(w, sum, in[0], in[1]);
  });
}

void EpilogueBuilder::Requantize(const Requantization& requantization, float scale,
                                 const std::vector<float>& channel_scales, const TensorInfo& dst) {
  Add([](KernelWriter&, const Tile& sum) { return Cast(sum, kS32); });
  const DataType type = dst.dtype;
  if (type == kS32) return;
  Scale(requantization, scale, channel_scales, dst.quantization.scales[0]);

  const bool has_zero_point = requantization.rule != Requantization::Rule::kIntegerScale;
  const int64_t zero_point = has_zero_point ? dst.quantization.zero_point : 0;
  // Clamping comes first, so that adding the zero point cannot wrap.
  const int64_t low = std::clamp(requantization.min, MinOf(type), MaxOf(type)) - zero_point;
  const int64_t high = std::clamp(requantization.max, MinOf(type), MaxOf(type)) - zero_point;
  Add([=](KernelWriter& w, const Tile& value) {
    const Tile at_least = w.IntScalar("low", low);
    const Tile clamped = Clamp(value, at_least, w.IntScalar("high", high));
    return Cast(clamped + w.IntScalar("dst_zero_point", zero_point), type);
  });
}

Epilogue EpilogueBuilder::Finish(const MatrixView& output) const {
  return {steps_, output.Simplified()};
}

}  // namespace tessera::contraction

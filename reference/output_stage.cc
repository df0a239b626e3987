#include "reference/output_stage.h"

#include <algorithm>
#include <cmath>

#include "reference/functions.h"

namespace tessera::reference {
namespace {

int64_t Saturate(Int128 value, DataType dtype) {
  return static_cast<int64_t>(std::clamp<Int128>(value, MinOf(dtype), MaxOf(dtype)));
}

int64_t FloatRule(int64_t sum, float factor) {
  // Anything this large saturates in the end, and infinity has no integer.
  constexpr float kHuge = 0x1p40F;
  return std::llrint(std::clamp(static_cast<float>(sum) * factor, -kHuge, kHuge));
}

int64_t FixedPointRule(int64_t sum, double factor) {
  constexpr int64_t kOne = int64_t{1} << 31;
  // The least exponent at which the rounded multiplier is below one.
  int exponent = std::ilogb(factor);
  const auto multiplier = [&] { return std::llround(std::scalbn(factor, 31 - exponent)); };
  while (multiplier() >= kOne) ++exponent;

  const Int128 widened =
      exponent > 0 ? Saturate(sum * (Int128{1} << exponent), DataType::kS32) : sum;
  const Int128 product = widened * multiplier();
  const Int128 high = (product + (product >= 0 ? kOne / 2 : 1 - kOne / 2)) / kOne;
  return std::llround(std::scalbn(static_cast<double>(high), std::min(exponent, 0)));
}

int64_t ApplyRule(const Requantization& requantization, int64_t sum, float scale,
                  float channel_scale, const Quantization& dst) {
  if (requantization.rule == Requantization::Rule::kIntegerScale) {
    const Int128 product = Int128{sum + requantization.offset} * requantization.multiplier;
    return Saturate(product >> requantization.shift, DataType::kS32);
  }
  if (requantization.rule == Requantization::Rule::kFixedPoint) {
    return FixedPointRule(sum, double{scale} * channel_scale / dst.scales[0]) + dst.zero_point;
  }
  return FloatRule(sum, scale * channel_scale / dst.scales[0]) + dst.zero_point;
}

}  // namespace

int32_t Requantize(const Requantization& requantization, int64_t sum, float scale,
                   float channel_scale, const TensorInfo& dst) {
  const int64_t scaled = dst.dtype == DataType::kS32 ? sum
                                                     : ApplyRule(requantization, sum, scale,
                                                                 channel_scale, dst.quantization);
  return static_cast<int32_t>(
      Saturate(std::clamp(scaled, requantization.min, requantization.max), dst.dtype));
}

float ScaleOfChannel(const TensorInfo& info, int64_t channel) {
  return info.quantization.scales[info.quantization.per_channel() ? channel : 0];
}

Expected Evaluate(const OutputStage& op, const Request& request) {
  const HostTensor& src = request.input("src");
  const TensorInfo& src_info = request.problem.tensor("src");
  const HostTensor* bias = request.Find("bias");
  Expected expected = {.exact = true};
  for (const int64_t index : request.indices) {
    const int64_t channel = index % src.shape().back();
    const int64_t sum = std::llround(src.Get(index) + (bias == nullptr ? 0 : bias->Get(channel)));
    const double value =
        Requantize(op.requantization, sum, 1, ScaleOfChannel(src_info, channel), request.output);
    expected.elements.push_back({.value = value});
  }
  return expected;
}

}  // namespace tessera::reference

// Fourier transforms, and the windows and filter banks that go with them.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <vector>

#include "core/math.h"
#include "core/ops/fft.h"
#include "core/ops/indexing.h"
#include "core/ops/movement.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum Binary::Function;
using enum DataType;

// Of a transform, and of a table that the host computes.
constexpr int64_t kLongestSignal = int64_t{1} << 24;

// A static input that holds one integer.
int64_t OneInteger(Translation& t, size_t index, const char* name, int64_t least) {
  t.Input(index);
  const Dims values = t.InputIntegers(index);
  if (!Require(t, values.size() == 1, name, " must be one integer") ||
      !Require(t, values[0] >= least, name, " is ", values[0], ", but must be at least ", least))
    return std::max<int64_t>(least, 1);
  return values[0];
}

// In f32. Its last axis holds the real part, and perhaps the imaginary one.
ValueId SignalInput(Translation& t) {
  const ValueId signal = FloatInput(t, 0);
  if (RequireRank(t, 0, 2)) {
    const Dims shape = t.Info(signal).shape;
    Require(t, shape.back() == 1 || shape.back() == 2, "input 0 is ", FormatDims(shape),
            ", but its last axis must be 1 for real values, or 2 for complex ones");
  }
  return t.Cast(signal, kF32);
}

// Cut, or padded with zeros, at the end of the axis.
ValueId WithLength(Translation& t, ValueId src, int axis, int64_t length) {
  if (!t.ok() || t.Info(src).dim(axis) == length) return src;
  if (t.Info(src).dim(axis) > length) return Sliced(t, src, axis, 0, length);
  Pad op = {.after = Dims(t.Info(src).rank())};
  op.after[axis] = length - t.Info(src).dim(axis);
  return t.Apply(op, {{"src", src}});
}

ValueId Spectrum(Translation& t, ValueId signal, int axis, bool inverse, bool onesided) {
  if (!t.ok()) return signal;
  const int64_t length = t.Info(signal).dim(axis);
  const ValueId whole = t.Apply(Fft1d{.axis = axis, .inverse = inverse}, {{"src", signal}});
  return onesided ? WithLength(t, whole, axis, length / 2 + 1) : whole;
}

// The missing frequencies are the conjugates of given ones, and add the same to the real part. So
// those count twice, and the rest of the spectrum may be zero.
ValueId FromHalfSpectrum(Translation& t, ValueId half, int axis, int64_t length) {
  Dims shape(t.Info(half).rank() - axis, 1);
  shape[0] = length / 2 + 1;
  HostTensor counts(kF32, shape);
  for (int64_t f = 0; f < shape[0]; ++f) counts.Set(f, f == 0 || 2 * f == length ? 1 : 2);
  const ValueId doubled =
      t.Combine(kMultiply, WithLength(t, half, axis, shape[0]), t.Constant(counts));
  return t.Apply(Fft1d{.axis = axis, .inverse = true, .real_output = true},
                 {{"src", WithLength(t, doubled, axis, length)}});
}

void TranslateDft(Translation& t) {
  const bool inverse = t.Integer("inverse", 0) != 0;
  const bool onesided = t.Integer("onesided", 0) != 0;
  int64_t listed = t.opset() < 20 ? t.Integer("axis", 1) : -2;
  if (t.opset() >= 20 && t.HasInput(2)) listed = OneInteger(t, 2, "axis", -kMaxRank);
  const ValueId signal = SignalInput(t);
  const TensorInfo info = t.Info(signal);
  const int axis = t.Axis(listed, info.rank());
  if (!Require(t, axis < info.rank() - 1, "the last axis holds the parts of each number, and ",
               "cannot be transformed"))
    return;
  const bool from_half = inverse && onesided;
  Require(t, !onesided || info.dim(-1) == (inverse ? 2 : 1),
          "with onesided=1 and inverse=", inverse ? 1 : 0, ", the input must be ",
          inverse ? "complex" : "real");
  const int64_t length = t.HasInput(1) ? OneInteger(t, 1, "dft_length", 1)
                         : from_half   ? 2 * (info.dim(axis) - 1)
                                       : info.dim(axis);
  if (!Require(t, length > 0, "the transform would have a length of ", length) ||
      !Supports(t, length <= kLongestSignal, "a length over ", kLongestSignal))
    return;
  const ValueId result =
      from_half ? FromHalfSpectrum(t, signal, axis, length)
                : Spectrum(t, WithLength(t, signal, axis, length), axis, inverse, onesided);
  t.SetOutput(0, t.Cast(result, t.Info(t.Input(0)).dtype));
}

// [batch, frames, length, parts]. Frames start and end at whole blocks, which are gathered.
ValueId Frames(Translation& t, ValueId signal, int64_t length, int64_t step) {
  const Dims shape = t.Info(signal).shape;
  const int64_t frames = (shape[1] - length) / step + 1;
  if (frames == 1) step = length;
  const int64_t block = std::gcd(length, step);
  const int64_t used = (frames - 1) * step + length;
  ValueId blocks =
      t.Reshaped(WithLength(t, signal, 1, used), {shape[0], used / block, block * shape[2]});
  if (step != length) {
    const int64_t blocks_in_step = step / block;
    const ValueId starts = Iota(t, kS32, {frames, 1}, 0, static_cast<double>(blocks_in_step));
    const ValueId indices = t.Combine(kAdd, starts, Iota(t, kS32, {length / block}, 0, 1));
    blocks = t.Apply(Gather{.axis = 1}, {{"src", blocks}, {"indices", indices}});
  }
  return t.Reshaped(blocks, {shape[0], frames, length, shape[2]});
}

void TranslateStft(Translation& t) {
  const bool onesided = t.Integer("onesided", 1) != 0;
  if (!RequireRank(t, 0, 2, 3)) return;
  // PyTorch's exporter leaves out the last axis of a real signal.
  const TensorInfo given = t.Info(FloatInput(t, 0));
  const ValueId signal =
      given.rank() == 3 ? SignalInput(t)
                        : t.Reshaped(t.Cast(t.Input(0), kF32), {given.dim(0), given.dim(1), 1});
  const int64_t step = OneInteger(t, 1, "frame_step", 1);
  int64_t length = given.dim(1);
  if (t.HasInput(2) && RequireRank(t, 2, 1, 1)) length = t.Info(t.Input(2)).dim(0);
  if (t.HasInput(3)) length = OneInteger(t, 3, "frame_length", 1);
  if (t.HasInput(2)) RequireShape(t, 2, {length});
  if (!Require(t, length > 0 && length <= given.dim(1), "a frame has ", length,
               " samples, but must have from 1 to the signal's ", given.dim(1)))
    return;
  ValueId frames = Frames(t, signal, length, step);
  if (t.HasInput(2))
    frames = t.Combine(kMultiply, frames, t.Reshaped(t.Cast(FloatInput(t, 2), kF32), {length, 1}));
  t.SetOutput(0, t.Cast(Spectrum(t, frames, 2, /*inverse=*/false, onesided), given.dtype));
}

// Sets the output to a constant of the type that the node names. Integers are truncated from f32,
// in which a window's peak is exactly 1.
void SetTable(Translation& t, DataType type, const Dims& shape, std::vector<double> values) {
  for (double& value : values)
    value = IsFloat(type) ? value : std::trunc(static_cast<float>(value));
  t.SetOutput(0, t.Constant(HostTensor(type, shape, values)));
}

// a - b cos(x) + c cos(2x), over one turn.
void TranslateCosineWindow(double a, double b, double c, Translation& t) {
  const DataType type = t.Type(t.Integer("output_datatype", 1));
  const bool periodic = t.Integer("periodic", 1) != 0;
  const int64_t size = OneInteger(t, 0, "size", 0);
  if (!Supports(t, size <= kLongestSignal, "a size over ", kLongestSignal)) return;
  const auto period = static_cast<double>(periodic ? size : size - 1);
  std::vector<double> values(size);
  for (int64_t i = 0; i < size; ++i) {
    const double x = 2 * std::numbers::pi * static_cast<double>(i) / period;
    values[i] = a - b * std::cos(x) + c * std::cos(2 * x);
  }
  SetTable(t, type, {size}, std::move(values));
}

void TranslateHammingWindow(Translation& t) {
  if (t.opset() < 29) return TranslateCosineWindow(25.0 / 46, 21.0 / 46, 0, t);
  const float alpha = t.Real("alpha", 0.54f);
  TranslateCosineWindow(alpha, t.Real("beta", 0.46f), 0, t);
}

// Triangles whose corners are evenly spaced on the mel scale, and then rounded down to whole bins.
void TranslateMelWeights(Translation& t) {
  const DataType type = t.Type(t.Integer("output_datatype", 1));
  const int64_t bands = OneInteger(t, 0, "num_mel_bins", 0);
  const int64_t length = OneInteger(t, 1, "dft_length", 0);
  const int64_t rate = OneInteger(t, 2, "sample_rate", 1);
  const int64_t bins = length / 2 + 1;
  if (!Supports(t, SaturatingMultiply(bins, std::max<int64_t>(bands, 1)) <= kLongestSignal,
                "a matrix of over ", kLongestSignal, " elements"))
    return;
  const auto bin_of = [&](double hertz) {
    return std::floor(static_cast<double>(length + 1) * hertz / static_cast<double>(rate));
  };
  std::array<double, 2> edges = {};  // In mel, but for a factor that cancels.
  for (size_t i = 0; i < edges.size(); ++i) {
    const std::vector<double> hertz = t.InputNumbers(3 + i);
    if (!Require(t,
                 hertz.size() == 1 && hertz[0] >= 0 && bin_of(hertz[0]) < static_cast<double>(bins),
                 "input ", 3 + i, " must be one frequency, from 0 to half of the sample rate"))
      return;
    edges[i] = std::log1p(hertz[0] / 700);
  }
  if (!Require(t, edges[0] <= edges[1], "the lower edge is above the upper one")) return;
  const double spacing = (edges[1] - edges[0]) / static_cast<double>(bands + 2);
  const auto corner = [&](int64_t i) {
    const double bin = bin_of(700 * std::expm1(edges[0] + spacing * static_cast<double>(i)));
    return std::min(static_cast<int64_t>(bin), bins - 1);
  };
  std::vector<double> weights(bins * bands);
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = corner(band + 1);
    weights[peak * bands + band] = 1;
    for (const int64_t foot : {corner(band), corner(band + 2)}) {
      for (int64_t bin = std::min(foot, peak) + 1; bin < std::max(foot, peak); ++bin)
        weights[bin * bands + band] =
            static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
    }
  }
  SetTable(t, type, {bins, bands}, std::move(weights));
}

}  // namespace

void AddSignalTranslators(Translators& all) {
  all["DFT"] = {TranslateDft, {1, 2}};
  all["STFT"] = {TranslateStft, {1, 3}};
  all["HannWindow"] = {std::bind_front(TranslateCosineWindow, 0.5, 0.5, 0), {0}};
  all["HammingWindow"] = {TranslateHammingWindow, {0}};
  all["BlackmanWindow"] = {std::bind_front(TranslateCosineWindow, 0.42, 0.5, 0.08), {0}};
  all["MelWeightMatrix"] = {TranslateMelWeights, {0, 1, 2, 3, 4}};
}

}  // namespace tessera::graph::onnx

#include "cl/ops/contraction/epilogue_steps.h"

#include <algorithm>
#include <string>
#include <utility>

#include "cl/ops/expressions.h"

namespace tessera::contraction {
namespace {

using enum DataType;
using Inputs = std::vector<Tile>;

// A number for each column: a kernel argument if there is only one, and otherwise a table.
struct ColumnValues {
  std::string name;
  DataType dtype = kF32;
  std::vector<double> values;
};

// A step whose inputs are `parameters`, which all have the same length.
EpilogueStep WithColumnValues(Recipe& recipe, const std::vector<ColumnValues>& parameters,
                              EpilogueStep step) {
  if (parameters.front().values.size() == 1) {
    return {.apply = [=](KernelWriter& w, const Tile& value, const Inputs&) {
      Inputs scalars;
      for (const auto& [name, dtype, values] : parameters) {
        const double number = values.front();
        scalars.push_back(IsFloat(dtype) ? w.Scalar(name, dtype, number)
                                         : w.IntScalar(name, static_cast<int64_t>(number)));
      }
      return step.apply(w, value, scalars);
    }};
  }
  for (const auto& [name, dtype, values] : parameters) {
    const TensorInfo info(dtype, {std::ssize(values)});
    HostTensor table(dtype, info.shape);
    for (int64_t i = 0; i < std::ssize(values); ++i) table.Set(i, values[i]);
    recipe.temporaries.push_back({name, info, true, std::move(table)});
    step.inputs.push_back(RepeatedRow({name, info}));
  }
  return step;
}

EpilogueStep ScaleStep(Recipe& recipe, const Requantization& rule, float scale,
                       const std::vector<float>& column_scales, float dst_scale) {
  if (rule.rule == Requantization::Rule::kIntegerScale) {
    return {.apply = [rule](KernelWriter& w, const Tile& sum, const Inputs&) {
      const Tile offset = w.IntScalar("offset", rule.offset);
      const Tile multiplier = w.IntScalar("multiplier", rule.multiplier);
      return ScaleByInteger(sum, offset, multiplier, w.IntScalar("shift", rule.shift));
    }};
  }
  if (rule.rule == Requantization::Rule::kFloat) {
    ColumnValues factors{"factor", kF32};
    for (const float column : column_scales) factors.values.push_back(scale * column / dst_scale);
    return WithColumnValues(recipe, {factors},
                            {.apply = [](KernelWriter&, const Tile& sum, const Inputs& in) {
                              return ScaleByFloat(sum, in[0]);
                            }});
  }
  ColumnValues multipliers{"multiplier", kS32};
  ColumnValues shifts{"shift", kS32};
  for (const float column : column_scales) {
    const FixedPointFactor factor = ToFixedPoint(double{scale} * column / dst_scale);
    multipliers.values.push_back(factor.multiplier);
    shifts.values.push_back(factor.shift);
  }
  return WithColumnValues(recipe, {multipliers, shifts},
                          {.apply = [](KernelWriter& w, const Tile& sum, const Inputs& in) {
                            return ScaleByFixedPoint(w, sum, in[0], in[1]);
                          }});
}

}  // namespace

void MultiplyBy(std::vector<EpilogueStep>& steps, float alpha) {
  if (alpha == 1) return;
  steps.push_back({.apply = [alpha](KernelWriter& w, const Tile& value, const Inputs&) {
    return value * w.Scalar("alpha", kF32, double{alpha});
  }});
}

void AddMultiple(std::vector<EpilogueStep>& steps, float beta, const MatrixView& input) {
  if (beta == 0) return;
  steps.push_back({{input}, [beta](KernelWriter& w, const Tile& value, const Inputs& in) {
                     return MultiplyAdd(w.Scalar("beta", kF32, double{beta}), in[0], value);
                   }});
}

void AddBias(std::vector<EpilogueStep>& steps, const Problem& problem) {
  const TensorInfo* bias = problem.Find("bias");
  if (bias == nullptr) return;
  steps.push_back(
      {{RepeatedRow({"bias", *bias})}, [](KernelWriter&, const Tile& value, const Inputs& in) {
         return value + Cast(in[0], value.dtype());
       }});
}

void ApplyActivation(std::vector<EpilogueStep>& steps, const Activation& activation) {
  if (activation.kind == Activation::Kind::kIdentity) return;
  steps.push_back({.apply = [activation](KernelWriter& w, const Tile& value, const Inputs&) {
    return Activate(w, activation, value);
  }});
}

void Requantize(std::vector<EpilogueStep>& steps, Recipe& recipe,
                const Requantization& requantization, float scale,
                const std::vector<float>& column_scales, const TensorInfo& dst) {
  steps.push_back(
      {.apply = [](KernelWriter&, const Tile& sum, const Inputs&) { return Cast(sum, kS32); }});
  const DataType type = dst.dtype;
  if (type == kS32) return;
  steps.push_back(
      ScaleStep(recipe, requantization, scale, column_scales, dst.quantization.scales[0]));

  const bool has_zero_point = requantization.rule != Requantization::Rule::kIntegerScale;
  const int64_t zero_point = has_zero_point ? dst.quantization.zero_point : 0;
  // Clamping comes first, so that adding the zero point cannot wrap.
  const int64_t low = std::clamp(requantization.min, MinOf(type), MaxOf(type)) - zero_point;
  const int64_t high = std::clamp(requantization.max, MinOf(type), MaxOf(type)) - zero_point;
  steps.push_back({.apply = [=](KernelWriter& w, const Tile& value, const Inputs&) {
    const Tile at_least = w.IntScalar("low", low);
    const Tile clamped = Clamp(value, at_least, w.IntScalar("high", high));
    return Cast(clamped + w.IntScalar("dst_zero_point", zero_point), type);
  }});
}

}  // namespace tessera::contraction

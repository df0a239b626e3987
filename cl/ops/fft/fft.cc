#include "cl/ops/fft/fft.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "cl/kernels/recipe_writer.h"
#include "cl/ops/fft/fft_kernels.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera {
namespace {

absl::Status AddTransforms(RecipeWriter& r, const Problem& problem, std::span<const int64_t> axes,
                           bool inverse) {
  Recipe& recipe = r.recipe();
  TensorView from{"src", problem.tensor("src")};
  const std::span<const int64_t> shape =
      std::span(problem.tensor("src").shape).first(from.info.rank() - 1);
  double length = 1;
  double roundings = 0;
  double excess = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<int>(axes[i] < 0 ? axes[i] + std::ssize(shape) : axes[i]);
    TensorView to{"dst", problem.tensor("dst")};
    if (i + 1 < axes.size()) {
      Dims complex = to.info.shape;
      complex.back() = 2;
      to = {"half_done", {DataType::kF32, complex}};
      recipe.temporaries.push_back({to.source, to.info});
    }
    TESSERA_RETURN_IF_ERROR(fft::Add(recipe, r.lowering(),
                                     {.name = "fft",
                                      .outer = SaturatingProduct(shape.first(axis)),
                                      .length = shape[axis],
                                      .inner = SaturatingProduct(shape.subspan(axis + 1)),
                                      .inverse = inverse,
                                      .source = fft::ReadFrom(from, axis),
                                      .sink = fft::WriteTo(to, axis)}));
    from = to;
    length *= static_cast<double>(shape[axis]);
    roundings += fft::Roundings(shape[axis]);
    excess = std::max(excess, fft::WorstExcess(shape[axis]));
  }
  const double scale = inverse ? 1 / length : 1;
  recipe.numerics.transform = {.roundings = roundings,
                               .worst_gain = std::numbers::sqrt2 * length * scale * excess,
                               .rms_gain = std::sqrt(length) * scale};
  // Either one work-item holds a whole line, or src is read by an earlier kernel than writes dst.
  recipe.in_place_inputs = {"src"};
  return absl::OkStatus();
}

}  // namespace

Implementation ImplementationOf(const Fft1d& /*op*/) {
  return ImplementPlainly([](RecipeWriter& r, const Problem& problem) {
    const Fft1d& op = *problem.op().As<Fft1d>();
    r.Check(AddTransforms(r, problem, {&op.axis, 1}, op.inverse));
  });
}

Implementation ImplementationOf(const Fft2d& /*op*/) {
  return ImplementPlainly([](RecipeWriter& r, const Problem& problem) {
    const Fft2d& op = *problem.op().As<Fft2d>();
    r.Check(AddTransforms(r, problem, op.axes, op.inverse));
  });
}

}  // namespace tessera

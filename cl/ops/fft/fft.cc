#include "cl/ops/fft/fft.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <span>

#include "cl/kernels/recipe_writer.h"
#include "cl/ops/fft/fft_kernels.h"
#include "cl/ops/fft/local_pass.h"
#include "cl/targets/profile.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera {
namespace {

absl::Status AddTransforms(RecipeWriter& r, const Problem& problem, std::span<const int64_t> axes,
                           bool inverse, const fft::Schedule& schedule) {
  r.CheckGroup(schedule.threads, fft::LocalBytes(schedule));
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
                                      .sink = fft::WriteTo(to, axis),
                                      .schedule = schedule}));
    from = to;
    length *= static_cast<double>(shape[axis]);
    roundings += fft::Roundings(shape[axis]);
    excess = std::max(excess, fft::WorstExcess(shape[axis]));
  }
  const double scale = inverse ? 1 / length : 1;
  recipe.numerics.transform = {.roundings = roundings,
                               .worst_gain = std::numbers::sqrt2 * length * scale * excess,
                               .rms_gain = std::sqrt(length) * scale};
  // Either one work-group holds a whole line, or src is read by an earlier kernel than writes dst.
  recipe.in_place_inputs = {"src"};
  return absl::OkStatus();
}

fft::Schedule ChoosePasses(const Problem& problem, const DeviceInfo& device) {
  const bool serial = ProfileOf(device).serial_work_items;
  // Each length of a local pass has its own program, which a little work does not repay.
  if (serial && problem.tensor("src").elements() < 1 << 15) return {};
  fft::Schedule s = {.local = 4096, .threads = serial ? 1 : 256, .width = serial ? 8 : 1};
  while (s.local > 0 && (s.threads > device.max_work_group_size ||
                         fft::LocalBytes(s) > device.local_memory_bytes)) {
    s.local /= 2;
    s.threads = std::max(s.threads / 2, 1);
  }
  return s;
}

Implementation AsPasses(
    const std::function<void(RecipeWriter&, const Problem&, const fft::Schedule&)>& write) {
  return Implement<fft::Schedule>(
      {"plain",
       {{"local", &fft::Schedule::local, 0, 8192},
        {"threads", &fft::Schedule::threads, 1, 1024},
        {"width", &fft::Schedule::width, 1, 16}},
       ChoosePasses,
       "Each pass does as much as local memory holds, unless the problem is small.",
       write});
}

}  // namespace

Implementation ImplementationOf(const Fft1d& /*op*/) {
  return AsPasses([](RecipeWriter& r, const Problem& problem, const fft::Schedule& schedule) {
    const Fft1d& op = *problem.op().As<Fft1d>();
    r.Check(AddTransforms(r, problem, {&op.axis, 1}, op.inverse, schedule));
  });
}

Implementation ImplementationOf(const Fft2d& /*op*/) {
  return AsPasses([](RecipeWriter& r, const Problem& problem, const fft::Schedule& schedule) {
    const Fft2d& op = *problem.op().As<Fft2d>();
    r.Check(AddTransforms(r, problem, op.axes, op.inverse, schedule));
  });
}

}  // namespace tessera

#include "cl/ops/fft/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numbers>
#include <span>
#include <vector>

#include "cl/kernels/recipe_writer.h"
#include "cl/ops/fft/fft_kernels.h"
#include "cl/ops/fft/local_pass.h"
#include "cl/targets/lowerings.h"
#include "cl/targets/profile.h"
#include "cl/targets/tensor_cores.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr int kMostLocal = 16384;

// The tensor cores, if any, whose lowering lets a kernel have more local memory than the driver
// says.
const TensorCores* WithLargeLocalMemory(const DeviceInfo& device) {
  const TensorCores& cores = AllTensorCores().back();
  return cores.local_memory_bytes > 0 && cores.check_device(device).ok() ? &cores : nullptr;
}

int64_t LocalLimit(const DeviceInfo& device) {
  const TensorCores* cores = WithLargeLocalMemory(device);
  return cores != nullptr ? cores->local_memory_bytes : device.local_memory_bytes;
}

absl::Status AddTransforms(RecipeWriter& r, const Problem& problem, std::span<const int64_t> axes,
                           bool inverse, const fft::Schedule& schedule) {
  const TensorCores* large = WithLargeLocalMemory(r.device());
  TESSERA_RETURN_IF_ERROR(CheckGroupFits(r.device(), schedule.threads, fft::LocalBytes(schedule),
                                         LocalLimit(r.device())));
  const auto lowering =
      large != nullptr && fft::LocalBytes(schedule) > r.device().local_memory_bytes
          ? large->lowering(r.device())
          : LoweringFor(r.device());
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
    TESSERA_RETURN_IF_ERROR(fft::Add(recipe, *lowering,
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

bool Fits(const fft::Schedule& s, const DeviceInfo& device) {
  return s.threads <= device.max_work_group_size && fft::LocalBytes(s) <= LocalLimit(device);
}

// For a GPU. Short radices and small work-groups spread a little work over more of the device.
fft::Schedule ChooseTeams(const Problem& problem, const DeviceInfo& device) {
  const TensorInfo& src = problem.tensor("src");
  const int rank = src.rank() - 1;
  const auto* op = problem.op().As<Fft1d>();
  int64_t length = 1;
  bool strided = false;
  for (const int64_t axis :
       op != nullptr ? std::array{op->axis, op->axis} : problem.op().As<Fft2d>()->axes) {
    length = std::max(length,
                      fft::TransformedLength(std::max<int64_t>(src.dim(AxisIndex(axis, rank)), 1)));
    strided |= AxisIndex(axis, rank) != rank - 1;
  }
  const int64_t values = src.elements() / src.dim(-1);
  fft::Schedule s = {.local = 4096, .threads = 256};
  if (!strided && length > s.local && length <= kMostLocal &&
      values >= length * device.compute_units / 4) {
    const auto whole = static_cast<int>(std::bit_ceil<uint64_t>(length));
    const fft::Schedule one_pass = {.local = whole, .threads = whole / s.radix};
    if (Fits(one_pass, device)) return one_pass;
  }
  strided |= length > s.local;
  const int teams = strided ? fft::kLeastStridedTeams : 1;
  const int pass = fft::EvenFactors(length, s.local / teams).front();
  if (pass * teams <= (values >= int64_t{4096} * device.compute_units ? 1024 : 2048)) s.radix = 8;
  const int64_t share = values / s.radix / device.compute_units / 2;
  const uint64_t threads =
      std::max<int64_t>({64, s.radix == 8 ? share : 128, int64_t{teams} * fft::LanesFor(pass, s)});
  s.threads = static_cast<int>(std::min<uint64_t>(std::bit_ceil(threads), s.threads));
  return s;
}

fft::Schedule ChoosePasses(const Problem& problem, const DeviceInfo& device) {
  const bool serial = ProfileOf(device).serial_work_items;
  // Each length of a local pass has its own program, which a little work does not repay.
  if (serial && problem.tensor("src").elements() < 1 << 15) return {};
  fft::Schedule s =
      serial ? fft::Schedule{.local = 4096, .width = 8} : ChooseTeams(problem, device);
  while (s.local > 0 && !Fits(s, device)) {
    s.local /= 2;
    s.threads = std::max(s.threads / 2, 1);
  }
  return s;
}

Implementation AsPasses(
    const std::function<void(RecipeWriter&, const Problem&, const fft::Schedule&)>& write) {
  const std::vector<Parameter<fft::Schedule>> parameters = {
      {"local", &fft::Schedule::local, 0, kMostLocal},
      {"threads", &fft::Schedule::threads, 1, 1024},
      {"radix", &fft::Schedule::radix, 4, 16},
      {"width", &fft::Schedule::width, 1, 16}};
  Implementation implementation = Implement<fft::Schedule>(
      {"plain", parameters, ChoosePasses,
       "Each pass does as much as local memory holds, unless the problem is small.", write});
  // The usual list writes each recipe, and would compute all their roots of unity.
  implementation.variants = [=](const Problem& problem, const DeviceInfo& device) {
    const fft::Schedule chosen = ChoosePasses(problem, device);
    std::vector<Variant> list = {{"plain"}};
    if (chosen.local == 0) return list;
    list.push_back(FormatParameters("plain", chosen, parameters));
    for (const fft::Schedule& s : DoubledOrHalved(chosen, parameters)) {
      if (s.local > 0 && Fits(s, device) && (s.threads == 1 || s.width == 1))
        list.push_back(FormatParameters("plain", s, parameters));
    }
    return list;
  };
  return implementation;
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

#include "cl/ops/indexing/indexing.h"

#include <cstdint>

#include "cl/kernels/generators/copy.h"
#include "cl/ops/indexing/indexed.h"
#include "cl/ops/indexing/scatter.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

// `table` with `count` axes from `first` moved to its end, and `picks` broadcast in their place.
TensorView PickedFrom(TensorView table, int first, int64_t count, const Dims& picks) {
  for (int i = 0; i < count; ++i) table = WithAxisLast(table, first);
  for (const int64_t size : picks) table = WithAxisInserted(table, first++, size);
  return table;
}

// Pads the axes before the tuples with ones, to `rank`.
TensorView TuplesAfter(TensorView indices, int rank) {
  while (indices.info.rank() <= rank) indices = WithAxisInserted(indices, indices.info.rank() - 1);
  return indices;
}

Indexed BySlices(const TensorView& dense, TensorView indices, const TensorView& table, int axis) {
  const TensorView picked = PickedFrom(table, axis, 1, indices.info.shape);
  indices = WithAxisInserted(indices, indices.info.rank());
  for (int i = 0; i < axis; ++i) indices = WithAxisInserted(indices, 0);
  return {dense, TuplesAfter(indices, dense.info.rank()), picked, axis};
}

Indexed ByElements(const TensorView& dense, const TensorView& indices, const TensorView& table,
                   int64_t axis) {
  const int along = AxisIndex(axis, table.info.rank());
  return {dense, WithAxisInserted(indices, indices.info.rank()),
          PickedFrom(table, along, 1, {indices.info.dim(along)}), along};
}

Indexed ByTuples(const TensorView& dense, const TensorView& indices, const TensorView& table,
                 int64_t batch_axes) {
  const Dims& shape = indices.info.shape;
  return {dense, TuplesAfter(indices, dense.info.rank()),
          PickedFrom(table, static_cast<int>(batch_axes), shape.back(),
                     {shape.begin() + batch_axes, shape.end() - 1}),
          static_cast<int>(batch_axes)};
}

struct GatherSchedule {
  int width = 1;
  int serial = 0;  // As in IndexedWalk.
};

// `describe` takes the operator, and then the dense tensor, the indices and the table.
template <typename Op, typename Describe>
Implementation Gathering(Describe describe) {
  return Implement<GatherSchedule>(
      {"plain",
       {{"width", &GatherSchedule::width, 1, 16, true}, {"serial", &GatherSchedule::serial, 0, 1}},
       [](const Problem& problem, const DeviceInfo& device) {
         if (ProfileOf(device).serial_work_items) return GatherSchedule{.width = 16, .serial = 1};
         return GatherSchedule{.width = PreferredWidth(device, problem.tensor("dst").dtype)};
       },
       "Each work-item takes one vector, or on a CPU a row.",
       [=](RecipeWriter& r, const Problem& problem, const GatherSchedule& s) {
         const Op& op = *problem.op().As<Op>();
         Indexed indexed = describe(op, AsBits(SlotOf(problem, "dst")), SlotOf(problem, "indices"),
                                    AsBits(SlotOf(problem, "src")));
         indexed.zero = problem.tensor("dst").quantization.zero_point;
         AddIndexed(r, "gather", indexed,
                    {.out_of_range = op.out_of_range, .width = s.width, .serial = s.serial != 0},
                    [](GridKernel&, const VectorAccess& dense, const writer::Address& to,
                       const VectorAccess& table,
                       const Coordinates& from) { dense.Store(to, table.Get(from)); });
       }});
}

template <typename Op, typename Describe>
Implementation Scattering(Describe describe) {
  const auto scatter = [=](const Problem& problem) {
    const Op& op = *problem.op().As<Op>();
    const auto view = [&](const char* slot) {
      return op.update == Update::kReplace ? AsBits(SlotOf(problem, slot)) : SlotOf(problem, slot);
    };
    const auto into = [&](const char* slot) {
      return describe(op, view("updates"), SlotOf(problem, "indices"), view(slot));
    };
    return Scatter{.src = SlotOf(problem, "src"),
                   .dst = SlotOf(problem, "dst"),
                   .indexed = into("dst"),
                   .initial = into("src").table,
                   .update = op.update,
                   .unique = op.unique,
                   .out_of_range = op.out_of_range};
  };
  return Implement<ScatterSchedule>(
      {"plain",
       {{"width", &ScatterSchedule::width, 1, 16, true},
        {"serial", &ScatterSchedule::serial, 0, 1},
        {"atomic", &ScatterSchedule::atomic, 0, 1},
        {"owners", &ScatterSchedule::owners, 0, 1024},
        {"cells", &ScatterSchedule::cells, 1, 4}},
       [=](const Problem& problem, const DeviceInfo& device) {
         return ScatterSchedule::For(device, scatter(problem));
       },
       "A few updates are found by their targets' owners, and many are accumulated by atomics or "
       "sorted. A CPU takes them in turn.",
       [=](RecipeWriter& r, const Problem& problem, const ScatterSchedule& s) {
         // In place, both have the same strides, so a copy is never a transposition.
         r.recipe().in_place_inputs = {"src"};
         AddScatter(r, scatter(problem), s);
       }});
}

}  // namespace

Implementation ImplementationOf(const Gather& /*op*/) {
  return Gathering<Gather>([](const Gather& op, const TensorView& dense, const TensorView& indices,
                              const TensorView& table) {
    return BySlices(dense, indices, table, AxisIndex(op.axis, table.info.rank()));
  });
}

Implementation ImplementationOf(const GatherElements& /*op*/) {
  return Gathering<GatherElements>(
      [](const GatherElements& op, const auto&... views) { return ByElements(views..., op.axis); });
}

Implementation ImplementationOf(const GatherNd& /*op*/) {
  return Gathering<GatherNd>(
      [](const GatherNd& op, const auto&... views) { return ByTuples(views..., op.batch_axes); });
}

Implementation ImplementationOf(const ScatterElements& /*op*/) {
  return Scattering<ScatterElements>([](const ScatterElements& op, const auto&... views) {
    return ByElements(views..., op.axis);
  });
}

Implementation ImplementationOf(const ScatterNd& /*op*/) {
  return Scattering<ScatterNd>(
      [](const ScatterNd& /*op*/, const auto&... views) { return ByTuples(views..., 0); });
}

}  // namespace tessera

#include "cl/ops/movement/movement.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cl/kernels/generators/copy.h"
#include "cl/kernels/generators/elementwise.h"
#include "cl/kernels/generators/flat.h"
#include "cl/writer/sampler.h"

namespace tessera {
namespace {

using absl::StrCat;
using writer::Tile;
using enum DataType;

// For an operator that is one copy from src to dst. `arrange` takes it and that Copy, to change.
template <typename Op>
Implementation OneCopy(void (*arrange)(const Op&, Copy&)) {
  return ImplementAsCopies([=](RecipeWriter& r, const Problem& problem, const CopySchedule& s) {
    Copy copy{SlotOf(problem, "src"), SlotOf(problem, "dst")};
    arrange(*problem.op().As<Op>(), copy);
    AddCopy(r, copy, s);
  });
}

TensorView ChannelsLast(const TensorView& view, Layout layout) {
  return WithAxisLast(view, ChannelAxis(layout, view.info.rank()));
}

// A channels-last image as [n, rows of blocks, y, columns of blocks, x, c].
TensorView InBlocks(const TensorView& image, int64_t height, int64_t width) {
  return WithAxisSplit(WithAxisSplit(image, 2, {image.info.dim(2) / width, width}), 1,
                       {image.info.dim(1) / height, height});
}

// Makes both into [n, rows of blocks, y, columns of blocks, x, c].
template <typename Op>
void MatchDepth(const Op& op, TensorView& spatial, TensorView& deep) {
  spatial = InBlocks(ChannelsLast(spatial, op.layout), op.block, op.block);
  const int64_t channels = spatial.info.dim(-1);
  deep = ChannelsLast(deep, op.layout);
  deep = op.channel_major
             ? Permuted(WithAxisSplit(deep, 3, {channels, op.block, op.block}), {0, 1, 4, 2, 5, 3})
             : Permuted(WithAxisSplit(deep, 3, {op.block, op.block, channels}), {0, 1, 3, 2, 4, 5});
}

// Between images and their blocks in the batch. Margins take a second copy, through a whole image.
template <typename Op>
void AddBatchBlocks(RecipeWriter& r, const Problem& problem, const std::array<int64_t, 4>& margins,
                    bool to_batch, const CopySchedule& s) {
  const Op& op = *problem.op().As<Op>();
  const TensorView image = ChannelsLast(SlotOf(problem, to_batch ? "src" : "dst"), op.layout);
  const TensorView batch = ChannelsLast(SlotOf(problem, to_batch ? "dst" : "src"), op.layout);
  const Dims shape = {image.info.dim(0), batch.info.dim(1) * op.block[0],
                      batch.info.dim(2) * op.block[1], image.info.dim(3)};
  const bool exact = shape == image.info.shape;
  const TensorView whole = exact ? image : r.Scratch("whole", image.info.dtype, shape);
  const TensorView blocks = InBlocks(whole, op.block[0], op.block[1]);
  const TensorView batched =
      Permuted(WithAxisSplit(batch, 0, {op.block[0], op.block[1], shape[0]}), {2, 3, 0, 4, 1, 5});
  if (to_batch && !exact) {
    AddCopy(r,
            {.src = image,
             .dst = whole,
             .maps = {{1, -margins[0]}, {2, -margins[1]}},
             .value = static_cast<double>(image.info.quantization.zero_point)},
            s);
  }
  AddCopy(r, to_batch ? Copy{blocks, batched} : Copy{batched, blocks}, s);
  if (!to_batch && !exact)
    AddCopy(r,
            {Part(Part(whole, 1, margins[0], image.info.dim(1)), 2, margins[1], image.info.dim(2)),
             image},
            s);
}

void AddRange(RecipeWriter& r, const Sequence& op, const TensorView& view) {
  const Axes axes = Merged(AxesOf({view}), 1);
  const TensorView merged = WithAxes({view}, axes)[0];
  GridKernel w(r, "range", merged.info);
  const VectorAccess dst = w.Output("dst", merged);
  Tile index = Tile::Integer(kU64, 0);
  for (int axis = 0; axis < std::ssize(axes); ++axis)
    index = index * Cast(dst.Dim(axis), kU64) + Cast(w.at()[axis], kU64);
  if (IsFloat(view.info.dtype)) {
    const Tile step = w.Real("step", op.step);
    dst.Set(w.at(), MultiplyAdd(Cast(index, kF32), step, w.Real("value", op.value)));
  } else {
    const Tile step = Cast(w.Scalar("step", kS64, op.step), kU64);
    const Tile value =
        Cast(w.Scalar("value", kS64, op.value >= 0x1p63 ? op.value - 0x1p64 : op.value), kU64);
    dst.Set(w.at(), Cast(value + index * step, view.info.dtype));
  }
  w.End();
}

}  // namespace

Implementation ImplementationOf(const Reshape& /*op*/) {
  return ImplementAsCopies([](RecipeWriter& r, const Problem& problem, const CopySchedule& s) {
    AddReshape(r, SlotOf(problem, "src"), SlotOf(problem, "dst"), s);
  });
}

Implementation ImplementationOf(const Permute& /*op*/) {
  return OneCopy<Permute>([](const Permute& op, Copy& copy) {
    const int rank = copy.src.info.rank();
    std::vector<int> axes(rank);
    for (int i = 0; i < rank; ++i)
      axes[i] = op.axes.empty() ? rank - 1 - i : AxisIndex(op.axes[i], rank);
    copy.src = Permuted(copy.src, axes);
  });
}

Implementation ImplementationOf(const Slice& /*op*/) {
  return OneCopy<Slice>([](const Slice& op, Copy& copy) {
    int axis = 0;
    for (const auto& [start, count, step] : op.Ranges(copy.src.info.shape)) {
      if (step < 0) copy.maps.push_back({axis, count - 1, -1});
      copy.src = Part(copy.src, axis++, step < 0 ? start + (count - 1) * step : start, count,
                      std::abs(step));
    }
  });
}

Implementation ImplementationOf(const Repeat& /*op*/) {
  return OneCopy<Repeat>([](const Repeat& op, Copy& copy) {
    for (auto axis = static_cast<int>(op.repeats.size()); axis-- > 0;) {
      copy.dst = WithAxisSplit(copy.dst, axis, {op.repeats[axis], copy.src.info.dim(axis)});
      copy.src = WithAxisInserted(copy.src, axis, op.repeats[axis]);
    }
  });
}

Implementation ImplementationOf(const Pad& /*op*/) {
  return OneCopy<Pad>([](const Pad& op, Copy& copy) {
    copy.border = op.mode;
    copy.value = op.value;
    for (int axis = 0; axis < copy.src.info.rank(); ++axis) {
      const auto of = [&](const Dims& list) { return list.empty() ? 0 : list[axis]; };
      if (of(op.before) != 0 || of(op.after) != 0 || of(op.between) != 0)
        copy.maps.push_back({axis, -of(op.before), 1, of(op.between) + 1});
    }
  });
}

Implementation ImplementationOf(const Concat& /*op*/) {
  return ImplementAsCopies([](RecipeWriter& r, const Problem& problem, const CopySchedule& s) {
    const Concat& op = *problem.op().As<Concat>();
    const TensorView dst = SlotOf(problem, "dst");
    const int axis = AxisIndex(op.axis, dst.info.rank());
    Views parts;
    for (const std::string& slot : problem.inputs())
      parts.push_back(op.stack ? WithAxisInserted(SlotOf(problem, slot), axis)
                               : SlotOf(problem, slot));
    const auto as_stored = [&](const TensorView& src) {
      return src.info.quantization == dst.info.quantization;
    };
    if (std::ranges::all_of(parts, as_stored)) return AddConcatenation(r, parts, dst, axis, s);
    int64_t done = 0;
    for (const TensorView& src : parts) {
      const TensorView place = Part(dst, axis, done, src.info.dim(axis));
      done += src.info.dim(axis);
      if (as_stored(src)) {
        AddCopy(r, {src, place}, s);
      } else {
        const Elementwise same{
            {src}, [](writer::KernelWriter&, const std::vector<Tile>& in) { return in[0]; }};
        AddElementwise(r, "requantize", WithDequantization(same, dst.info), place,
                       ElementwiseSchedule::For(problem, r.device()));
      }
    }
  });
}

Implementation ImplementationOf(const Split& /*op*/) {
  return ImplementAsCopies([](RecipeWriter& r, const Problem& problem, const CopySchedule& s) {
    const Split& op = *problem.op().As<Split>();
    const TensorView src = SlotOf(problem, "src");
    const int axis = AxisIndex(op.axis, src.info.rank());
    Views parts;
    for (const std::string& slot : problem.outputs()) {
      const TensorView dst = SlotOf(problem, slot);
      parts.push_back(op.sizes.empty() ? WithAxisInserted(dst, axis) : dst);
    }
    AddSplit(r, src, parts, axis, s);
  });
}

Implementation ImplementationOf(const SpaceToDepth& /*op*/) {
  return OneCopy<SpaceToDepth>(
      [](const SpaceToDepth& op, Copy& copy) { MatchDepth(op, copy.src, copy.dst); });
}

Implementation ImplementationOf(const DepthToSpace& /*op*/) {
  return OneCopy<DepthToSpace>(
      [](const DepthToSpace& op, Copy& copy) { MatchDepth(op, copy.dst, copy.src); });
}

Implementation ImplementationOf(const SpaceToBatch& /*op*/) {
  return ImplementAsCopies([](RecipeWriter& r, const Problem& problem, const CopySchedule& s) {
    AddBatchBlocks<SpaceToBatch>(r, problem, problem.op().As<SpaceToBatch>()->pad,
                                 /*to_batch=*/true, s);
  });
}

Implementation ImplementationOf(const BatchToSpace& /*op*/) {
  return ImplementAsCopies([](RecipeWriter& r, const Problem& problem, const CopySchedule& s) {
    AddBatchBlocks<BatchToSpace>(r, problem, problem.op().As<BatchToSpace>()->crop,
                                 /*to_batch=*/false, s);
  });
}

Implementation ImplementationOf(const ChannelShuffle& /*op*/) {
  return OneCopy<ChannelShuffle>([](const ChannelShuffle& op, Copy& copy) {
    const int last = copy.src.info.rank() - 1;
    const int64_t members = copy.src.info.dim(ChannelAxis(op.layout, last + 1)) / op.groups;
    copy.src = WithAxisLast(
        WithAxisSplit(ChannelsLast(copy.src, op.layout), last, {op.groups, members}), last);
    copy.dst = WithAxisSplit(ChannelsLast(copy.dst, op.layout), last, {members, op.groups});
  });
}

Implementation ImplementationOf(const Sequence& /*op*/) {
  return ImplementAsCopies([](RecipeWriter& r, const Problem& problem, const CopySchedule& s) {
    const Sequence& op = *problem.op().As<Sequence>();
    if (op.step != 0) return AddRange(r, op, SlotOf(problem, "dst"));
    AddFill(r, SlotOf(problem, "dst"), op.value, s);
  });
}

Implementation ImplementationOf(const Triangular& /*op*/) {
  return ImplementWithWidth([](RecipeWriter& r, const Problem& problem, int width) {
    const Triangular& op = *problem.op().As<Triangular>();
    Views views = {AsBits(SlotOf(problem, "dst")), AsBits(SlotOf(problem, "src"))};
    const Axes axes = AxesOf(views);
    views = WithAxes(
        views, Joined(Merged({axes.begin(), axes.end() - 2}, 2), {axes.end() - 2, axes.end()}));
    const TensorInfo& info = views[0].info;
    const int last = info.rank() - 1;
    FlatKernel w(r, "triangular", info, width);
    const std::optional<TensorView> flat = w.Flattened(views[1]);
    const VectorAccess dst = w.Declare("dst", *w.Flattened(views[0]), Access::kWrite);
    const VectorAccess src = w.Declare("src", flat.value_or(views[1]), Access::kRead);
    const Tile side = w.IntScalar("side", op.upper ? 1 : -1);
    const Tile diagonal =
        w.IntScalar("diagonal", std::clamp(op.diagonal, -info.dim(-2), info.dim(-1)));
    const Tile zero =
        Cast(w.IntScalar("zero_point", problem.tensor("dst").quantization.zero_point), info.dtype);
    const auto offsets_of = [&](const FlatKernel::Span& span) -> std::vector<Tile> {
      const Tile offset = w.Let("offset", span.at[last] - span.at[last - 1]);
      return {writer::Positions(offset, span.width).Transposed()};
    };
    const auto load = [&](const FlatKernel::Span& span) { return std::vector{span.Load(src)}; };
    w.ForRun(1, [&](const FlatKernel::Span& run) {
      const Tile values = flat ? run.Load(src) : w.Gather(run, {{info.dtype}, load})[0];
      const Tile offsets = w.Gather(run, {{kS32}, offsets_of})[0];
      run.Store(dst, Select(offsets * side >= diagonal * side, values, zero));
    });
    w.End();
    r.recipe().in_place_inputs = {"src"};
  });
}

}  // namespace tessera

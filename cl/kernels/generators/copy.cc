#include "cl/kernels/generators/copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/kernels/generators/transpose.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

using absl::StrCat;
using writer::Tile;
using enum DataType;

constexpr int kWordBytes = 4;

DataType UnsignedOfSize(int bytes) {
  return bytes == 1 ? kU8 : bytes == 2 ? kU16 : bytes == 4 ? kU32 : kU64;
}

// Makes pairs of neighbours along the last axis into single elements, while every view allows it.
// Returns the views with `axes` in place of their own.
Views InWords(Views views, Axes axes) {
  const auto can_pair = [&](size_t i) {
    const TensorInfo& info = views[i].info;
    const int bytes = 2 * SizeOf(info.dtype);
    return bytes <= kWordBytes && info.base_alignment >= bytes && info.offset % 2 == 0 &&
           axes.back().size % 2 == 0 && axes.back().strides[i] == 1 &&
           std::all_of(axes.begin(), axes.end() - 1,
                       [&](const Axis& axis) { return axis.strides[i] % 2 == 0; });
  };
  while (can_pair(0) && can_pair(views.size() - 1)) {
    for (size_t i = 0; i < views.size(); ++i) {
      views[i].info.dtype = UnsignedOfSize(2 * SizeOf(views[i].info.dtype));
      views[i].info.offset /= 2;
      for (size_t axis = 0; axis + 1 < axes.size(); ++axis) axes[axis].strides[i] /= 2;
    }
    axes.back().size /= 2;
  }
  return WithAxes(views, axes);
}

// A `word` full of the element `value`.
Tile Pattern(writer::KernelWriter& w, DataType element, double value, DataType word) {
  const HostTensor elements(element, {8}, std::vector(8, value));
  uint64_t bits = 0;
  std::memcpy(&bits, elements.bytes().data(), SizeOf(word));
  return Cast(w.Scalar("pattern", SizeOf(word) == 8 ? kS64 : kU32, static_cast<int64_t>(bits)),
              word);
}

// Of any s32 by a positive u32, and never negative.
Tile Modulo(writer::KernelWriter& w, const Tile& position, const Tile& period) {
  const Tile rest = w.Let("rest", Cast(Select(position < 0, ~position, position), kU32) % period);
  return w.Let("phase", Select(position < 0, period - 1 - rest, rest));
}

// Returns src's coordinate. Clears `inside` if there is no such element.
Tile SourcePosition(writer::KernelWriter& w, const std::string& name, const AxisMap& map,
                    Pad::Mode border, const Tile& size, const Tile& at, Tile& inside) {
  const Tile start = w.IntScalar(name + "_start", map.start);
  Tile position = w.Let(name, map.direction > 0 ? start + at : start - at);
  const Tile length = Cast(size, kU32);
  switch (border) {
    case Pad::Mode::kConstant:
      if (map.spacing > 1) {
        const Tile spacing = w.IntScalar(name + "_spacing", map.spacing);
        inside = inside && position % spacing == 0;
        position = w.Let(name, position / spacing);
      }
      inside = inside && Cast(position, kU32) < length;
      return position;
    case Pad::Mode::kEdge:
      return Clamp(position, 0, size - 1);
    case Pad::Mode::kWrap:
      return Cast(Modulo(w, position, length), kS32);
    default: {
      const int repeats_edge = border == Pad::Mode::kSymmetric ? 1 : 0;
      const Tile period = w.Let("period", Max(2 * (length - 1 + repeats_edge), 1));
      const Tile phase = Modulo(w, position, period);
      return Cast(Select(phase < length, phase, period - repeats_edge - phase), kS32);
    }
  }
}

}  // namespace

TensorView AsBits(TensorView view) {
  view.info.dtype = UnsignedOfSize(SizeOf(view.info.dtype));
  view.info.quantization = {};
  return view;
}

CopySchedule CopySchedule::For(const DeviceInfo& device) {
  const auto [width, tile] = ProfileOf(device).copy;
  return {.width = width, .tile = device.max_work_group_size >= TransposeThreads(tile) ? tile : 0};
}

void AddCopy(RecipeWriter& r, const Copy& copy, const CopySchedule& s) {
  if (copy.dst.info.elements() == 0) return;
  if (copy.src.info.elements() == 0) return AddFill(r, copy.dst, copy.value, s);
  Views views = {AsBits(copy.dst), AsBits(copy.src)};
  Axes plain = AxesOf(views);
  Axes mapped;
  for (const AxisMap& map : copy.maps) {
    mapped.push_back(
        {plain[map.axis].size, {copy.dst.info.stride(map.axis), copy.src.info.stride(map.axis)}});
    plain[map.axis].size = 1;
  }
  // The mapped axes come first, and along them src keeps its own sizes.
  views = InWords(views, Joined(mapped, Merged(InMemoryOrder(plain, 0), 2)));
  for (size_t i = 0; i < mapped.size(); ++i)
    views[1].info.shape[i] = copy.src.info.dim(copy.maps[i].axis);
  if (mapped.empty()) {
    views = WithAxes(views, Merged(AxesOf(views), 2));
    if (s.tile != 0 && AddTranspose(r, views[1], views[0], s.tile)) return;
  }

  const TensorInfo& shape = views[0].info;
  VectorShape run =
      VectorShape::Along(shape, shape.rank() - 1, shape.stride(-1) == 1 ? s.width : 1);
  // With no vector, a work-item takes an element from each of several rows, to keep bytes in
  // flight.
  if (run.width == 1 && s.width > 1 && shape.rank() - 2 >= std::ssize(mapped))
    run = VectorShape::Along(shape, shape.rank() - 2, SizeOf(shape.dtype) < kWordBytes ? 8 : 4);
  GridKernel w(r, "copy", shape, run);
  const VectorAccess dst = w.Output("dst", views[0]);
  const VectorAccess src = w.Input("src", views[1]);
  Coordinates from = w.at();
  Tile inside = true;
  for (int i = 0; i < std::ssize(mapped); ++i) {
    from[i] = SourcePosition(w, StrCat("position", i), copy.maps[i], copy.border, src.Dim(i),
                             from[i], inside);
  }
  w.If(
      inside, [&] { dst.Set(w.at(), src.Get(from)); },
      [&] { dst.Set(w.at(), Pattern(w, copy.dst.info.dtype, copy.value, shape.dtype)); });
  w.End();
}

void AddReshape(RecipeWriter& r, const TensorView& src, const TensorView& dst,
                const CopySchedule& s) {
  if (dst.info.elements() == 0) return;
  if (const auto view = src.info.Reshape(dst.info.shape); view.ok())
    return AddCopy(r, {{src.source, *view}, dst}, s);
  if (const auto view = dst.info.Reshape(src.info.shape); view.ok())
    return AddCopy(r, {src, {dst.source, *view}}, s);
  const TensorView dense = r.Scratch("dense", src.info.dtype, src.info.shape);
  AddCopy(r, {src, dense}, s);
  AddReshape(r, dense, dst, s);
}

void AddFill(RecipeWriter& r, const TensorView& dst, double value, const CopySchedule& s) {
  const TensorView words = InWords({AsBits(dst)}, Merged(InMemoryOrder(AxesOf({dst}), 0), 1))[0];
  GridKernel w(r, "fill", words.info,
               VectorShape::Along(words.info, words.info.rank() - 1, s.width));
  const VectorAccess out = w.Output("dst", words);
  out.Set(w.at(), Pattern(w, dst.info.dtype, value, words.info.dtype));
  w.End();
}

Implementation ImplementAsCopies(
    const std::function<void(RecipeWriter&, const Problem&, const CopySchedule&)>& write) {
  return Implement<CopySchedule>(
      {"copy",
       {{"width", &CopySchedule::width, 1, 16, true}, {"tile", &CopySchedule::tile, 0, 64}},
       [](const Problem&, const DeviceInfo& device) { return CopySchedule::For(device); },
       "Each work-item moves one vector, and transpositions go through local memory.",
       write});
}

}  // namespace tessera

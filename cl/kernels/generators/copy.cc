#include "cl/kernels/generators/copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "cl/kernels/generators/assembly.h"
#include "cl/kernels/generators/flat.h"
#include "cl/kernels/generators/transpose.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

using absl::StrCat;
using writer::Tile;
using enum DataType;

constexpr size_t kMostParts = 8;  // In one launch. Each costs every work-item a test.

// The elements in a run of this many words.
int WidthOf(const Assembly& a, int words) {
  return std::min(std::max(words * kWordBytes / SizeOf(a.dst.info.dtype), 1), 16);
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

// Whether a periodic border goes less than the source's size beyond either end.
bool IsNear(const Assembly& a, const AxisMap& map, int64_t size) {
  return a.border != Pad::Mode::kConstant && a.border != Pad::Mode::kEdge && map.direction == 1 &&
         size < kMostMerged && map.start > -size && map.start + a.dst.info.dim(map.axis) < 2 * size;
}

// SourcePosition for such a border, with no division.
Tile NearPosition(writer::KernelWriter& w, const std::string& name, const AxisMap& map,
                  Pad::Mode border, const Tile& size, const Tile& at) {
  const Tile position = w.Let(name, w.IntScalar(name + "_start", map.start) + at);
  if (border == Pad::Mode::kWrap)
    return Select(position < 0, position + size,
                  Select(position < size, position, position - size));
  const int repeats_edge = border == Pad::Mode::kSymmetric ? 1 : 0;
  return Min(Max(position, -position - repeats_edge), 2 * size - 2 + repeats_edge - position);
}

std::string PositionName(size_t source, int axis) {
  return StrCat("src", source, "_position", axis);
}

void WriteAssembly(RecipeWriter& r, const Assembly& a, DataType element, int words) {
  const TensorInfo& info = a.dst.info;
  const int last = info.rank() - 1;
  FlatKernel w(r, a.sources.empty() ? "fill" : "copy", info, WidthOf(a, words));
  const VectorAccess dst = w.Declare("dst", *w.Flattened(a.dst), Access::kWrite);
  std::vector<VectorAccess> sources;
  sources.reserve(a.sources.size());
  for (const auto& source : a.sources)
    sources.push_back(w.Declare(StrCat("src", sources.size()), source.view, Access::kRead));

  FlatKernel::Gathering gathering{.types = {info.dtype}, .grain = GrainOf(a)};
  gathering.load = [&](const FlatKernel::Span& span) -> std::vector<Tile> {
    if (sources.size() == 1 && a.sources[0].maps.empty()) return {span.Load(sources[0])};
    const Tile row =
        w.Var("row", Pattern(w, element, a.value, info.dtype).BroadcastTo(1, span.width));
    for (size_t i = 0; i < sources.size(); ++i) {
      FlatKernel::Span from = span;
      Tile inside = true;
      for (const AxisMap& map : a.sources[i].maps) {
        // A span that fits lies within src, whatever the border.
        const bool fits = map.axis == last && span.width > 1;
        if (!fits && IsNear(a, map, sources[i].info().dim(map.axis))) {
          from.at[map.axis] = NearPosition(w, PositionName(i, map.axis), map, a.border,
                                           sources[i].Dim(map.axis), span.at[map.axis]);
          continue;
        }
        from.at[map.axis] = SourcePosition(w, PositionName(i, map.axis), map,
                                           fits ? Pad::Mode::kConstant : a.border,
                                           sources[i].Dim(map.axis), span.at[map.axis], inside);
      }
      // Alone under its condition, a load overlaps those of the other sources.
      const writer::Address address = Let(w, "from", from.In(sources[i]));
      w.If(inside,
           [&] { row.Assign(sources[i].Narrowed(span.width, span.alignment).Load(address)); });
    }
    return {row};
  };
  gathering.fits = [&](const FlatKernel::Span& span) {
    if (a.MapOf(last) == nullptr || !a.Shifts(last)) return Tile(a.Shifts(last));
    Tile fits = true;
    for (size_t i = 0; i < sources.size(); ++i) {
      const int64_t start = std::ranges::find(a.sources[i].maps, last, &AxisMap::axis)->start;
      const Tile first = w.IntScalar(PositionName(i, last) + "_start", start) + span.at.back();
      const Tile size = sources[i].Dim(last);
      const Tile within = first >= 0 && first <= size - span.width;
      fits = fits &&
             (a.border == Pad::Mode::kConstant ? within || first <= -span.width || first >= size
                                               : within);
    }
    return fits;
  };
  w.ForRun(1, [&](const FlatKernel::Span& run) { run.Store(dst, w.Gather(run, gathering)[0]); });
  w.End();
}

void AddAssembly(RecipeWriter& r, Assembly a, const CopySchedule& s) {
  if (a.dst.info.elements() == 0) return;
  const DataType element = a.dst.info.dtype;
  std::erase_if(a.sources, [](const auto& source) { return source.view.info.elements() == 0; });
  if (a.sources.size() == 1) {
    std::erase_if(a.sources[0].maps, [&](const AxisMap& map) {
      return map.start == 0 && map.direction == 1 && map.spacing == 1 &&
             a.sources[0].view.info.dim(map.axis) == a.dst.info.dim(map.axis);
    });
  }
  a.dst = AsBits(a.dst);
  for (auto& source : a.sources) source.view = AsBits(source.view);
  Simplify(a);
  if (a.sources.size() == 1 && a.sources[0].maps.empty()) {
    if (s.tile != 0 && AddTileTranspose(r, a.sources[0].view, a.dst, s.tile)) return;
    if (s.block != 0 && AddBlockTranspose(r, a.sources[0].view, a.dst, s.block)) return;
  }
  WriteAssembly(r, a, element, s.width);
}

}  // namespace

TensorView AsBits(TensorView view) {
  view.info.dtype = UnsignedOfSize(SizeOf(view.info.dtype));
  view.info.quantization = {};
  return view;
}

CopySchedule CopySchedule::For(const DeviceInfo& device) {
  const auto [width, tile] = ProfileOf(device).copy;
  if (ProfileOf(device).serial_work_items) return {.width = width, .block = 8};
  return {.width = width, .tile = device.max_work_group_size >= TransposeThreads(tile) ? tile : 0};
}

void AddCopy(RecipeWriter& r, const Copy& copy, const CopySchedule& s) {
  Assembly::Source source{copy.src, copy.maps};
  for (int axis = 0; axis < copy.src.info.rank(); ++axis) {
    if (copy.src.info.dim(axis) != 1 || std::ranges::count(copy.maps, axis, &AxisMap::axis) > 0)
      continue;
    source.view.info.shape[axis] = copy.dst.info.dim(axis);
    source.view.info.strides[axis] = 0;
  }
  AddAssembly(r, {copy.dst, {source}, copy.border, copy.value}, s);
}

// Parts that share cache lines must be written together, and one launch costs less than several.
void AddConcatenation(RecipeWriter& r, const Views& parts, const TensorView& dst, int axis,
                      const CopySchedule& s) {
  int64_t done = 0;
  for (size_t first = 0; first < parts.size(); first += kMostParts) {
    Assembly a;
    int64_t length = 0;
    for (size_t i = first; i < std::min(first + kMostParts, parts.size()); ++i) {
      a.sources.push_back({parts[i], {{axis, -length}}});
      length += parts[i].info.dim(axis);
    }
    a.dst = Part(dst, axis, done, length);
    done += length;
    AddAssembly(r, a, s);
  }
}

// One launch reads src in order and writes all the parts. Where those start within vectors, its
// stores would be partial, which costs a large tensor more than a launch for each part does.
void AddSplit(RecipeWriter& r, const TensorView& src, const Views& parts, int axis,
              const CopySchedule& s) {
  constexpr int64_t kSmall = 1 << 20;
  Assembly a{.dst = AsBits(src)};
  int64_t done = 0;
  for (const TensorView& part : parts) {
    if (part.info.elements() > 0) a.sources.push_back({AsBits(part), {{axis, -done}}});
    done += part.info.dim(axis);
  }
  Simplify(a);
  const int last = a.dst.info.rank() - 1;
  const int widest = WidthOf(a, s.width);
  const VectorShape run =
      VectorShape::Along(a.dst.info, last, static_cast<int>(std::gcd(GrainOf(a), widest)));
  const bool same_order = a.AllViews([](const TensorInfo& info) { return info.stride(-1) == 1; });
  const bool small = src.info.elements() <= kSmall && !ProfileOf(r.device()).serial_work_items;
  if (a.sources.size() > kMostParts || (!small && (run.width < widest || !same_order))) {
    done = 0;
    for (const TensorView& part : parts) {
      AddCopy(r, {Part(src, axis, done, part.info.dim(axis)), part}, s);
      done += part.info.dim(axis);
    }
    return;
  }
  GridKernel w(r, "split", a.dst.info, run);
  const Tile row = w.Input("src", a.dst).Get(w.at());
  for (size_t i = 0; i < a.sources.size(); ++i) {
    const VectorAccess dst = w.Output(StrCat("dst", i), a.sources[i].view);
    const AxisMap& map = a.sources[i].maps[0];
    Coordinates to = w.at();
    Tile inside = true;
    to[map.axis] = SourcePosition(w, StrCat("position", i), map, a.border, dst.Dim(map.axis),
                                  to[map.axis], inside);
    w.If(inside, [&] { dst.Set(to, row); });
  }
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
  AddAssembly(r, {.dst = dst, .value = value}, s);
}

Implementation ImplementAsCopies(
    const std::function<void(RecipeWriter&, const Problem&, const CopySchedule&)>& write) {
  return Implement<CopySchedule>(
      {"copy",
       {{"width", &CopySchedule::width, 1, 16, true},
        {"tile", &CopySchedule::tile, 0, 64},
        {"block", &CopySchedule::block, 0, 16}},
       [](const Problem&, const DeviceInfo& device) { return CopySchedule::For(device); },
       "Each work-item moves one vector, and transpositions move rectangles.",
       write});
}

}  // namespace tessera

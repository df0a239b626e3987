#include "reference/movement.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/math.h"
#include "reference/coordinates.h"
#include "reference/functions.h"
#include "reference/grouping.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

using Source = std::optional<int64_t>;

// `source` gives src's index for one of the output, or nothing where `filler` goes.
Expected Moved(const Request& request, const std::function<Source(int64_t)>& source,
               double filler) {
  const HostTensor& src = request.input("src");
  return ExactResult(RequestedIndices(request).unaryExpr([&](int64_t index) {
    const Source from = source(index);
    return from ? src.Get(*from) : filler;
  }));
}

Expected Moved(const Request& request, const std::function<Source(int64_t)>& source) {
  return Moved(request, source, request.output.quantization.zero_point);
}

// `position` gives src's coordinate along an axis for the output's.
Expected MovedByAxis(const Request& request,
                     const std::function<Source(int axis, int64_t at, int64_t size)>& position,
                     double filler = 0) {
  const Dims& shape = request.input("src").shape();
  const auto source = [&](int64_t index) -> Source {
    Dims coords = Unravel(index, request.output.shape);
    for (int axis = 0; axis < std::ssize(coords); ++axis) {
      const Source from = position(axis, coords[axis], shape[axis]);
      if (!from) return std::nullopt;
      coords[axis] = *from;
    }
    return Ravel(coords, shape);
  };
  return Moved(request, source, filler);
}

// `pixel` maps an output pixel to one of src. A pixel outside the image reads as real zero.
Expected MovedByPixel(const Request& request, Layout layout,
                      const std::function<Pixel(const Pixel&)>& pixel) {
  const Dims& shape = request.input("src").shape();
  const int rows = FirstSpatialAxis(layout);
  return Moved(request, [&](int64_t index) -> Source {
    const Pixel from = pixel(Pixel::At(index, request.output.shape, layout));
    if (from.y < 0 || from.y >= shape[rows] || from.x < 0 || from.x >= shape[rows + 1])
      return std::nullopt;
    return from.IndexIn(shape, layout);
  });
}

int64_t Modulo(int64_t value, int64_t period) { return (value % period + period) % period; }

Source PaddedPosition(Pad::Mode mode, int64_t at, int64_t size, int64_t spacing) {
  switch (mode) {
    case Pad::Mode::kConstant:
      break;
    case Pad::Mode::kReflect:
      return size == 1 ? 0 : std::min(Modulo(at, 2 * size - 2), Modulo(-at, 2 * size - 2));
    case Pad::Mode::kSymmetric:
      return std::min(Modulo(at, 2 * size), Modulo(-1 - at, 2 * size));
    case Pad::Mode::kEdge:
      return std::clamp<int64_t>(at, 0, size - 1);
    case Pad::Mode::kWrap:
      return Modulo(at, size);
  }
  return at >= 0 && at % spacing == 0 && at / spacing < size ? Source(at / spacing) : std::nullopt;
}

}  // namespace

Expected Evaluate(const Reshape& /*op*/, const Request& request) {
  return ExactResult(StoredAt(request, "src", RequestedIndices(request)));
}

Expected Evaluate(const Permute& op, const Request& request) {
  const int rank = request.output.rank();
  const Dims& shape = request.input("src").shape();
  return Moved(request, [&](int64_t index) {
    const Dims coords = Unravel(index, request.output.shape);
    Dims from(rank);
    for (int i = 0; i < rank; ++i)
      from[op.axes.empty() ? rank - 1 - i : AxisIndex(op.axes[i], rank)] = coords[i];
    return Ravel(from, shape);
  });
}

Expected Evaluate(const Slice& op, const Request& request) {
  const std::vector<Slice::Range> ranges = op.Ranges(request.input("src").shape());
  return MovedByAxis(request, [&](int axis, int64_t at, int64_t /*size*/) {
    return ranges[axis].start + at * ranges[axis].step;
  });
}

Expected Evaluate(const Repeat& /*op*/, const Request& request) {
  return MovedByAxis(request, [](int /*axis*/, int64_t at, int64_t size) { return at % size; });
}

Expected Evaluate(const Pad& op, const Request& request) {
  const auto position = [&](int axis, int64_t at, int64_t size) {
    const auto of = [&](const Dims& list) { return list.empty() ? 0 : list[axis]; };
    return PaddedPosition(op.mode, at - of(op.before), size, of(op.between) + 1);
  };
  return MovedByAxis(
      request, position,
      IsFloat(request.output.dtype) ? RoundToType(op.value, request.output) : double{op.value});
}

Expected Evaluate(const Concat& op, const Request& request) {
  const TensorInfo& dst = request.output;
  const int axis = AxisIndex(op.axis, dst.rank());
  const std::vector<std::string> slots = request.problem.inputs();
  Dims starts = {0};
  for (const std::string& slot : slots)
    starts.push_back(starts.back() + (op.stack ? 1 : request.input(slot).shape()[axis]));
  const auto part_of = [&](int64_t index) {
    return std::ranges::upper_bound(starts, Unravel(index, dst.shape)[axis]) - starts.begin() - 1;
  };
  const auto elements = [&](int64_t part, const Indices& wanted) {
    Dims shape = dst.shape;
    shape[axis] = starts[part + 1] - starts[part];
    const Indices sources = wanted.unaryExpr([&](int64_t index) {
      Dims coords = Unravel(index, dst.shape);
      coords[axis] -= starts[part];
      return Ravel(coords, shape);
    });
    if (request.problem.tensor(slots[part]).quantization == dst.quantization)
      return Exact(StoredAt(request, slots[part], sources));
    return Exact(RealsAt(request, slots[part], sources).value.unaryExpr([&](double x) {
      return RoundToType(x, dst);
    }));
  };
  return ExactResult(ComputeByKey(request, part_of, elements).value);
}

Expected Evaluate(const Split& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  const int axis = AxisIndex(op.axis, static_cast<int>(shape.size()));
  Dims part = shape;
  int64_t start = 0;
  for (int i = 0;; ++i) {
    part[axis] = op.sizes.empty() ? 1 : op.sizes[i];
    if (request.slot == absl::StrCat("dst", i)) break;
    start += part[axis];
  }
  return Moved(request, [&](int64_t index) {
    Dims coords = Unravel(index, part);
    coords[axis] += start;
    return Ravel(coords, shape);
  });
}

Expected Evaluate(const SpaceToDepth& op, const Request& request) {
  const int64_t channels = request.input("src").shape()[ChannelAxis(op.layout, 4)];
  const int64_t area = op.block * op.block;
  return MovedByPixel(request, op.layout, [&](const Pixel& to) {
    const int64_t within = op.channel_major ? to.channel % area : to.channel / channels;
    return Pixel{to.image, to.y * op.block + within / op.block, to.x * op.block + within % op.block,
                 op.channel_major ? to.channel / area : to.channel % channels};
  });
}

Expected Evaluate(const DepthToSpace& op, const Request& request) {
  const int64_t channels = request.output.dim(ChannelAxis(op.layout, 4));
  return MovedByPixel(request, op.layout, [&](const Pixel& to) {
    const int64_t within = to.y % op.block * op.block + to.x % op.block;
    return Pixel{to.image, to.y / op.block, to.x / op.block,
                 op.channel_major ? to.channel * op.block * op.block + within
                                  : within * channels + to.channel};
  });
}

Expected Evaluate(const SpaceToBatch& op, const Request& request) {
  const Dims batch = {op.block[0], op.block[1], request.input("src").shape()[0]};
  return MovedByPixel(request, op.layout, [&](const Pixel& to) {
    const Dims within = Unravel(to.image, batch);
    return Pixel{within[2], to.y * op.block[0] + within[0] - op.pad[0],
                 to.x * op.block[1] + within[1] - op.pad[1], to.channel};
  });
}

Expected Evaluate(const BatchToSpace& op, const Request& request) {
  const Dims batch = {op.block[0], op.block[1], request.output.dim(0)};
  return MovedByPixel(request, op.layout, [&](const Pixel& to) {
    const int64_t y = to.y + op.crop[0];
    const int64_t x = to.x + op.crop[1];
    return Pixel{Ravel({y % op.block[0], x % op.block[1], to.image}, batch), y / op.block[0],
                 x / op.block[1], to.channel};
  });
}

Expected Evaluate(const ChannelShuffle& op, const Request& request) {
  const int channels = ChannelAxis(op.layout, request.output.rank());
  return MovedByAxis(request, [&](int axis, int64_t at, int64_t size) {
    return axis == channels ? at % op.groups * (size / op.groups) + at / op.groups : at;
  });
}

Expected Evaluate(const Sequence& op, const Request& request) {
  const TensorInfo& dst = request.output;
  return ExactResult(RequestedIndices(request).unaryExpr([&](int64_t i) {
    if (!IsFloat(dst.dtype))
      return Wrapped(static_cast<Int128>(op.value) + i * static_cast<Int128>(op.step), dst.dtype);
    if (op.step == 0) return RoundToType(op.value, dst);
    return RoundToType(
        std::fma(static_cast<float>(i), static_cast<float>(op.step), static_cast<float>(op.value)),
        dst);
  }));
}

Expected Evaluate(const Triangular& op, const Request& request) {
  const int64_t rows = request.output.dim(-2);
  const int64_t columns = request.output.dim(-1);
  return Moved(request, [&](int64_t index) {
    const int64_t diagonal = index % columns - index / columns % rows;
    return (op.upper ? diagonal >= op.diagonal : diagonal <= op.diagonal) ? Source(index)
                                                                          : std::nullopt;
  });
}

}  // namespace tessera::reference

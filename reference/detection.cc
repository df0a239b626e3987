#include "reference/detection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "reference/coordinates.h"
#include "reference/grouping.h"
#include "reference/ranking.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// The four coordinates of each of some boxes. i and i + 2 lie along one axis.
using Boxes = std::array<Approximate, 4>;

// A box's coordinates are `step` apart, from its element of `firsts` on.
Boxes BoxesAt(const Request& request, absl::string_view slot, const Indices& firsts,
              int64_t step = 1) {
  Boxes boxes;
  for (int i = 0; i < 4; ++i) boxes[i] = RealsAt(request, slot, firsts + i * step);
  return boxes;
}

Boxes Subset(const Boxes& boxes, const Indices& which) {
  return {boxes[0].At(which), boxes[1].At(which), boxes[2].At(which), boxes[3].At(which)};
}

// One box after another.
Approximate Flattened(const Boxes& boxes) {
  const int64_t count = boxes[0].size();
  Approximate by_coordinate = Zeros(4 * count);
  for (int i = 0; i < 4; ++i) by_coordinate.SetPart(i * count, boxes[i]);
  return by_coordinate.At(
      Consecutive(0, 4 * count).unaryExpr([&](int64_t i) { return i % 4 * count + i / 4; }));
}

Approximate Size(const Approximate& from, const Approximate& to, bool inclusive) {
  return inclusive ? to - from + 1 : to - from;
}

Approximate Area(const Boxes& b, bool inclusive) {
  return Size(b[0], b[2], inclusive) * Size(b[1], b[3], inclusive);
}

Boxes Decoded(const BoxCoding& coding, const Boxes& boxes, const Boxes& deltas) {
  const double last_pixel = coding.inclusive ? 1 : 0;
  Boxes moved;
  for (const int axis : {0, 1}) {
    const Approximate size = Size(boxes[axis], boxes[axis + 2], coding.inclusive);
    const Approximate centre =
        deltas[axis] / coding.delta_weights[axis] * size + (boxes[axis] + 0.5 * size);
    const Approximate half =
        0.5 * Exp(Min(deltas[axis + 2] / coding.delta_weights[axis + 2], coding.most_growth)) *
        size;
    const auto limit = static_cast<double>(coding.image_size[1 - axis]);
    const auto clipped = [&](const Approximate& x) {
      return limit == 0 ? x : Clamp(x, 0, limit - last_pixel);
    };
    moved[axis] = clipped(centre - half);
    moved[axis + 2] = clipped(centre + half - last_pixel);
  }
  return moved;
}

struct Suppression {
  // Whether `box` overlaps any of the picks too much.
  Decision Overlaps(const Boxes& box, const Boxes& picks) const {
    const auto shared = [&](int axis) {
      return Max(Size(Max(box[axis], picks[axis]), Min(box[axis + 2], picks[axis + 2]), inclusive),
                 0);
    };
    const Approximate intersection = shared(0) * shared(1);
    // A box of negative size overlaps nothing.
    const Approximate joint = Max(Area(box, inclusive) + Area(picks, inclusive) - intersection, 0);
    return AnyGreater(intersection, iou_threshold * joint);
  }

  // Positions among the boxes, which are in order of score.
  Indices Picks(const Boxes& boxes, const Numbers& scores) {
    Indices picks;
    for (int64_t i = 0; i < scores.size() && picks.size() < max_boxes; ++i) {
      if (!(scores[i] > score_threshold)) continue;
      const Boxes box = Subset(boxes, Consecutive(i, 1));
      const auto small = [&](int axis) {
        const Approximate size = Size(box[axis], box[axis + 2], inclusive);
        if (std::isfinite(min_size) && std::isnan(size.value[0])) return Decision{.holds = true};
        return AnyGreater(min_size, size);
      };
      const std::array rejections = {small(0), small(1), Overlaps(box, Subset(boxes, picks))};
      if (std::ranges::any_of(rejections, [](const Decision& d) { return d.holds && !d.doubtful; }))
        continue;
      undecided |= std::ranges::any_of(rejections, &Decision::doubtful);
      if (std::ranges::any_of(rejections, &Decision::holds)) continue;
      picks.conservativeResize(picks.size() + 1);
      picks[picks.size() - 1] = i;
    }
    return picks;
  }

  int64_t max_boxes = 0;
  float iou_threshold = 0;
  float score_threshold = -std::numeric_limits<float>::infinity();
  float min_size = -std::numeric_limits<float>::infinity();
  bool inclusive = false;
  bool undecided = false;
};

// The elements of `list` at `positions`, and `filler` for those past its end.
Approximate FromList(const Approximate& list, const Indices& positions, double filler) {
  Approximate padded = Exact(Numbers::Constant(list.size() + 1, filler));
  padded.SetPart(0, list);
  return padded.At(positions.min(list.size()));
}

// The width and height of each box in a cell.
std::vector<std::array<Approximate, 2>> PriorSizes(const PriorBoxes& op) {
  std::vector<std::array<Approximate, 2>> sizes;
  for (size_t i = 0; i < op.min_sizes.size(); ++i) {
    const Approximate least = op.min_sizes[i];
    sizes.push_back({least, least});
    if (!op.max_sizes.empty())
      sizes.push_back({Sqrt(least * op.max_sizes[i]), Sqrt(least * op.max_sizes[i])});
    for (const float ratio : op.aspect_ratios) {
      sizes.push_back({least * Sqrt(Approximate(ratio)), least / Sqrt(Approximate(ratio))});
      if (op.flip)
        sizes.push_back({least / Sqrt(Approximate(ratio)), least * Sqrt(Approximate(ratio))});
    }
  }
  return sizes;
}

}  // namespace

Expected Evaluate(const BoxTransform& op, const Request& request) {
  const Indices wanted = RequestedIndices(request);
  Boxes boxes = BoxesAt(request, "boxes", wanted / request.output.dim(1) * 4);
  for (Approximate& coordinate : boxes) coordinate = coordinate * op.before;
  const Approximate moved =
      Flattened(Decoded(op.coding, boxes, BoxesAt(request, "deltas", wanted / 4 * 4)));
  return TrackedResult(
      request, moved.At(4 * Consecutive(0, wanted.size()) + wanted - wanted / 4 * 4) * op.after);
}

Expected Evaluate(const PriorBoxes& op, const Request& request) {
  const std::vector<std::array<Approximate, 2>> sizes = PriorSizes(op);
  return TrackedResult(
      request, ComputeByElement(request, [&](int64_t index) -> Approximate {
        const Dims coords = Unravel(index, {2, op.size[0], op.size[1], std::ssize(sizes), 4});
        const int64_t coordinate = coords[4];
        if (coords[0] == 1) return op.variances[coordinate];
        const int64_t axis = 1 - coordinate % 2;  // The attributes have the height first.
        const Approximate image = static_cast<double>(op.image_size[axis]);
        const Approximate step =
            op.steps.empty() ? image / static_cast<double>(op.size[axis]) : op.steps[axis];
        const Approximate centre =
            (Approximate(static_cast<double>(coords[1 + axis])) + op.offset) * step;
        const Approximate half = (coordinate < 2 ? -0.5 : 0.5) * sizes[coords[3]][coordinate % 2];
        // Kernels may take either order, so each term is divided by the image's size first.
        const Approximate share = centre / image + half / image;
        return op.clip ? Clamp(share, 0, 1) : share;
      }));
}

Expected Evaluate(const NonMaxSuppression& op, const Request& request) {
  const Dims& shape = request.input("scores").shape();
  const int64_t count = shape[2];
  Suppression suppression = {op.max_boxes, op.iou_threshold, op.score_threshold};
  const auto picks = [&](int64_t list, const Indices& wanted) {
    const Numbers scores = RealsAt(request, "scores", Consecutive(list * count, count)).value;
    const Indices order = ArgSort(scores, count);
    const Boxes given = BoxesAt(request, "boxes", 4 * (list / shape[1] * count + order));
    Boxes boxes;
    for (const int axis : {0, 1}) {
      const Approximate& first = given[axis];
      const Approximate& second = given[axis + 2];
      boxes[axis] = op.centres ? first - 0.5 * second : Min(first, second);
      boxes[axis + 2] = op.centres ? first + 0.5 * second : Max(first, second);
    }
    return FromList(Exact(order(suppression.Picks(boxes, scores(order))).cast<double>()),
                    wanted - list * op.max_boxes, -1);
  };
  Expected expected = ExactResult(
      ComputeByKey(request, [&](int64_t index) { return index / op.max_boxes; }, picks).value);
  expected.undecided = suppression.undecided;
  return expected;
}

Expected Evaluate(const GenerateProposals& op, const Request& request) {
  const Dims& shape = request.input("scores").shape();
  const Dims grid = {shape[FirstSpatialAxis(op.layout)], shape[FirstSpatialAxis(op.layout) + 1],
                     shape[ChannelAxis(op.layout, 4)]};
  const Indices anchors = Consecutive(0, grid[0] * grid[1] * grid[2]);
  const int64_t per_image = request.output.elements() / std::max<int64_t>(shape[0], 1);
  Suppression suppression = {.max_boxes = op.max_boxes,
                             .iou_threshold = op.iou_threshold,
                             .min_size = op.min_size,
                             .inclusive = op.coding.inclusive};
  const auto propose = [&](int64_t image, const Indices& wanted) -> Approximate {
    // In a slot with `width` channels for each anchor.
    const auto firsts = [&](absl::string_view slot, const Indices& which,
                            int64_t width) -> Indices {
      return which.unaryExpr([&](int64_t anchor) {
        const Dims at = Unravel(anchor, grid);
        return Pixel{image, at[0], at[1], at[2] * width}.IndexIn(request.input(slot).shape(),
                                                                 op.layout);
      });
    };
    const Numbers all_scores = RealsAt(request, "scores", firsts("scores", anchors, 1)).value;
    const Indices best = ArgSort(all_scores, std::min(op.candidates, anchors.size()));
    const Numbers scores = all_scores(best);
    Boxes shifted = BoxesAt(request, "anchors", 4 * Coordinates(best, grid, 2));
    for (int i = 0; i < 4; ++i)
      shifted[i] =
          shifted[i] + op.stride * Constants(Coordinates(best, grid, 1 - i % 2).cast<double>());
    const int64_t channel_step = op.layout == Layout::kChannelsLast ? 1 : grid[0] * grid[1];
    const Boxes boxes = Decoded(
        op.coding, shifted, BoxesAt(request, "deltas", firsts("deltas", best, 4), channel_step));
    const Indices picks = suppression.Picks(boxes, scores);
    if (request.slot == "counts") return static_cast<double>(picks.size());
    return FromList(request.slot == "dst" ? Flattened(Subset(boxes, picks)) : Exact(scores(picks)),
                    wanted - image * per_image, 0);
  };
  const Approximate results =
      ComputeByKey(request, [&](int64_t index) { return index / per_image; }, propose);
  Expected expected =
      request.slot == "counts" ? ExactResult(results.value) : TrackedResult(request, results);
  expected.undecided = suppression.undecided;
  return expected;
}

}  // namespace tessera::reference

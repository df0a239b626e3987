#include "cl/ops/detection/boxes.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cl/kernels/functions.h"
#include "cl/kernels/generators/sort.h"
#include "cl/writer/array.h"
#include "cl/writer/reduction.h"

namespace tessera::detection {
namespace {

using writer::KernelWriter;
using writer::Tile;
using enum DataType;

constexpr int kDropped = INT32_MIN;  // The key of a box whose score is too low.
constexpr int kPicksAtOnce = 4;

Tile Area(const Tile& sizes) { return sizes.At(0, 0) * sizes.At(0, 1); }

// The least corner, and then the greatest.
Tile Corners(KernelWriter& w, const Suppression& s, const Tile& box) {
  const Tile first = box.Columns(0, 2);
  const Tile second = box.Columns(2, 2);
  return w.Var("corners", s.centres
                              ? Tile::JoinColumns({first - 0.5 * second, first + 0.5 * second})
                              : Tile::JoinColumns({Min(first, second), Max(first, second)}));
}

Tile Overlaps(KernelWriter& w, const Suppression& s, const Tile& a, const Tile& b) {
  const Tile extra = w.Scalar("inclusive", kF32, s.inclusive ? 1.0 : 0.0);
  const auto area = [&](const Tile& box) {
    return Area(w.Let("sizes", box.Columns(2, 2) - box.Columns(0, 2) + extra));
  };
  const Tile common = Min(a.Columns(2, 2), b.Columns(2, 2)) - Max(a.Columns(0, 2), b.Columns(0, 2));
  const Tile shared = w.Let("shared", Area(w.Let("common", Max(common + extra, 0.0))));
  const Tile first = area(a);
  const Tile joint = first + area(b) - shared;
  const Tile threshold = w.Scalar("iou_threshold", kF32, double{s.iou_threshold});
  return w.Let("overlaps", shared > 0.0 && shared > threshold * joint);
}

TensorView AddCandidateSort(RecipeWriter& r, const Suppression& s) {
  const ElementSource read = [&](writer::LaunchWriter& w) {
    return [&, scores = VectorAccess(w, "scores", s.scores, Access::kRead)](const Coordinates& at) {
      const Tile score = scores.GetReal(at);
      const Tile least = w.Scalar("score_threshold", kF32, double{s.score_threshold});
      return Select(score > least, OrderKeys(w, score, 0), kDropped);
    };
  };
  const Dims& shape = s.scores.info.shape;
  return AddSort(r, {.shape = shape, .source = read, .sparse = true}, shape[2],
                 SortSchedule::For(r.device(), shape, shape[2], 32));
}

}  // namespace

Tile Decode(GridKernel& w, const BoxCoding& coding, const Tile& box, const Tile& deltas) {
  std::vector<Tile> weights;
  for (const float weight : coding.delta_weights)
    weights.push_back(w.Real(absl::StrCat("weight", weights.size()), weight));
  const Tile moves = w.Let("moves", deltas / Tile::JoinColumns(weights));
  const Tile extra = w.Real("inclusive", coding.inclusive ? 1 : 0);
  const Tile size = w.Let("size", box.Columns(2, 2) - box.Columns(0, 2) + extra);
  const Tile centre =
      w.Let("centre", moves.Columns(0, 2) * size + (box.Columns(0, 2) + 0.5 * size));
  // Min and Clamp would drop a NaN.
  const Tile growth = moves.Columns(2, 2);
  const Tile most = w.Real("most_growth", coding.most_growth);
  const Tile half = w.Let("half_size", Exp(Select(growth > most, most, growth)) * size * 0.5);
  std::vector<Tile> corners = {centre - half, centre + half - extra};
  for (Tile& corner : corners) {
    const Tile width = w.Real("image_width", static_cast<double>(coding.image_size[1]));
    const Tile limits = Tile::JoinColumns(
        {width, w.Real("image_height", static_cast<double>(coding.image_size[0]))});
    const Tile free = w.Let("corner", corner);
    corner = Select(limits > 0.0 && !IsNan(free), Clamp(free, 0.0, limits - extra), free);
  }
  return w.Let("decoded", Tile::JoinColumns(corners));
}

// The candidates come best first, one for each work-item. Each is tested against the earlier picks.
// The first that is left is then picked, and drops those that it overlaps, until none is left.
void AddSuppression(RecipeWriter& r, const Suppression& s, int lanes) {
  if (s.picks.info.elements() == 0 || !r.CheckGroup(lanes, int64_t{24} * lanes)) return;
  const TensorView sorted = AddCandidateSort(r, s);
  const Dims& shape = s.picks.info.shape;
  const TensorView room =
      r.Scratch("picked", kF32, {shape[0], shape[1], std::min(shape[2], s.scores.info.dim(2)), 4});
  writer::LaunchWriter w("suppress", r.lowering());
  w.RequireLocalSize({lanes, 1, 1});
  const VectorAccess boxes(w, "boxes", s.boxes, Access::kRead, {2, 4});
  const VectorAccess candidates = SortEntries(w, "candidates", sorted);
  const VectorAccess picked(w, "picked", room, Access::kReadWrite, {3, 4});
  const VectorAccess picks(w, "picks", s.picks, Access::kWrite);
  const writer::Array staged = writer::Array::Local(w, "staged", kF32, int64_t{4} * lanes);
  const Tile batch = w.Let("batch", KernelWriter::GroupId(1));
  const Tile kind = w.Let("kind", KernelWriter::GroupId(0));
  const Tile lane = lanes > 1 ? KernelWriter::LocalId(0) : 0;
  const Tile all = w.IntScalar("all", s.scores.info.dim(2));
  const Tile count = w.Var("count", 0);
  w.For("start", {.end = all, .step = lanes, .unroll = 1}, [&](const Tile& start) {
    // The whole group leaves together.
    w.If(count == picks.Dim(2) || candidates.Get({batch, kind, start}).At(0, 0) == kDropped,
         [&] { w.Break(); });
    const Tile entry = candidates.Get({batch, kind, Min(start + lane, all - 1)});
    const Tile alive = w.Var("alive", start + lane < all && entry.At(0, 0) != kDropped);
    const Tile index = w.Let("index", Select(alive, entry.At(0, 1), 0));
    const Tile own = Corners(w, s, boxes.GetReal({batch, index}));
    w.For("pick", {.end = count, .step = kPicksAtOnce, .unroll = 1}, [&](const Tile& pick) {
      w.If(!alive, [&] { w.Break(); });
      for (int i = 0; i < kPicksAtOnce; ++i) {
        const Tile earlier = picked.Get({batch, kind, Min(pick + i, count - 1)});
        alive.Assign(Select(Overlaps(w, s, earlier, own), false, alive));
      }
    });
    const auto take = [&] {
      picked.Set({batch, kind, count}, own);
      picks.Set({batch, kind, count}, Cast(index, s.picks.info.dtype));
    };
    if (lanes == 1) {
      w.If(alive, take);
      return count += Cast(alive, kS32);
    }
    staged.Store(lane * 4, own, 4);
    w.Barrier();
    w.For("round", {.end = lanes, .unroll = 1}, [&](const Tile&) {
      const Tile first = GroupReduce(w, Select(alive, lane, lanes), lanes, writer::Min);
      w.If(first == lanes || count == picks.Dim(2), [&] { w.Break(); });
      w.If(lane == first, take);
      count += 1;
      const Tile overlaps = Overlaps(w, s, staged.Load(first * 4, 4, 4), own);
      alive.Assign(alive && lane != first && !overlaps);
    });
    w.Barrier();
    writer::GlobalBarrier(w);
  });
  w.For("rest", {count + lane, picks.Dim(2), lanes}, [&](const Tile& rest) {
    picks.Set({batch, kind, rest}, Tile::Integer(s.picks.info.dtype, -1));
  });
  r.Add(w.FinishLaunch(Window::Of({shape[1] * lanes, shape[0]})));
}

}  // namespace tessera::detection

#include "cl/ops/detection/boxes.h"

#include <limits>
#include <vector>

#include "cl/kernels/generators/reducer.h"
#include "cl/writer/reduction.h"

namespace tessera::detection {
namespace {

using writer::KernelWriter;
using writer::Tile;
using enum DataType;

constexpr double kDropped = -std::numeric_limits<double>::infinity();

Tile Area(const Tile& sizes) { return sizes.At(0, 0) * sizes.At(0, 1); }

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

// Each round drops what overlaps the last pick, and finds the best that is left. A work-item
// touches only its own scores, so the rounds need no more than the reduction's barriers.
void AddSuppression(RecipeWriter& r, const Suppression& s, int lanes) {
  if (s.picks.info.elements() == 0 || !r.CheckGroup(lanes)) return;
  writer::LaunchWriter w("suppress", r.lowering());
  w.RequireLocalSize({lanes, 1, 1});
  const VectorAccess boxes(w, "boxes", s.boxes, Access::kRead, {2, 4});
  const VectorAccess scores(w, "scores", s.scores, Access::kRead);
  const VectorAccess left(w, "left", r.Scratch("scores_left", kF32, s.scores.info.shape),
                          Access::kReadWrite);
  const VectorAccess picks(w, "picks", s.picks, Access::kWrite);
  const Tile batch = w.Let("batch", KernelWriter::GroupId(1));
  const Tile kind = w.Let("kind", KernelWriter::GroupId(0));
  const writer::Range own = {KernelWriter::LocalId(0), scores.Dim(2), lanes};
  const auto real = [&](const char* name, double value) { return w.Scalar(name, kF32, value); };
  // Rows of the least and the greatest corner.
  const auto corners = [&](const Tile& index) {
    const Tile box = boxes.GetReal({batch, index});
    const Tile first = box.Columns(0, 2);
    const Tile second = box.Columns(2, 2);
    return w.Let("corners", s.centres ? Tile::JoinRows({first - 0.5 * second, first + 0.5 * second})
                                      : Tile::JoinRows({Min(first, second), Max(first, second)}));
  };

  w.For("box", own, [&](const Tile& box) {
    const Tile score = scores.GetReal({batch, kind, box});
    left.Set({batch, kind, box},
             Select(score > real("score_threshold", s.score_threshold), score, kDropped));
  });
  const Reducer best_of = Reducer::ForPosition(kF32, false, false);
  const Tile last = w.Var("last_pick", -1);
  const Tile count = w.Var("count", 0);
  w.For("round", {.end = picks.Dim(2), .unroll = 1}, [&](const Tile& round) {
    const Tile best = w.Var("best", best_of.identity);
    w.If(scores.Dim(2) > 0, [&] {
      const Tile picked = corners(Max(last, 0));
      const Tile extra = real("inclusive", s.inclusive ? 1 : 0);
      const Tile picked_area = w.Let("picked_area", Area(picked.Row(1) - picked.Row(0) + extra));
      w.For("box", own, [&](const Tile& box) {
        const Tile score = left.Get({batch, kind, box});
        w.If(score > kDropped, [&] {
          const Tile other = corners(box);
          const Tile shared = w.Let("shared", Area(Max(Min(picked.Row(1), other.Row(1)) -
                                                           Max(picked.Row(0), other.Row(0)) + extra,
                                                       0.0)));
          const Tile joint = picked_area + Area(other.Row(1) - other.Row(0) + extra) - shared;
          w.If(
              last >= 0 &&
                  (box == last ||
                   (shared > 0.0 && shared > real("iou_threshold", s.iou_threshold) * joint)),
              [&] { left.Set({batch, kind, box}, kDropped); },
              [&] {
                best.Assign(
                    best_of.combine(w, best, w.Let("candidate", best_of.start(w, score, box))));
              });
        });
      });
    });
    const Tile position = GroupReduce(w, best, lanes, [&](const Tile& a, const Tile& b) {
                            return best_of.combine(w, a, b);
                          }).Row(1);
    last.Assign(position);
    // The whole group leaves together.
    w.If(last == INT32_MAX, [&] { w.Break(); });
    count += 1;
    w.If(KernelWriter::LocalId(0) == 0,
         [&] { picks.Set({batch, kind, round}, Cast(last, s.picks.info.dtype)); });
  });
  w.For("rest", {count + KernelWriter::LocalId(0), picks.Dim(2), lanes}, [&](const Tile& rest) {
    picks.Set({batch, kind, rest}, Tile::Integer(s.picks.info.dtype, -1));
  });
  r.Add(w.FinishLaunch(Window::Of({s.picks.info.dim(1) * lanes, s.picks.info.dim(0)})));
}

}  // namespace tessera::detection

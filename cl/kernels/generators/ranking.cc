#include "cl/kernels/generators/ranking.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "cl/kernels/functions.h"
#include "cl/kernels/generators/grid.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

// Within a block of this many, an element finds its place by counting.
constexpr int kBlock = 16;

// Each line holds `count` entries, in sorted runs of `length`. An entry is a key and a position.
struct SortedRuns {
  // After runs of up to `span` entries have become sorted runs of at most k.
  SortedRuns Merged(int64_t span, int64_t k) const {
    const int64_t kept = std::min(span, k);
    return {count / span * kept + std::min(count % span, kept), kept};
  }

  int64_t count = 0;
  int64_t length = 1;
};

Tile Precedes(const Tile& a, const Tile& b) {
  return a.At(0, 0) > b.At(0, 0) || (a.At(0, 0) == b.At(0, 0) && a.At(0, 1) < b.At(0, 1));
}

// The work-item's line, at another place.
Coordinates At(const GridKernel& w, const Tile& place) {
  Coordinates at = w.at();
  at.back() = place;
  return at;
}

VectorAccess Entries(GridKernel& w, const std::string& name, const TensorView& view,
                     Access access) {
  return {w, name, view, access, {view.info.rank() - 1, 2}};
}

void AddBlockSort(RecipeWriter& r, const TensorView& view, const TensorView& sorted, int64_t kept,
                  bool least) {
  GridKernel w(r, "sort_blocks", view.info.shape);
  const VectorAccess src = w.Input("src", view);
  const VectorAccess out = Entries(w, "sorted", sorted, Access::kWrite);
  const Tile reversed = w.IntScalar("reversed", least ? -1 : 0);
  const auto entry = [&](const Tile& position) {
    return w.Let("entry", Tile::JoinColumns({OrderKeys(w, src.Get(At(w, position)), reversed),
                                             Cast(position, sorted.info.dtype)}));
  };
  const Tile own = entry(w.at().back());
  const Tile block = w.Let("block", w.at().back() / kBlock);
  const Tile rank = w.Var("rank", 0);
  w.For("other", {block * kBlock, Min(block * kBlock + kBlock, src.Dim(view.info.rank() - 1))},
        [&](const Tile& other) { rank += Cast(Precedes(entry(other), own), kS32); });
  const Tile length = w.IntScalar("kept", kept);
  w.If(rank < length, [&] { out.Set(At(w, block * length + rank), own); });
  w.End();
}

void AddMerge(RecipeWriter& r, const TensorView& from, const TensorView& to, SortedRuns runs,
              int64_t kept) {
  Dims shape(from.info.shape.begin(), from.info.shape.end() - 1);
  shape.back() = runs.count;
  GridKernel w(r, "merge_runs", shape);
  const VectorAccess in = Entries(w, "unmerged", from, Access::kRead);
  const VectorAccess out = Entries(w, "merged", to, Access::kWrite);
  const Tile own = in.Get(w.at());
  const Coordinates place = Decompose(w, "run", w.at().back(), {1, runs.length});
  const Tile length = w.IntScalar("length", runs.length);
  const Tile sibling = w.Let("sibling", (place[0] ^ 1) * length);
  const Tile others = w.Let("others", Min(length, w.IntScalar("count", runs.count) - sibling));
  const Tile ahead = w.Var("ahead", 0);
  const Tile bits =
      w.IntScalar("bits", static_cast<int64_t>(std::bit_width<uint64_t>(runs.length)));
  w.For("bit", {.end = bits}, [&](const Tile& bit) {
    const Tile more = w.Let("more", ahead + (1 << (bits - 1 - bit)));
    w.If(more <= others, [&] {
      w.If(Precedes(in.Get(At(w, sibling + more - 1)), own), [&] { ahead.Assign(more); });
    });
  });
  const Tile rank = w.Let("rank", place[1] + ahead);
  const Tile merged_length = w.IntScalar("kept", kept);
  w.If(rank < merged_length, [&] { out.Set(At(w, (place[0] >> 1) * merged_length + rank), own); });
  w.End();
}

}  // namespace

TensorView AddRanking(RecipeWriter& r, const TensorView& src, int64_t k, bool least) {
  SortedRuns runs = SortedRuns{src.info.dim(-1)}.Merged(kBlock, k);
  Dims shape = src.info.shape;
  shape.back() = runs.count;
  shape.push_back(2);
  const DataType type = src.info.dtype == kS64 ? kS64 : kS32;
  TensorView sorted = r.Scratch("entries", type, shape);
  AddBlockSort(r, src, sorted, runs.length, least);
  std::optional<TensorView> spare;
  while (runs.count > runs.length) {
    if (!spare) spare = r.Scratch("entries", type, shape);
    const SortedRuns merged = runs.Merged(2 * runs.length, k);
    AddMerge(r, sorted, *spare, runs, merged.length);
    std::swap(sorted, *spare);
    runs = merged;
  }
  sorted = Part(sorted, src.info.rank() - 1, 0, k);
  sorted.info.offset = 1;
  sorted.info.shape.pop_back();
  sorted.info.strides.pop_back();
  return sorted;
}

}  // namespace tessera

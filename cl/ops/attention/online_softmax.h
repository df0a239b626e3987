// The online softmax of FlashAttention, which both attention kernels use. A work-group takes a tile
// of one head's queries, and meets the keys a tile at a time. It keeps each query's greatest score
// and sum of weights so far, and rescales its sums when the greatest grows, so no score is ever
// stored:
//
//   const OnlineSoftmax softmax(w, problem, tile, rows, /*lanes=*/1, /*run=*/keys);
//   w.For("first_key", {.end = tile.seen_by_any, .step = keys}, [&](const Tile& first) {
//     const Tile weights = w.Var("scores", ...);  // Q times the transpose of these keys.
//     softmax.Update(weights, first, keys, first + keys, {sums});
//     AccumulateProduct(sums, weights, ...);      // Times these keys' values.
//   });
//   const Tile results = sums * softmax.Finish();

#ifndef TESSERA_CL_OPS_ATTENTION_ONLINE_SOFTMAX_H_
#define TESSERA_CL_OPS_ATTENTION_ONLINE_SOFTMAX_H_

#include <cstdint>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "core/ops/attention.h"

namespace tessera::attention {

using writer::Tile;

// The queries that one work-group takes, and the keys that a causal mask lets them see.
struct QueryTile {
  // Each tile has `queries` queries. Those that see the most keys start first, to balance the load.
  static QueryTile Of(writer::LaunchWriter& w, const Problem& problem, int queries);
  static int64_t Count(const Problem& problem, int queries);

  Tile batch, head, key_head, first_query;
  Tile queries, keys;  // Of the whole problem.
  Tile seen_by_any;    // The keys from this one on are masked for all of its queries.
  Tile seen_by_all;    // Those before this one are masked for none.
};

class OnlineSoftmax {
 public:
  // `rows` is a column of the work-item's queries, which may pass the end. The scores of a query
  // are spread over `lanes` neighbouring work-items, which take `run` consecutive keys each in
  // turn.
  OnlineSoftmax(writer::LaunchWriter& w, const Problem& problem, const QueryTile& tile,
                const Tile& rows, int lanes, int run);

  // Turns the variable `products`, of queries and keys, into weights, and rescales the variables
  // `sums`. The work-item's i-th run of keys starts at first + i * spacing. The keys that the whole
  // work-group takes in this step end at `end`.
  void Update(const Tile& products, const Tile& first, int spacing, const Tile& end,
              const std::vector<Tile>& sums) const;
  // The variable that holds this work-item's sum of weights so far.
  const Tile& total() const { return total_; }
  // The column by which the final sums are to be multiplied.
  Tile Finish() const;

 private:
  // The mask or the bias, which is read in runs of `run` keys.
  struct Modifier {
    VectorAccess tensor;
    int run = 1;
  };

  // `scaled` says whether `scores` have been multiplied by the scale, before and after.
  void Modify(const Modifier& modifier, const Tile& scores, const Tile& first, int spacing,
              bool& scaled) const;

  writer::LaunchWriter& w_;
  const Attention& op_;
  QueryTile tile_;
  Tile rows_;
  int lanes_;
  int run_;
  double scale_;
  std::vector<Modifier> modifiers_;
  bool nan_if_hidden_;
  Tile greatest_;
  Tile total_;
};

}  // namespace tessera::attention

#endif  // TESSERA_CL_OPS_ATTENTION_ONLINE_SOFTMAX_H_

// What the attention kernels share. A work-group takes some queries of one head, and meets the keys
// a block at a time. It keeps each query's greatest score and sum of weights so far, and rescales
// its sums when the greatest grows, so no score is ever stored.

#ifndef TESSERA_CL_OPS_ATTENTION_ONLINE_SOFTMAX_H_
#define TESSERA_CL_OPS_ATTENTION_ONLINE_SOFTMAX_H_

#include <cstdint>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "core/ops/attention.h"

namespace tessera::attention {

using writer::Tile;

// Where a work-group works.
struct QueryTile {
  // The blocks that see the most keys come first.
  static QueryTile Of(writer::LaunchWriter& w, const Problem& problem, int queries);
  static int64_t Count(const Problem& problem, int queries);

  Tile batch, head, key_head, first_query;
  Tile queries, keys;  // Of the whole problem.
  Tile seen_by_any;    // The keys from here on count for none of its queries.
  Tile seen_by_all;    // Those before this count for all.
};

class OnlineSoftmax {
 public:
  // `rows` is a column of the work-item's queries, which may pass the end. `lanes` neighbouring
  // work-items share their keys, in runs of `run`.
  OnlineSoftmax(writer::LaunchWriter& w, const Problem& problem, const QueryTile& tile,
                const Tile& rows, int lanes, int run);

  // Turns a variable of products into weights, and rescales the variables `sums`. The runs start at
  // `first` plus `spacing` times their number. The whole work-group's keys end at `end`.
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

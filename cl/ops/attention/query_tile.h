// Divides a task among work-groups. Each takes a tile of one head's queries, and the keys of one
// part of a split, or else all of them.

#ifndef TESSERA_CL_OPS_ATTENTION_QUERY_TILE_H_
#define TESSERA_CL_OPS_ATTENTION_QUERY_TILE_H_

#include <cstdint>

#include "cl/ops/attention/task.h"
#include "cl/writer/kernel_writer.h"

namespace tessera::attention {

using writer::Tile;

struct QueryTile {
  // Each tile has `queries` queries. Those that see the most keys come first, to balance the load.
  static QueryTile Of(writer::KernelWriter& w, const Task& task, int queries, const Tile& number);
  static int64_t Count(const Task& task, int queries);

  Tile batch, head, key_head, first_query;
  Tile dst_batch;
  Tile queries, keys;  // Of the whole task.
  Tile first_key;
  Tile
      seen_by_any;  // The keys from this one on are masked, or left to others, for all its queries.
  Tile seen_by_all;  // Those before this one are masked for none.
};

}  // namespace tessera::attention

#endif  // TESSERA_CL_OPS_ATTENTION_QUERY_TILE_H_

#include "cl/ops/attention/query_tile.h"

#include <algorithm>

#include "cl/kernels/generators/grid.h"

namespace tessera::attention {
namespace {

// The keys and values that stay in a large GPU's last cache while all their tiles run.
constexpr int64_t kCachedBytes = int64_t{16} << 20;

int64_t PartsOf(const Task& task) { return task.split ? task.split->parts : 1; }

// Causal tiles differ in length. They are sorted across as many heads as the cache holds.
int64_t HeadsSortedTogether(const Task& task) {
  if (!task.op.causal) return 1;
  const int64_t bytes =
      (task.key.info.elements() + task.value.info.elements()) * SizeOf(task.key.info.dtype);
  int64_t heads = std::clamp<int64_t>(kCachedBytes / (bytes / task.heads() + 1), 1,
                                      std::min<int64_t>(task.heads(), 4096));
  while (task.heads() % heads != 0) --heads;
  return heads;
}

}  // namespace

int64_t QueryTile::Count(const Task& task, int queries) {
  return task.heads() * CeilDiv(task.queries(), queries) * PartsOf(task);
}

QueryTile QueryTile::Of(writer::KernelWriter& w, const Task& task, int queries,
                        const Tile& number) {
  const TensorInfo& query = task.query.info;
  const int64_t blocks = CeilDiv(task.queries(), queries);
  const int64_t sharing = query.dim(1) / task.key.info.dim(1);
  const int64_t together = HeadsSortedTogether(task);
  Dims order = {task.heads() / together, blocks};
  if (task.op.causal) order.push_back(together);
  if (task.split) order.push_back(task.split->parts);
  const Coordinates place = Decompose(w, "order", number, order);
  const Coordinates at = Decompose(
      w, "heads",
      task.op.causal ? place[0] * w.IntScalar("heads_together", together) + place[2] : place[0],
      {query.dim(0), task.key.info.dim(1), sharing});
  QueryTile tile{.batch = at[0],
                 .head = w.Let("head", at[1] * w.IntScalar("sharing", sharing) + at[2]),
                 .key_head = at[1],
                 .first_query = w.Let("first_query",
                                      (w.IntScalar("last_block", blocks - 1) - place[1]) * queries),
                 .dst_batch = at[0],
                 .queries = w.IntScalar("queries", task.queries()),
                 .keys = w.IntScalar("keys", task.keys()),
                 .first_key = 0};
  tile.seen_by_any = tile.seen_by_all = tile.keys;
  if (task.op.causal) {
    const Tile diagonal = tile.first_query + w.IntScalar("past", task.op.past);
    const Tile own_queries = Min(tile.queries - tile.first_query, queries);
    tile.seen_by_any = w.Let("seen_by_any", Clamp(diagonal + own_queries, 0, tile.keys));
    tile.seen_by_all = w.Let("seen_by_all", Min(diagonal + 1, tile.keys));
  }
  if (task.split) {
    const Tile keys = w.IntScalar("part_keys", task.split->keys);
    tile.dst_batch =
        w.Let("dst_batch", place.back() * w.IntScalar("batches", query.dim(0)) + at[0]);
    tile.first_key = w.Let("part_start", place.back() * keys);
    tile.seen_by_any =
        w.Let("part_end", tile.first_key + Min(tile.seen_by_any - tile.first_key, keys));
  }
  return tile;
}

}  // namespace tessera::attention

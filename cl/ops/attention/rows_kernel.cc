// FlashAttention on ordinary arithmetic units. A few work-items share each query, each with a part
// of its depth in registers, and read the keys and values straight from global memory.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <vector>

#include "cl/ops/attention/kernels.h"
#include "cl/ops/attention/online_softmax.h"
#include "cl/targets/profile.h"
#include "cl/writer/divisor.h"
#include "cl/writer/reduction.h"
#include "cl/writer/sampler.h"

namespace tessera::attention {

using writer::KernelWriter;

// The keys in each partial sum of a long row, which would lose digits if added one by one.
constexpr int kKeysInBlock = 128;

bool HasLongSums(const Task& task) {
  return task.query.info.dtype == DataType::kF32 && task.keys() > int64_t{2} * kKeysInBlock;
}

void AddRowsKernel(RecipeWriter& r, const Task& task, const RowsSchedule& s) {
  const DeviceInfo& device = r.device();
  const AttentionProfile& profile = ProfileOf(device).attention;
  const int64_t depths = std::gcd(task.query.info.dim(3), task.value.info.dim(3));
  const auto width = static_cast<int>(std::gcd(depths, profile.vector_width));
  const auto lanes = static_cast<int>(std::gcd(depths / width, s.lanes));
  const auto most = static_cast<int>(std::bit_floor<unsigned>(device.max_work_group_size));
  const int threads = std::max(lanes, std::min(profile.group_size, most));
  if (!r.CheckGroup(threads)) return;
  const int group_queries = threads / lanes * s.queries;

  writer::LaunchWriter w("attention", r.lowering());
  w.RequireLocalSize({threads, 1, 1});
  const auto tensor = [&](const char* name, const TensorView& view, Access access) {
    return VectorAccess(w, name, view, access, {3, width});
  };
  const VectorAccess query = tensor("query", task.query, Access::kRead);
  const VectorAccess key = tensor("key", task.key, Access::kRead);
  const VectorAccess value = tensor("value", task.value, Access::kRead);
  const VectorAccess dst = tensor("dst", task.dst, Access::kWrite);
  const QueryTile tile = QueryTile::Of(w, task, group_queries, KernelWriter::GroupId(0));
  const Tile own_column =
      w.Let("own_column", writer::Remainder(KernelWriter::LocalId(0), lanes) * width);
  const Tile rows = w.Let(
      "row", writer::Positions(
                 tile.first_query + writer::Quotient(KernelWriter::LocalId(0), lanes) * s.queries,
                 s.queries));
  // The work-item's part of a row of the tensor.
  const auto load = [&](const VectorAccess& runs, const Tile& head, const Tile& row) {
    const writer::Address start =
        Let(w, "start", runs.AddressOf({tile.batch, head, row, own_column}));
    std::vector<Tile> pieces;
    for (int column = 0; column < runs.info().dim(3); column += lanes * width)
      pieces.push_back(runs.Load(start + runs.Distance(3, column)));
    return Tile::JoinColumns(pieces);
  };

  std::vector<Tile> held(s.queries);
  for (int i = 0; i < s.queries; ++i)
    held[i] = load(query, tile.head, Min(rows.Row(i), tile.queries - 1));
  const Tile queries = Tile::JoinRows(held);
  const Tile sums = w.Var("sums", Tile::Constant(DataType::kF32, 0, s.queries,
                                                 static_cast<int>(value.info().dim(3)) / lanes));
  const OnlineSoftmax softmax(w, task, tile, rows, {.run = s.keys});
  const bool long_sums = HasLongSums(task);
  const Tile part = Tile::JoinColumns({sums, softmax.total()});
  const Tile earlier =
      w.Var("earlier", Tile::Constant(DataType::kF32, 0, s.queries, part.columns()));
  const Tile decay = w.Var("earlier_decay", Tile::Constant(DataType::kF32, 1, s.queries));
  w.For("first_key", {tile.first_key, tile.seen_by_any, s.keys, 1}, [&](const Tile& first) {
    const auto row_of = [&](const VectorAccess& runs, int j) {
      return load(runs, tile.key_head, Min(first + j, tile.seen_by_any - 1));
    };
    std::vector<Tile> products(s.keys);
    for (int j = 0; j < s.keys; ++j) {
      const Tile row = row_of(key, j);
      const Tile partial = w.Var("partial", queries.Columns(0, width) * row.Columns(0, width));
      for (int column = width; column < row.columns(); column += width)
        partial.Assign(
            MultiplyAdd(queries.Columns(column, width), row.Columns(column, width), partial));
      products[j] = RowSums(partial);
    }
    const Tile weights = w.Var("scores", GroupSum(w, Tile::JoinColumns(products), lanes));
    const Tile step_decay = softmax.Update(weights, first, s.keys, first + s.keys);
    sums *= step_decay;
    if (long_sums) decay *= step_decay;
    for (int j = 0; j < s.keys; ++j) AccumulateProduct(sums, weights.Column(j), row_of(value, j));
    if (!long_sums) return;
    w.If(writer::Remainder(first + s.keys, kKeysInBlock) == 0, [&] {
      earlier.Assign(MultiplyAdd(earlier, decay, part));
      part.Assign(0.0);
      decay.Assign(1.0);
    });
  });
  if (long_sums) part.Assign(MultiplyAdd(earlier, decay, part));
  const Tile results = sums * softmax.Finish(own_column == 0);
  for (int i = 0; i < s.queries; ++i) {
    w.If(rows.Row(i) < tile.queries, [&] {
      for (int column = 0; column < sums.columns(); column += width) {
        dst.Set({tile.dst_batch, tile.head, rows.Row(i), own_column + column * lanes},
                results.Slice(i, column, 1, width));
      }
    });
  }
  r.Add(w.FinishLaunch(Window::Of({QueryTile::Count(task, group_queries) * threads})));
}

}  // namespace tessera::attention

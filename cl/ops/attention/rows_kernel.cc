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
constexpr int kKeysInPart = 128;

void AddRowsKernel(RecipeWriter& r, const Problem& problem, const RowsSchedule& s) {
  const DeviceInfo& device = r.device();
  const AttentionProfile& profile = ProfileOf(device).attention;
  const int64_t depths = std::gcd(problem.tensor("query").dim(3), problem.tensor("value").dim(3));
  const auto width = static_cast<int>(std::gcd(depths, profile.vector_width));
  const auto lanes = static_cast<int>(std::gcd(depths / width, s.lanes));
  const auto most = static_cast<int>(std::bit_floor<unsigned>(device.max_work_group_size));
  const int threads = std::max(lanes, std::min(profile.group_size, most));
  if (!r.CheckGroup(threads)) return;
  const int group_queries = threads / lanes * s.queries;

  writer::LaunchWriter w("attention", r.lowering());
  w.RequireLocalSize({threads, 1, 1});
  const auto tensor = [&](const char* slot, Access access) {
    return VectorAccess(w, slot, SlotOf(problem, slot), access, {3, width});
  };
  const VectorAccess query = tensor("query", Access::kRead);
  const VectorAccess key = tensor("key", Access::kRead);
  const VectorAccess value = tensor("value", Access::kRead);
  const VectorAccess dst = tensor("dst", Access::kWrite);
  const QueryTile tile = QueryTile::Of(w, problem, group_queries);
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
  const OnlineSoftmax softmax(w, problem, tile, rows, 1, s.keys);
  const bool in_parts = query.info().dtype == DataType::kF32 && key.info().dim(2) > 2 * kKeysInPart;
  const Tile part = Tile::JoinColumns({sums, softmax.total()});
  const Tile earlier =
      w.Var("earlier", Tile::Constant(DataType::kF32, 0, s.queries, part.columns()));
  const Tile decay = w.Var("earlier_decay", Tile::Constant(DataType::kF32, 1, s.queries));
  w.For(
      "first_key", {.end = tile.seen_by_any, .step = s.keys, .unroll = 1}, [&](const Tile& first) {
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
        softmax.Update(weights, first, s.keys, first + s.keys,
                       in_parts ? std::vector{sums, decay} : std::vector{sums});
        for (int j = 0; j < s.keys; ++j)
          AccumulateProduct(sums, weights.Column(j), row_of(value, j));
        if (!in_parts) return;
        w.If(writer::Remainder(first + s.keys, kKeysInPart) == 0, [&] {
          earlier.Assign(MultiplyAdd(earlier, decay, part));
          part.Assign(0.0);
          decay.Assign(1.0);
        });
      });
  if (in_parts) part.Assign(MultiplyAdd(earlier, decay, part));
  const Tile results = sums * softmax.Finish();
  for (int i = 0; i < s.queries; ++i) {
    w.If(rows.Row(i) < tile.queries, [&] {
      for (int column = 0; column < sums.columns(); column += width) {
        dst.Set({tile.batch, tile.head, rows.Row(i), own_column + column * lanes},
                results.Slice(i, column, 1, width));
      }
    });
  }
  r.Add(w.FinishLaunch(Window::Of({QueryTile::Count(problem, group_queries) * threads})));
}

}  // namespace tessera::attention

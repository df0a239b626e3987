#include "cl/ops/attention/online_softmax.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "cl/kernels/generators/reducer.h"
#include "cl/writer/reduction.h"

namespace tessera::attention {
namespace {

using enum DataType;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

Tile RowMaxima(const Tile& a) {
  if (a.columns() <= 1) return a;
  const int half = a.columns() / 2;
  return Max(RowMaxima(a.Columns(0, half)), RowMaxima(a.Columns(half, a.columns() - half)));
}

}  // namespace

int64_t QueryTile::Count(const Problem& problem, int queries) {
  const TensorInfo& query = problem.tensor("query");
  return query.dim(0) * query.dim(1) * CeilDiv(query.dim(2), queries);
}

QueryTile QueryTile::Of(writer::LaunchWriter& w, const Problem& problem, int queries) {
  const Attention& op = *problem.op().As<Attention>();
  const TensorInfo& query = problem.tensor("query");
  const TensorInfo& key = problem.tensor("key");
  const int64_t blocks = CeilDiv(query.dim(2), queries);
  const int64_t sharing = query.dim(1) / key.dim(1);
  const Coordinates at = Decompose(w, "blocks", writer::KernelWriter::GroupId(0),
                                   {query.dim(0), key.dim(1), sharing, blocks});
  QueryTile tile{at[0],
                 w.Let("head", at[1] * w.IntScalar("sharing", sharing) + at[2]),
                 at[1],
                 w.Let("first_query", (w.IntScalar("last_block", blocks - 1) - at[3]) * queries),
                 w.IntScalar("queries", query.dim(2)),
                 w.IntScalar("keys", key.dim(2))};
  tile.seen_by_any = tile.seen_by_all = tile.keys;
  if (op.causal) {
    const Tile diagonal = tile.first_query + w.IntScalar("past", op.past);
    const Tile own_queries = Min(tile.queries - tile.first_query, queries);
    tile.seen_by_any = w.Let("seen_by_any", Clamp(diagonal + own_queries, 0, tile.keys));
    tile.seen_by_all = w.Let("seen_by_all", Min(diagonal + 1, tile.keys));
  }
  return tile;
}

OnlineSoftmax::OnlineSoftmax(writer::LaunchWriter& w, const Problem& problem, const QueryTile& tile,
                             const Tile& rows, int lanes, int run)
    : w_(w),
      op_(*problem.op().As<Attention>()),
      tile_(tile),
      rows_(rows),
      lanes_(lanes),
      run_(run),
      scale_(op_.scale != 0 ? op_.scale : 1 / std::sqrt(problem.tensor("query").dim(3))),
      nan_if_hidden_(op_.undefined == Attention::Undefined::kNan &&
                     problem.tensor("key").dim(2) > 0),
      greatest_(w.Var("greatest", Tile::Constant(kF32, kHidden, rows.rows(), 1))),
      total_(w.Var("weights", Tile::Constant(kF32, 0, rows.rows(), 1))) {
  Dims shape = problem.tensor("query").shape;
  shape[3] = problem.tensor("key").dim(2);
  for (const char* slot : {"mask", "bias"}) {
    if (problem.Find(slot) == nullptr || shape[3] == 0) continue;
    const TensorView view = Broadcast(SlotOf(problem, slot), shape);
    const int width = VectorShape::Along(view.info, 3, run).width;
    modifiers_.push_back(
        {VectorAccess(w, slot, view, Access::kRead, VectorShape{3, width}), width});
  }
}

void OnlineSoftmax::Modify(const Modifier& modifier, const Tile& scores, const Tile& first,
                           int spacing, bool& scaled) const {
  const auto& [tensor, run] = modifier;
  const bool selects = tensor.info().dtype == kBool;
  const bool hides = selects && op_.fill == kHidden;
  const auto modified = [&](const Tile& part, const Tile& values) {
    if (hides) return Select(values, part, kHidden);
    if (scaled) return part + values;
    const Tile scale = w_.Scalar("scale", kF32, scale_);
    return selects ? Select(values, part * scale, w_.Scalar("fill", kF32, double{op_.fill}))
                   : MultiplyAdd(part, scale, values);
  };
  const bool same_for_all = tensor.info().stride(2) == 0;
  for (int row = 0; row < scores.rows(); row += same_for_all ? scores.rows() : 1) {
    const writer::Address start =
        Let(w_, "mask_row",
            tensor.AddressOf({tile_.batch, tile_.head,
                              same_for_all ? 0 : Min(rows_.Row(row), tile_.queries - 1)}));
    for (int column = 0; column < scores.columns(); column += run) {
      const Tile key = Min(first + (column / run_ * spacing + column % run_), tile_.keys - run);
      const Tile part = scores.Slice(row, column, same_for_all ? scores.rows() : 1, run);
      part.Assign(modified(part, tensor.Load(start + tensor.Distance(3, key))));
    }
  }
  scaled |= !hides;
}

void OnlineSoftmax::Update(const Tile& products, const Tile& first, int spacing, const Tile& end,
                           const std::vector<Tile>& sums) const {
  bool scaled = false;
  for (const Modifier& modifier : modifiers_) Modify(modifier, products, first, spacing, scaled);
  w_.If(end > tile_.seen_by_all, [&] {
    const Tile seen =
        op_.causal ? Min(rows_ + (w_.IntScalar("past", op_.past) + 1), tile_.keys) : tile_.keys;
    const Tile room = w_.Let("room", seen - first);
    for (int column = 0; column < products.columns(); ++column) {
      products.Column(column).Assign(
          Select(column / run_ * spacing + column % run_ < room, products.Column(column), kHidden));
    }
  });
  // A positive scale commutes with the maximum, so it joins the exponent where it can.
  const Tile factor =
      w_.Scalar("exponent_factor", kF32, (scaled ? 1 : scale_) * std::numbers::log2e);
  const Tile greatest = w_.Let(
      "new_greatest", Max(greatest_, GroupReduce(w_, RowMaxima(products), lanes_, writer::Max)));
  const Tile shift = w_.Let("shift", Select(greatest == kHidden, 0.0, greatest));
  Tile decay = w_.Let("decay", FastExp(w_, greatest_ - shift, factor));
  greatest_.Assign(greatest);
  products.Assign(FastExp(w_, products - shift, factor));
  total_.Assign(MultiplyAdd(total_, decay, RowSums(products)));
  if (op_.undefined == Attention::Undefined::kZero) {
    // A row with a NaN must give zeros. The total remembers the NaN, and Max keeps it out of the
    // sums.
    decay = w_.Let("finite_decay", Max(decay, 0.0));
    w_.If(IsNan(RowSums(total_.Transposed())), [&] { products.Assign(Max(products, 0.0)); });
  }
  for (const Tile& sum : sums) sum *= decay;
}

Tile OnlineSoftmax::Finish() const {
  const Tile total = GroupSum(w_, total_, lanes_);
  const Tile defined = op_.undefined == Attention::Undefined::kZero ? total > 0.0 : total != 0.0;
  const double otherwise = nan_if_hidden_ ? std::numeric_limits<double>::quiet_NaN() : 0;
  return w_.Let("reciprocal",
                Select(defined, 1.0 / total, w_.Scalar("undefined", kF32, otherwise)));
}

}  // namespace tessera::attention

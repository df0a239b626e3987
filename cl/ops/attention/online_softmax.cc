#include "cl/ops/attention/online_softmax.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "cl/ops/generators/reducer.h"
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

int64_t Block::Count(const Problem& problem, int queries) {
  const TensorInfo& query = problem.tensor("query");
  return query.dim(0) * query.dim(1) * CeilDiv(query.dim(2), queries);
}

Block Block::Of(writer::LaunchWriter& w, const Problem& problem, int queries) {
  const Attention& op = *problem.op().As<Attention>();
  const TensorInfo& query = problem.tensor("query");
  const TensorInfo& key = problem.tensor("key");
  const int64_t blocks = CeilDiv(query.dim(2), queries);
  const int64_t sharing = query.dim(1) / key.dim(1);
  const Coordinates at = Decompose(w, "blocks", writer::KernelWriter::GroupId(0),
                                   {query.dim(0), key.dim(1), sharing, blocks});
  Block block{at[0],
              w.Let("head", at[1] * w.IntScalar("sharing", sharing) + at[2]),
              at[1],
              w.Let("first_query", (w.IntScalar("last_block", blocks - 1) - at[3]) * queries),
              w.IntScalar("queries", query.dim(2)),
              w.IntScalar("keys", key.dim(2))};
  block.seen_by_any = block.seen_by_all = block.keys;
  if (op.causal) {
    const Tile diagonal = block.first_query + w.IntScalar("past", op.past);
    block.seen_by_any = w.Let("seen_by_any", Clamp(diagonal + queries, 0, block.keys));
    block.seen_by_all = w.Let("seen_by_all", Min(diagonal + 1, block.keys));
  }
  return block;
}

OnlineSoftmax::OnlineSoftmax(writer::LaunchWriter& w, const Problem& problem, const Block& block,
                             const Tile& rows, int lanes, int run)
    : w_(w),
      op_(*problem.op().As<Attention>()),
      block_(block),
      rows_(rows),
      lanes_(lanes),
      run_(run),
      scale_(op_.scale != 0 ? op_.scale : 1 / std::sqrt(problem.tensor("query").dim(3))),
      greatest_(w.Var("greatest", Tile::Constant(kF32, kHidden, rows.rows(), 1))),
      total_(w.Var("weights", Tile::Constant(kF32, 0, rows.rows(), 1))) {
  Dims shape = problem.tensor("query").shape;
  shape[3] = problem.tensor("key").dim(2);
  if (problem.Find("mask") == nullptr || shape[3] == 0) return;
  const TensorView mask = Broadcast(SlotOf(problem, "mask"), shape);
  mask_run_ = RunShape::Along(mask.info, 3, run).width;
  mask_.emplace(w, "mask", mask, Access::kRead, RunShape{3, mask_run_});
}

void OnlineSoftmax::AddMask(const Tile& scores, const Tile& first, int spacing) const {
  const bool same_for_all = mask_->info().stride(2) == 0;
  for (int row = 0; row < scores.rows(); row += same_for_all ? scores.rows() : 1) {
    const writer::Address start =
        Let(w_, "mask_row",
            mask_->AddressOf({block_.batch, block_.head,
                              same_for_all ? 0 : Min(rows_.Row(row), block_.queries - 1)}));
    for (int column = 0; column < scores.columns(); column += mask_run_) {
      const Tile key =
          Min(first + (column / run_ * spacing + column % run_), block_.keys - mask_run_);
      const Tile mask = mask_->Load(start + mask_->Distance(3, key));
      const Tile part = scores.Slice(row, column, same_for_all ? scores.rows() : 1, mask_run_);
      part.Assign(mask.dtype() == kBool
                      ? Select(mask, part, kHidden)
                      : MultiplyAdd(part, w_.Scalar("scale", kF32, scale_), mask));
    }
  }
}

void OnlineSoftmax::Update(const Tile& products, const Tile& first, int spacing, const Tile& end,
                           const std::vector<Tile>& sums) const {
  if (mask_) AddMask(products, first, spacing);
  w_.If(end > block_.seen_by_all, [&] {
    const Tile seen =
        op_.causal ? Min(rows_ + (w_.IntScalar("past", op_.past) + 1), block_.keys) : block_.keys;
    const Tile room = w_.Let("room", seen - first);
    for (int column = 0; column < products.columns(); ++column) {
      products.Column(column).Assign(
          Select(column / run_ * spacing + column % run_ < room, products.Column(column), kHidden));
    }
  });
  // A positive scale commutes with the maximum, so unless a mask was added it joins the exponent.
  const bool scaled = mask_ && mask_->info().dtype != kBool;
  const Tile factor =
      w_.Scalar("exponent_factor", kF32, (scaled ? 1 : scale_) * std::numbers::log2e);
  const Tile greatest = w_.Let(
      "new_greatest", Max(greatest_, GroupReduce(w_, RowMaxima(products), lanes_, writer::Max)));
  const Tile shift = w_.Let("shift", Select(greatest == kHidden, 0.0, greatest));
  const Tile decay = w_.Let("decay", FastExp(w_, greatest_ - shift, factor));
  greatest_.Assign(greatest);
  products.Assign(FastExp(w_, products - shift, factor));
  total_.Assign(MultiplyAdd(total_, decay, RowSums(products)));
  for (const Tile& sum : sums) sum *= decay;
}

Tile OnlineSoftmax::Finish() const {
  const Tile total = GroupSum(w_, total_, lanes_);
  return w_.Let("reciprocal", Select(total == 0.0, 0.0, 1.0 / total));
}

}  // namespace tessera::attention

// FlashAttention on tensor cores. The queries stay in local memory, and keys and values pass
// through a ring buffer. A subgroup's probabilities go from the accumulator of its first product
// straight into its second, in registers.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cl/ops/attention/kernels.h"
#include "cl/ops/attention/online_softmax.h"
#include "cl/writer/divisor.h"
#include "cl/writer/pipeline.h"

namespace tessera::attention {
namespace {

using writer::KernelWriter;
using writer::LocalMatrix;
using writer::Quotient;
using writer::Remainder;

constexpr int kPiece = 8;  // The elements in 16 bytes.
constexpr int64_t kMostDepth = 256;

int PanelColumns(int64_t depth) {
  return static_cast<int>(std::clamp<uint64_t>(std::bit_ceil<uint64_t>(depth), 16, 64));
}
int64_t PaddedDepth(const TensorInfo& info) {
  return RoundUp(info.dim(3), PanelColumns(info.dim(3)));
}

// Rows of one head in local memory. A LocalMatrix is at most 64 wide, so they are cut into panels.
class StagedRows {
 public:
  StagedRows(writer::LaunchWriter& w, const TensorView& view, int rows, int stages)
      : tensor_(w.Tensor(view, Access::kRead)),
        depth_(static_cast<int>(view.info.dim(3))),
        rows_(rows),
        panels_(static_cast<int>(CeilDiv(depth_, PanelColumns(depth_)))),
        all_(LocalMatrix::Declare(w, view.source + "_rows", view.info.dtype,
                                  panels_ * rows * stages, PanelColumns(depth_))) {}

  int depth() const { return depth_; }
  int panels() const { return panels_; }
  int panel_columns() const { return all_.columns; }
  LocalMatrix Panel(const Tile& stage, int panel) const {
    return all_.From((stage * panels_ + panel) * rows_);
  }

  // Returns a function that starts to copy a stage's rows from `first` on. Those from `end` on
  // become zeros.
  std::function<void(const Tile& stage, const Tile& first, const Tile& end)> Copier(
      const Tile& batch, const Tile& head, const Tile& thread, int threads) const {
    KernelWriter& w = tensor_.writer();
    const int pieces = all_.columns / kPiece;
    const Tile own_row = w.Let("own_row", Quotient(thread, pieces));
    const Tile own_column = w.Let("own_column", Remainder(thread, pieces) * kPiece);
    const writer::Address start =
        Let(w, "own_start", tensor_.AddressOf({batch, head, own_row, own_column}));
    return [=, this, &w](const Tile& stage, const Tile& first, const Tile& end) {
      const writer::Address from = Let(w, "from", start + tensor_.Distance(2, first));
      const Tile room = w.Let("room", end - first - own_row);
      const int step = threads / pieces;
      w.If(step > rows_ ? own_row < rows_ : Tile(true), [&] {
        for (int row = 0; row < rows_; row += step) {
          for (int panel = 0; panel < panels_; ++panel) {
            const int column = panel * all_.columns;
            const Tile valid =
                row < room &&
                (column + all_.columns <= depth_ ? Tile(true) : own_column < depth_ - column);
            const int in_period = row % LocalMatrix::kPeriodRows;
            const Tile to =
                Panel(stage, panel).From(row - in_period).IndexOf(own_row + in_period, own_column);
            w.lowering().StartCopy(all_.array, to, tensor_.array(),
                                   (from + tensor_.Distance(2, row)).element + column, kPiece,
                                   valid);
          }
        }
      });
    };
  }

 private:
  writer::TensorArgument tensor_;
  int depth_;
  int rows_;
  int panels_;
  LocalMatrix all_;
};

class TensorCoreKernel {
 public:
  TensorCoreKernel(writer::LaunchWriter& w, const TensorCores& cores, const Problem& problem,
                   const AttentionTiling& s)
      : w_(w),
        cores_(cores),
        atom_(cores.atom),
        problem_(problem),
        s_(s),
        tile_(QueryTile::Of(w, problem, s.warps * atom_.m)),
        query_(w, SlotOf(problem, "query"), s.warps * atom_.m, 1),
        key_(w, SlotOf(problem, "key"), s.keys, s.stages),
        value_(w, SlotOf(problem, "value"), s.keys, s.stages) {}

  void Write() {
    const writer::PipelineJob job{
        w_.Let("steps", Max(Quotient(tile_.seen_by_any + (s_.keys - 1), s_.keys), 1)),
        std::bind_front(&TensorCoreKernel::StartFilling, this),
        std::bind_front(&TensorCoreKernel::StartConsuming, this)};
    WritePipeline(w_, {.stages = s_.stages,
                       .consumers = s_.warps * atom_.subgroup_width,
                       .producers = s_.producers * cores_.producer_threads(),
                       .for_each_job = [&](const auto& run) { run(job); }});
    w_.lowering().RequestResidentGroups(w_, s_.resident);
  }

 private:
  writer::Fill StartFilling(const Tile& thread, int threads) {
    // The queries' copies end with those of the first stage.
    query_.Copier(tile_.batch, tile_.head, thread, threads)(0, tile_.first_query, tile_.queries);
    const auto keys = key_.Copier(tile_.batch, tile_.key_head, thread, threads);
    const auto values = value_.Copier(tile_.batch, tile_.key_head, thread, threads);
    return [=, this](const writer::FillRequest& request) {
      const Tile first = w_.Let("first_key", request.step * s_.keys);
      w_.If(first < Max(tile_.seen_by_any, 1), [&] {
        keys(request.stage, first, tile_.seen_by_any);
        values(request.stage, first, tile_.seen_by_any);
      });
      return nullptr;
    };
  }

  writer::Consumer StartConsuming() {
    const Tile thread = KernelWriter::LocalId(0);
    warp_row_ = w_.Let("warp_row", atom_.Subgroup(thread) * atom_.m);
    const Tile row =
        w_.Let("row", tile_.first_query + warp_row_ + atom_.sums.FirstRow(atom_.Lane(thread)));
    rows_ = Tile::JoinRows(atom_.SumRowsFrom(row));
    own_column_ = w_.Let("own_column", atom_.sums.FirstColumn(thread));
    first_key_ = w_.Var("first_key", 0);
    for (int panel = 0; panel < value_.panels(); ++panel)
      sums_.push_back(
          w_.Var("sums", atom_.ZeroSums(DataType::kF32, atom_.m, value_.panel_columns())));
    softmax_.emplace(w_, problem_, tile_, rows_, atom_.sums.lanes_per_row, atom_.sums.run);
    return {.consume = std::bind_front(&TensorCoreKernel::Consume, this),
            .finish = std::bind_front(&TensorCoreKernel::Finish, this)};
  }

  void Consume(const Tile& stage) {
    const writer::Lowering& lowering = w_.lowering();
    const DataType type = problem_.tensor("value").dtype;
    if (lowering.bulk_copy_engine() != nullptr && s_.producers == 0)
      lowering.bulk_copy_engine()->FenceLocalWrites(w_);
    const Tile scores = w_.Var("scores", atom_.ZeroSums(DataType::kF32, atom_.m, s_.keys));
    lowering.BeginMmaGroup(w_, {scores});
    for (int column = 0; column < query_.depth(); column += atom_.k(type)) {
      const int panel = column / query_.panel_columns();
      lowering.IssueMma(w_, {.sum = scores,
                             .a = query_.Panel(0, panel),
                             .b = key_.Panel(stage, panel),
                             .first_row = warp_row_,
                             .first_column = column % query_.panel_columns()});
    }
    lowering.CommitMmaGroup(w_);
    lowering.WaitForMmaGroups(w_, scores, 0);

    softmax_->Update(scores, first_key_ + own_column_, atom_.sums.column_step(),
                     first_key_ + s_.keys, sums_);
    first_key_ += s_.keys;
    const writer::OperandFragments weights = lowering.SumsToOperand(w_, scores, type);
    std::vector<Tile> changed = sums_;
    if (weights.words.ok()) changed.push_back(weights.words);
    lowering.BeginMmaGroup(w_, changed);
    for (int key = 0; key < s_.keys; key += atom_.k(type)) {
      for (int panel = 0; panel < value_.panels(); ++panel)
        lowering.IssueChainedMma(w_, {sums_[panel], weights, value_.Panel(stage, panel), key});
    }
    lowering.CommitMmaGroup(w_);
    lowering.WaitForMmaGroups(w_, Tile::JoinColumns(sums_), 0);
  }

  void Finish() {
    const Tile results = Tile::JoinColumns(sums_) * softmax_->Finish();
    const writer::LaneMap& map = atom_.sums;
    const VectorAccess dst(w_, "dst", SlotOf(problem_, "dst"), Access::kWrite, {3, map.run});
    for (int i = 0; i < rows_.rows(); ++i) {
      w_.If(rows_.Row(i) < tile_.queries, [&] {
        const writer::Address start =
            Let(w_, "start", dst.AddressOf({tile_.batch, tile_.head, rows_.Row(i), own_column_}));
        for (int column = 0; column < value_.depth(); column += map.column_step())
          dst.Store(start + dst.Distance(3, column),
                    results.Slice(i, map.OwnColumns(column), 1, map.run));
      });
    }
  }

  writer::LaunchWriter& w_;
  const TensorCores& cores_;
  const writer::MmaAtom& atom_;
  const Problem& problem_;
  const AttentionTiling& s_;
  QueryTile tile_;
  StagedRows query_;
  StagedRows key_;
  StagedRows value_;
  Tile warp_row_;
  Tile rows_;
  Tile own_column_;
  Tile first_key_;
  std::vector<Tile> sums_;
  std::optional<OnlineSoftmax> softmax_;
};

}  // namespace

absl::Status CheckTensorCoreKernel(const writer::MmaAtom& atom, const Problem& problem) {
  const DataType operand = problem.tensor("query").dtype;
  if (!atom.Takes(operand) || !atom.SumsCanBecomeOperand(operand))
    return InvalidArgument("matrix units need f16 or bf16");
  for (const char* slot : {"query", "key", "value"}) {
    const TensorInfo& info = problem.tensor(slot);
    const TensorType type = TensorType::Of(info, Access::kRead);
    if (info.dim(3) % kPiece != 0 || info.dim(3) > kMostDepth || type.unit_axis != 3 ||
        type.alignment != kPiece) {
      return InvalidArgument(
          "matrix units need ", slot,
          "'s rows to be contiguous, aligned to 16 bytes, and a multiple of 8 long, up to ",
          kMostDepth);
    }
  }
  return absl::OkStatus();
}

int64_t LocalBytes(const writer::MmaAtom& atom, const Problem& problem,
                   const AttentionTiling& tiling) {
  const int64_t depth = PaddedDepth(problem.tensor("query"));
  return 2 * (depth * tiling.warps * atom.m +
              (depth + PaddedDepth(problem.tensor("value"))) * tiling.keys * tiling.stages);
}

void AddTensorCoreKernel(RecipeWriter& r, const TensorCores& cores, const Problem& problem,
                         const AttentionTiling& tiling) {
  const std::unique_ptr<writer::Lowering> lowering = cores.lowering(r.device());
  writer::LaunchWriter w("attention", *lowering);
  TensorCoreKernel(w, cores, problem, tiling).Write();
  r.recipe().numerics.matrix_unit = lowering->has_tensor_cores();
  r.recipe().numerics.variation =
      problem.tensor("value").dtype == DataType::kF16 ? 0x1p-10 : 0x1p-7;
  const Window window =
      Window::Of({QueryTile::Count(problem, tiling.warps * cores.atom.m) * (*w.local_size())[0]});
  r.Add(w.FinishLaunch(window));
}

}  // namespace tessera::attention

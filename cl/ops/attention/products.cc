#include "cl/ops/attention/products.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "cl/kernels/contraction/contraction.h"
#include "cl/ops/attention/online_softmax.h"
#include "cl/targets/profile.h"
#include "cl/writer/divisor.h"

namespace tessera::attention {
namespace {

using contraction::Contraction;
using contraction::MatrixView;

// Rows of scores are padded to this, so that every kernel moves whole vectors.
constexpr int kScoreRun = 8;
// A causal task with more scores is cut along its queries, so that most hidden keys are left out.
constexpr int64_t kLeastCausalScores = int64_t{1} << 24;
constexpr int kCausalChunks = 4;

int64_t PaddedKeys(const Task& task) {
  return RoundUp(std::max<int64_t>(task.keys(), 1), kScoreRun);
}

int64_t CountScores(const Task& task) {
  return SaturatingProduct(Dims{task.heads(), task.queries(), PaddedKeys(task)});
}

// Along axis 0, 1 or 2 of the queries. Heads are those of one key head, or those of whole ones.
Task PartOf(Task task, int axis, int64_t first, int64_t count) {
  const int64_t sharing = axis == 1 ? task.query.info.dim(1) / task.key.info.dim(1) : 1;
  for (TensorView* view : {&task.query, &task.dst}) *view = Part(*view, axis, first, count);
  for (std::optional<TensorView>* view : {&task.mask, &task.bias}) {
    if (*view) *view = Part(**view, axis, first, count);
  }
  if (axis == 2) {
    task.op.past += first;
    return task;
  }
  for (TensorView* view : {&task.key, &task.value})
    *view = Part(*view, axis, first / sharing, CeilDiv(count, sharing));
  return task;
}

// Stops once there are too many.
void ListChunks(const Task& whole, const ProductsSchedule& s, std::vector<Task>& chunks) {
  if (std::ssize(chunks) > kMostChunks) return;
  const Task task = WithKeys(whole, std::max<int64_t>(whole.seen_keys(), 1));
  const TensorInfo& query = task.query.info;
  const int64_t parts = CeilDiv(CountScores(task), int64_t{1} << s.chunk_bits);
  const int axis = query.dim(0) > 1 ? 0 : query.dim(1) > 1 ? 1 : 2;
  if (parts <= 1 || query.dim(axis) == 1) return chunks.push_back(task);
  const int64_t key_heads = task.key.info.dim(1);
  const int64_t unit = axis == 1 && key_heads > 1 ? query.dim(1) / key_heads : 1;
  const int64_t step = RoundUp(CeilDiv(query.dim(axis), parts), unit);
  for (int64_t first = 0; first < query.dim(axis) && std::ssize(chunks) <= kMostChunks;
       first += step)
    ListChunks(PartOf(task, axis, first, std::min(step, query.dim(axis) - first)), s, chunks);
}

std::vector<Task> ChunksOf(const Task& task, const ProductsSchedule& s) {
  const bool cuts = task.op.causal && CountScores(task) >= kLeastCausalScores;
  const int64_t step = cuts ? RoundUp(CeilDiv(task.queries(), kCausalChunks), 128) : task.queries();
  std::vector<Task> chunks;
  for (int64_t first = 0; first < task.queries(); first += step)
    ListChunks(PartOf(task, 2, first, std::min(step, task.queries() - first)), s, chunks);
  return chunks;
}

// One matrix for each key head, whose rows are the queries of all the heads that share it.
MatrixView ByKeyHead(const TensorView& view, int64_t key_heads) {
  const TensorInfo& info = view.info;
  const int64_t sharing = info.dim(1) / key_heads;
  TensorView split = view;
  split.info.shape = {info.dim(0), key_heads, sharing, info.dim(2), info.dim(3)};
  split.info.strides.insert(split.info.strides.begin() + 1, info.stride(1) * sharing);
  return {split,
          {contraction::AxisDigits(split.info, 0, 2), contraction::AxisDigits(split.info, 2, 4),
           contraction::AxisDigits(split.info, 4, 5)}};
}

// The weights are not normalised, so that 16 bits lose no more than in the other kernels. Each
// row's reciprocal goes to `factors`.
void AddSoftmax(RecipeWriter& r, const Task& task, const TensorView& scores,
                const TensorView& weights, const TensorView& factors) {
  constexpr int kMostRuns = 4;
  const DeviceInfo& device = r.device();
  const bool serial = ProfileOf(device).serial_work_items;
  const int most =
      serial ? 1 : std::min<int>(256, std::bit_floor<unsigned>(device.max_work_group_size));
  const int64_t all_runs = PaddedKeys(task) / kScoreRun;
  const auto lanes =
      static_cast<int>(std::min<uint64_t>(most, std::bit_ceil<uint64_t>(CeilDiv(all_runs, 2))));
  const int runs = serial && all_runs > kMostRuns  ? 2 * kMostRuns
                   : all_runs > int64_t{2} * lanes ? kMostRuns
                                                   : 2;
  const int threads = std::max(lanes, std::min(most, 128));
  const int spacing = lanes * kScoreRun;
  const int step = runs * spacing;

  writer::LaunchWriter w("attention_softmax", r.lowering());
  w.RequireLocalSize({threads, 1, 1});
  const VectorAccess in(w, "scores", scores, Access::kRead, {3, kScoreRun});
  const VectorAccess out(w, "weights", weights, Access::kWrite, {3, kScoreRun});
  const VectorAccess factor(w, "factors", factors, Access::kWrite);
  const QueryTile tile = QueryTile::Of(w, task, threads / lanes, writer::KernelWriter::GroupId(0));
  const Tile thread = writer::KernelWriter::LocalId(0);
  const Tile row = w.Let("row", tile.first_query + writer::Quotient(thread, lanes));
  const Tile own_key = w.Let("own_key", writer::Remainder(thread, lanes) * kScoreRun);
  const Tile padded = w.IntScalar("padded_keys", PaddedKeys(task));
  const Coordinates start = {tile.batch, tile.head, Min(row, tile.queries - 1)};
  const writer::Address from = Let(w, "from", in.AddressOf(start));
  const OnlineSoftmax softmax(w, task, tile, row, {.lanes = lanes, .run = kScoreRun});
  const auto weights_from = [&](const Tile& first) {
    std::vector<Tile> pieces(runs);
    for (int i = 0; i < runs; ++i)
      pieces[i] =
          in.Load(from + in.Distance(3, Min(first + own_key + i * spacing, padded - kScoreRun)));
    Tile values = w.Var("values", Tile::JoinColumns(pieces));
    softmax.Update(values, first + own_key, spacing, first + step);
    return values;
  };
  const auto store = [&](const Tile& first, const Tile& values) {
    for (int i = 0; i < runs; ++i) {
      const Tile key = w.Let("key", first + own_key + i * spacing);
      w.If(row < tile.queries && key < padded, [&] {
        out.Set({tile.batch, tile.head, row, key}, values.Columns(i * kScoreRun, kScoreRun));
      });
    }
  };
  const auto finish = [&] {
    const Tile reciprocal = softmax.Finish(true);
    w.If(row < tile.queries && own_key == 0, [&] { factor.Set(start, reciprocal); });
  };
  if (task.keys() <= step) {
    store(0, weights_from(0));
    finish();
  } else {
    // Once the greatest score is known, a second pass leaves it as it is.
    w.For("first_key", {0, tile.keys, step, 1}, weights_from);
    finish();
    w.For("first_key", {0, tile.keys, step, 1},
          [&](const Tile& first) { store(first, weights_from(first)); });
  }
  r.Add(w.FinishLaunch(Window::Of({QueryTile::Count(task, threads / lanes) * threads})));
}

void AddProduct(RecipeWriter& r, const Contraction& c) {
  absl::StatusOr<Recipe> part =
      contraction::Write(c, r.device(), contraction::Choose(c, r.device()).variant);
  if (r.Check(part.status())) AppendPart(r.recipe(), *std::move(part));
}

}  // namespace

bool FitsChunks(const Task& task, const ProductsSchedule& schedule) {
  return std::ssize(ChunksOf(task, schedule)) <= kMostChunks;
}

void AddProducts(RecipeWriter& r, const Task& task, const ProductsSchedule& schedule) {
  const std::vector<Task> chunks = ChunksOf(task, schedule);
  int64_t most_scores = 0;
  int64_t most_rows = 0;
  for (const Task& chunk : chunks) {
    most_scores = std::max(most_scores, CountScores(chunk));
    most_rows = std::max(most_rows, chunk.heads() * chunk.queries());
  }
  TensorView scores = r.Scratch("scores", DataType::kF32, {most_scores});
  TensorView weights = r.Scratch("weights", task.value.info.dtype, {most_scores});
  TensorView factors = r.Scratch("factors", DataType::kF32, {most_rows});
  for (const Task& chunk : chunks) {
    const auto reshape = [&](TensorView& view, int64_t columns) {
      Dims shape = chunk.query.info.shape;
      shape[3] = columns;
      view.info = TensorInfo(view.info.dtype, shape);
    };
    reshape(scores, PaddedKeys(chunk));
    reshape(weights, PaddedKeys(chunk));
    reshape(factors, 1);
    const auto matrices = [&](const TensorView& view) {
      return ByKeyHead(view, chunk.key.info.dim(1));
    };
    AddProduct(r, {.name = "attention_scores",
                   .a = matrices(chunk.query),
                   .b = matrices(chunk.key),
                   .epilogue = {.output = matrices(Part(scores, 3, 0, chunk.keys()))}});
    AddSoftmax(r, chunk, scores, weights, factors);

    MatrixView of_rows = matrices(factors);
    of_rows.digits[contraction::kColumn].clear();
    const auto normalise = [](writer::KernelWriter&, const Tile& sums,
                              const std::vector<Tile>& inputs) { return sums * inputs[0]; };
    AddProduct(r, {.name = "attention_values",
                   .a = matrices(Part(weights, 3, 0, chunk.keys())),
                   .b = matrices(chunk.value).Transposed(),
                   .epilogue = {.steps = {{{of_rows}, normalise}}, .output = matrices(chunk.dst)}});
  }
}

}  // namespace tessera::attention

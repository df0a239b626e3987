// Three launches: accumulators are cleared, each element of the updates is combined into its cell's
// by an atomic operation, and each cell then takes its accumulators as one update. All of them are
// integers whose final value does not depend on the order, and for which 0 is no update at all.

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <vector>

#include "cl/ops/indexing/exact_sum.h"
#include "cl/ops/indexing/scatter_kernels.h"
#include "cl/writer/atomics.h"

namespace tessera {
namespace {

using writer::Atomic;
using writer::Tile;
using enum DataType;

bool IsExtreme(Update update) { return update == Update::kMin || update == Update::kMax; }

// A cell's accumulators are some words of one type.
struct Accumulators {
  explicit Accumulators(const ScatterLayout& layout) {
    const DataType cell = layout.cells.info.dtype;
    if (IsFloatSum(cell, layout.update)) {
      type = kS64;
      words = ExactSum(cell, layout.updates()).words();
    } else if (layout.update != Update::kReplace && SizeOf(cell) == 8) {
      type = kU64;
    }
  }

  DataType type = kU32;
  int words = 1;
};

// They lie in the cells' own order, with the words as a last axis. To replace, a slice shares one.
TensorView ClearedAccumulators(RecipeWriter& r, const ScatterLayout& layout) {
  const Accumulators kind(layout);
  TensorInfo info(kind.type, layout.cells.info.shape);
  const std::vector<int> order = MemoryOrder(layout.cells.info);
  int64_t count = 1;
  for (const int axis : std::views::reverse(order)) {
    const int64_t past_lines = axis - std::ssize(layout.lines);
    const bool shared = layout.update == Update::kReplace && past_lines >= 0 &&
                        past_lines < std::ssize(layout.slice);
    info.strides[axis] = shared ? 0 : count;
    if (!shared) count *= info.dim(axis);
  }
  info.shape.push_back(kind.words);
  info.strides.push_back(count);
  constexpr int64_t kClearedRow = 64;
  const int64_t bytes = SaturatingMultiply(count, int64_t{kind.words} * SizeOf(kind.type));
  const TensorView flat =
      r.Scratch("accumulators", kU32, {CeilDiv(bytes, kClearedRow * 4), kClearedRow});
  GridKernel w(r, "clear_accumulators", flat.info, {1, 4});
  w.Output("accumulators", flat).Set(w.at(), 0);
  w.End();
  return {flat.source, info};
}

// A u32 that is greater for a value that wins.
Tile ExtremeKey(GridKernel& w, const Tile& value, Update update) {
  const bool least = update == Update::kMin;
  const DataType type = value.dtype();
  Tile key = Cast(value, kU32);
  if (IsFloat(type)) {
    const Tile bits = w.Let("bits", Reinterpret(value, kS32));
    key = Cast(bits ^ ((bits >> 31) & INT32_MAX), kU32);
  }
  if (IsFloat(type) || IsSigned(type)) key = key ^ 0x80000000;
  if (least) key = ~key;
  return IsFloat(type) ? Select(IsNan(value), 0xffffffff, key) : key;
}

Tile ValueOfKey(GridKernel& w, Tile key, DataType type, Update update) {
  if (update == Update::kMin) key = ~key;
  if (IsFloat(type) || IsSigned(type)) key = key ^ 0x80000000;
  if (!IsFloat(type)) return Cast(key, type);
  const Tile bits = w.Let("bits", Cast(key, kS32));
  return Reinterpret(bits ^ ((bits >> 31) & INT32_MAX), kF32);
}

void AddAccumulation(RecipeWriter& r, const ScatterLayout& layout, const TensorView& accumulators) {
  const bool replaces = layout.update == Update::kReplace;
  TensorInfo walked = layout.indexed.dense.info;
  if (replaces) std::fill(walked.shape.end() - std::ssize(layout.slice), walked.shape.end(), 1);
  GridKernel w(r, "accumulate_updates", walked);
  const VectorAccess sums = w.Output("accumulators", accumulators, Access::kReadWrite);
  const IndexTuple tuple(w, layout.indexed, w.Elements("indices", layout.indexed.indices), w.at(),
                         layout.out_of_range);
  const Tile given = replaces ? Tile() : w.Elements("updates", layout.indexed.dense).Get(w.at());
  const auto accumulate = [&] {
    const writer::Address first = Let(w, "first", sums.AddressOf(layout.CellOf(tuple)));
    const auto combine = [&](Atomic operation, const Tile& word, const Tile& amount) {
      const writer::Address at = first + sums.Distance(accumulators.info.rank() - 1, word);
      Atomically(operation, sums.tensor().array(), at.element, amount);
    };
    if (replaces) {
      Tile position = 0;
      for (size_t i = 0; i < layout.colliding.size(); ++i) {
        position = position * w.IntScalar(absl::StrCat("colliding", i), layout.colliding[i].size) +
                   w.at()[layout.lines.size() + i];
      }
      combine(Atomic::kMax, 0, Cast(position + 1, kU32));
    } else if (IsExtreme(layout.update)) {
      combine(Atomic::kMax, 0, ExtremeKey(w, given, layout.update));
    } else if (IsFloat(given.dtype())) {
      ExactSum(layout.cells.info.dtype, layout.updates())
          .Add(w, w.Let("term", layout.update == Update::kAdd ? given : -given),
               [&](const Tile& word, const Tile& amount) { combine(Atomic::kAdd, word, amount); });
    } else {
      combine(Atomic::kAdd, 0, Cast(given, accumulators.info.dtype));
    }
  };
  w.If(tuple.Inside(), accumulate, [&] { tuple.RaiseIfOutside(); });
  w.End();
}

void AddCellUpdates(RecipeWriter& r, const ScatterLayout& layout, const TensorView& accumulators,
                    int width) {
  const DataType type = layout.cells.info.dtype;
  const bool exact = IsFloatSum(type, layout.update);
  GridKernel w(r, "update_cells", layout.cells.info, layout.CellRun(exact ? 1 : width));
  const Tile value = w.Var("cell", w.Input("initial", layout.initial_cells).Get(w.at()));
  const VectorAccess sums = w.Input("accumulators", accumulators);
  std::vector<Tile> words(accumulators.info.dim(-1));
  for (int i = 0; i < std::ssize(words); ++i)
    words[i] = sums.Load(sums.AddressOf(w.at()) + sums.Distance(layout.cells.info.rank(), i));
  const Tile& word = words[0];

  if (exact) {
    value.Assign(ExactSum(type, layout.updates()).Total(w, value, Tile::JoinColumns(words)));
  } else if (layout.update == Update::kReplace) {
    w.If(word.Column(0) != 0, [&] {
      Coordinates at(w.at().begin(), w.at().end() - std::ssize(layout.target_shape));
      at.emplace(at.begin() + std::ssize(layout.lines), 0);
      const VectorAccess updates(w, "updates", layout.indexed.dense, Access::kRead,
                                 layout.UpdateRun(width));
      const Tile last = w.Let("last", Cast(word.Column(0), kS32) - 1);
      value.Assign(updates.Get(layout.UpdateAt(w, at, last)));
    });
  } else {
    Tile given = Cast(word, value.dtype());
    if (IsExtreme(layout.update))
      given = Select(word == 0, value, ValueOfKey(w, word, value.dtype(), layout.update));
    RunningValue{layout.update, value}.Apply(w, w.Let("given", given));
  }
  w.Output("cells", layout.cells).Set(w.at(), value);
  w.End();
}

}  // namespace

int AccumulatorBytes(const DeviceInfo& device, const ScatterLayout& layout) {
  const Accumulators kind(layout);
  const bool possible = SizeOf(kind.type) == 4 ||
                        (device.HasExtension(writer::kInt64Atomics) && !IsExtreme(layout.update));
  if (!possible || layout.update == Update::kMultiply || layout.updates() >= INT32_MAX) return 0;
  return kind.words * SizeOf(kind.type);
}

void AddAtomicScatter(RecipeWriter& r, const ScatterLayout& layout, int width) {
  if (AccumulatorBytes(r.device(), layout) == 0) {
    r.Check(Unimplemented("atomic=1 takes no products and no extremes of s64, and needs ",
                          writer::kInt64Atomics, " for sums of floats or s64"));
    return;
  }
  const TensorView accumulators = ClearedAccumulators(r, layout);
  AddAccumulation(r, layout, accumulators);
  AddCellUpdates(r, layout, accumulators, width);
}

}  // namespace tessera

#include "cl/kernels/generators/sort_radix.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/writer/array.h"
#include "cl/writer/atomics.h"
#include "cl/writer/divisor.h"

namespace tessera {
namespace {

using writer::Array;
using writer::KernelWriter;
using writer::Tile;
using enum DataType;

// The entries of a work-item, which are also as many as the digits.
constexpr int kRadixBits = 4;
constexpr int kRadixItems = 1 << kRadixBits;

constexpr int kByteDigits = 256;

int64_t RadixBytes(int64_t threads, DataType type) {
  return threads * ((kRadixItems + 1) * 2 * SizeOf(type) + kRadixItems * 2 + 4) +
         4 * kByteDigits * 2 + 384;
}

// The sum of the first `count` of the 16 numbers from `first` on.
Tile SumOfFirst(const Array& numbers, const Tile& first, const Tile& count) {
  const Tile loaded = numbers.Load(first, 16, 4);
  Tile sum = 0;
  for (int i = 0; i < 15; ++i) sum = sum + Select(i < count, loaded.Column(i), 0);
  return sum;
}

// Replaces the counters, of which each of up to 256 work-items takes 16, with the sums of those
// before them. A barrier must come before and after.
void ScanCounters(KernelWriter& w, const Array& counters, int threads) {
  const Array totals = Array::Local(w, "totals", kS32, std::max(threads, 16));
  const Array sixteens = Array::Local(w, "sixteens", kS32, 16);
  const Tile thread = KernelWriter::LocalId(0);
  const Tile own = w.Let("own", Cast(counters.Load(thread * kRadixItems, kRadixItems, 8), kS32));
  const Tile total = w.Let("total", RowSums(own));
  totals.Store(thread, total);
  w.Barrier();
  const Tile near = w.Let("near", SumOfFirst(totals, thread & -16, thread & 15));
  w.If((thread & 15) == 15, [&] { sixteens.Store(thread >> 4, near + total); });
  w.Barrier();
  std::vector<Tile> sums = {w.Let("sum", near + SumOfFirst(sixteens, 0, thread >> 4))};
  for (int i = 0; i + 1 < kRadixItems; ++i)
    sums.push_back(w.Let("sum", sums.back() + own.Column(i)));
  counters.Store(thread * kRadixItems, Cast(Tile::JoinColumns(sums), kU16), 8);
}

int RadixThreads(const RunSort& runs) { return static_cast<int>(runs.span / kRadixItems); }

// A work-item's share of the run, with padding. Neighbouring work-items read neighbours.
std::vector<Tile> ReadShare(RunKernel& w, int threads) {
  std::vector<Tile> entries(kRadixItems);
  for (int item = 0; item < kRadixItems; ++item) {
    const Tile index = w.Let("index", item * threads + KernelWriter::LocalId(0));
    entries[item] =
        w.Let("entry", OrPadding(index < w.present(), w.Given(Min(index, w.present() - 1))));
  }
  return entries;
}

// A run in local memory, sorted by the keys' bits from `first_bit` up to `end_bit`.
//
// Each work-item counts the digits of its own neighbouring entries. A scan of all the counters, by
// digit and then by work-item, says where each entry goes.
class StagedRun {
 public:
  StagedRun(RunKernel& w, const RunSort& runs, const Tile& first_bit, const Tile& end_bit)
      : staged_(Array::Local(w, "staged", runs.type(), 2 * (runs.span + RadixThreads(runs)))) {
    const int threads = RadixThreads(runs);
    const Array counters = Array::Local(w, "counters", kU16, runs.span);
    const Tile thread = KernelWriter::LocalId(0);
    const std::vector<Tile> share = ReadShare(w, threads);
    for (int item = 0; item < kRadixItems; ++item)
      staged_.Store(Place(item * threads + thread), share[item], 2);
    w.Barrier();
    w.For("shift", {first_bit, end_bit, kRadixBits, 1}, [&](const Tile& shift) {
      for (int digit = 0; digit < kRadixItems; ++digit)
        counters.Store(digit * threads + thread, Tile::Integer(kU16, 0));
      std::vector<Tile> entries;
      std::vector<Tile> ranks;
      const auto counter_of = [&](const Tile& entry) {
        return w.Let("counter", DigitOf(w, entry, shift, kRadixBits) * threads + thread);
      };
      for (int item = 0; item < kRadixItems; ++item) {
        entries.push_back(staged_.Load((thread * (kRadixItems + 1) + item) * 2, 2, 2));
        const Tile counter = counter_of(entries.back());
        ranks.push_back(counters.Load(counter));
        counters.Store(counter, ranks.back() + 1);
      }
      w.Barrier();
      ScanCounters(w, counters, threads);
      w.Barrier();
      for (int item = 0; item < kRadixItems; ++item) {
        const Tile before = counters.Load(counter_of(entries[item]));
        staged_.Store(Place(w.Let("index", Cast(before + ranks[item], kS32))), entries[item], 2);
      }
      w.Barrier();
    });
  }

  Tile Get(const Tile& index) const { return staged_.Load(Place(index), 2, 2); }

 private:
  // A gap after each work-item's entries spreads them over the banks.
  static Tile Place(const Tile& index) { return (index + (index >> kRadixBits)) * 2; }

  Array staged_;
};

writer::Range EachDigit(int threads) { return {KernelWriter::LocalId(0), kByteDigits, threads, 1}; }

// `counts` is [all lines, runs + 1, digits]. Returns the first two coordinates of the run's.
Coordinates CountsOfRun(RunKernel& w, const RunSort& runs) {
  const Dims all = runs.RunsShape();
  return Decompose(w, "line_runs", KernelWriter::GroupId(0),
                   {SaturatingProduct(all) / all.back(), all.back()});
}

void AddDigitCounts(RecipeWriter& r, const RunSort& runs, int shift, const TensorView& counts) {
  const int threads = RadixThreads(runs);
  RunKernel w(r, "count_digits", runs, threads);
  const Array own = Array::Local(w, "own_counts", kS32, kByteDigits);
  w.For("digit", EachDigit(threads), [&](const Tile& digit) { own.Store(digit, 0); });
  const std::vector<Tile> share = ReadShare(w, threads);
  w.Barrier();
  // Padding has the last digit, which no entry follows.
  for (const Tile& entry : share)
    Atomically(writer::Atomic::kAdd, own, DigitOf(w, entry, w.IntScalar("first_bit", shift), 8), 1);
  w.Barrier();
  const VectorAccess out(w, "counts", counts, Access::kWrite);
  const Coordinates at = CountsOfRun(w, runs);
  w.For("digit", EachDigit(threads),
        [&](const Tile& digit) { out.Set({at[0], at[1], digit}, own.Load(digit)); });
  w.End();
}

// Replaces each count with the sum of those of the earlier runs, and leaves the totals after the
// last run's. A work-group takes a few digits, and cuts the runs into parts.
void AddCountScan(RecipeWriter& r, const TensorView& counts, int threads) {
  const int digits = std::min(threads, 16);
  const int parts = threads / digits;
  const int64_t runs = counts.info.dim(1) - 1;
  writer::LaunchWriter w("scan_counts", r.lowering());
  w.RequireLocalSize({threads, 1, 1});
  const VectorAccess all(w, "counts", counts, Access::kReadWrite);
  const Tile line = writer::Quotient(KernelWriter::GroupId(0), kByteDigits / digits);
  const Tile lane = writer::Remainder(KernelWriter::LocalId(0), digits);
  const Tile digit = w.Let(
      "digit", writer::Remainder(KernelWriter::GroupId(0), kByteDigits / digits) * digits + lane);
  const Tile part = w.Let("part", writer::Quotient(KernelWriter::LocalId(0), digits));
  const Tile each = w.IntScalar("part_runs", CeilDiv(runs, parts));
  const Tile last = w.IntScalar("last_run", runs - 1);
  const Tile end = w.Let("end", Min(part * each + each, last + 1));
  // The loads of a batch are in flight together.
  const auto walk = [&](const std::function<void(const Tile& run, const Tile& count)>& visit) {
    constexpr int kBatch = 8;
    w.For("run", {part * each, end, kBatch, 1}, [&](const Tile& run) {
      std::vector<Tile> batch(kBatch);
      for (int i = 0; i < kBatch; ++i) batch[i] = all.Get({line, Min(run + i, end - 1), digit});
      for (int i = 0; i < kBatch; ++i) w.If(run + i < end, [&] { visit(run + i, batch[i]); });
    });
  };
  const Tile sum = w.Var("sum", 0);
  walk([&](const Tile&, const Tile& count) { sum += count; });
  const Array sums = Array::Local(w, "sums", kS32, threads);
  sums.Store(lane * parts + part, sum);
  w.Barrier();
  sum.Assign(0);
  for (int i = 0; i + 1 < parts; ++i) sum += Select(i < part, sums.Load(lane * parts + i), 0);
  walk([&](const Tile& run, const Tile& count) {
    all.Set({line, run, digit}, sum);
    sum += count;
  });
  w.If(part == parts - 1, [&] { all.Set({line, last + 1, digit}, sum); });
  r.Add(w.FinishLaunch(Window::Of({counts.info.dim(0) * (kByteDigits / digits) * threads})));
}

void AddDigitScatter(RecipeWriter& r, const RunSort& runs, int shift, const TensorView& counts) {
  const int threads = RadixThreads(runs);
  RunKernel w(r, "scatter_digits", runs, threads);
  const Tile thread = KernelWriter::LocalId(0);
  const VectorAccess before(w, "counts", counts, Access::kRead);
  const Coordinates at = CountsOfRun(w, runs);
  // How far each digit's entries move, from their place in the run that is sorted by the byte.
  const Array moves = Array::Local(w, "moves", kS32, kByteDigits);
  const Array totals = Array::Local(w, "digit_totals", kS32, kByteDigits);
  const Array sixteens = Array::Local(w, "digit_sixteens", kS32, 16);
  w.For("digit", EachDigit(threads), [&](const Tile& digit) {
    totals.Store(digit, before.Get({at[0], before.Dim(1) - 1, digit}));
    moves.Store(digit, before.Get({at[0], at[1], digit}) - at[1] * runs.span);
  });
  const Tile first_bit = w.IntScalar("first_bit", shift);
  const StagedRun run(w, runs, first_bit, w.IntScalar("end_bit", std::min(shift + 8, runs.bits)));
  w.For("part", {thread, 16, threads, 1},
        [&](const Tile& part) { sixteens.Store(part, RowSums(totals.Load(part * 16, 16, 4))); });
  const auto digit_at = [&](const Tile& index) { return DigitOf(w, run.Get(index), first_bit, 8); };
  w.For("index", {thread, w.present(), threads, 4}, [&](const Tile& index) {
    const Tile digit = digit_at(index);
    w.If(index == 0 || digit_at(Max(index - 1, 0)) != digit,
         [&] { moves.Store(digit, moves.Load(digit) - index); });
  });
  w.Barrier();
  w.For("digit", EachDigit(threads), [&](const Tile& digit) {
    moves.Store(digit, moves.Load(digit) + SumOfFirst(totals, digit & -16, digit & 15) +
                           SumOfFirst(sixteens, 0, digit >> 4));
  });
  w.Barrier();
  w.For("index", {thread, w.present(), threads, 4}, [&](const Tile& index) {
    const Tile entry = run.Get(index);
    w.SetResult(index + moves.Load(DigitOf(w, entry, first_bit, 8)), entry);
  });
  w.End();
}

}  // namespace

int64_t RadixSpan(const DeviceInfo& device, int64_t length, DataType type) {
  int64_t threads = 256;
  while (threads > 1 && (threads > device.max_work_group_size ||
                         RadixBytes(threads, type) > device.local_memory_bytes ||
                         (threads > 32 && threads * kRadixItems >= 2 * length))) {
    threads /= 2;
  }
  return threads * kRadixItems;
}

void AddLocalRadixSort(RecipeWriter& r, const RunSort& runs) {
  const int threads = RadixThreads(runs);
  r.CheckGroup(threads, RadixBytes(threads, runs.type()));
  RunKernel w(r, "radix_sort_blocks", runs, threads);
  const StagedRun run(w, runs, 0, w.IntScalar("end_bit", runs.bits));
  w.For("index", {KernelWriter::LocalId(0), w.kept(), threads, 4},
        [&](const Tile& index) { w.SetResult(index, run.Get(index)); });
  w.End();
}

TensorView AddWholeRadixSort(RecipeWriter& r, const SortKeys& entries) {
  const Dims& shape = entries.shape;
  const int64_t span = RadixSpan(r.device(), shape.back(), entries.type);
  RunSort runs = {shape, entries.source, span,
                  span,  entries.bits,   EntryScratch(r, entries.type, shape)};
  r.CheckGroup(RadixThreads(runs), RadixBytes(RadixThreads(runs), entries.type));
  const TensorView counts = r.Scratch(
      "digit_counts", kS32,
      {SaturatingProduct(shape) / shape.back(), CeilDiv(shape.back(), span) + 1, kByteDigits});
  TensorView spare = entries.bits > 8 ? EntryScratch(r, entries.type, shape) : TensorView();
  for (int shift = 0; shift < entries.bits; shift += 8) {
    if (shift > 0) {
      std::swap(runs.sorted, spare);
      runs.source = [from = spare](writer::LaunchWriter& w) {
        return
            [in = SortEntries(w, "unsorted", from)](const Coordinates& at) { return in.Get(at); };
      };
    }
    AddDigitCounts(r, runs, shift, counts);
    AddCountScan(r, counts, RadixThreads(runs));
    AddDigitScatter(r, runs, shift, counts);
  }
  return runs.sorted;
}

}  // namespace tessera

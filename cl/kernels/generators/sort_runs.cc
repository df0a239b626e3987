#include "cl/kernels/generators/sort_runs.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/writer/array.h"

namespace tessera {
namespace {

using writer::Array;
using writer::KernelWriter;
using writer::Tile;
using enum DataType;

// A work-group for each run.
class RunKernel : public writer::LaunchWriter {
 public:
  RunKernel(RecipeWriter& r, absl::string_view name, const RunSort& runs, int threads)
      : LaunchWriter(name, r.lowering()),
        r_(r),
        runs_(runs),
        threads_(threads),
        at_(Decompose(*this, "runs", GroupId(0), runs.RunsShape())),
        start_(Let("start", at_.back() * IntScalar("span", runs.span))),
        present_(Let("present", Min(IntScalar("span", runs.span),
                                    IntScalar("count", runs.shape.back()) - start_))),
        kept_(Let("wanted", Min(IntScalar("kept", runs.kept), present_))),
        read_(runs.source(*this)),
        sorted_(SortEntries(*this, "sorted", runs.sorted, Access::kReadWrite)),
        results_(writer::Let(
            *this, "results",
            sorted_.AddressOf(WithLast(at_, at_.back() * IntScalar("kept", runs.kept))))) {
    RequireLocalSize({threads, 1, 1});
  }

  const Tile& present() const { return present_; }
  const Tile& kept() const { return kept_; }

  // The indices count from the start of the run.
  Tile Given(const Tile& index) { return read_(WithLast(at_, Let("place", start_ + index))); }
  Tile Result(const Tile& index) const { return sorted_.Load(ResultAt(index)); }
  void SetResult(const Tile& index, const Tile& entry) const {
    sorted_.Store(ResultAt(index), entry);
  }

  void End() {
    const int64_t groups = SaturatingProduct(runs_.RunsShape());
    if (groups > kMostMerged / threads_)
      r_.Check(Unimplemented("a sort takes at most ", kMostMerged / threads_, " lines or blocks"));
    r_.Add(FinishLaunch(Window::Of({groups * threads_})));
  }

 private:
  writer::Address ResultAt(const Tile& index) const {
    return results_ + sorted_.Distance(static_cast<int>(at_.size()) - 1, index);
  }

  RecipeWriter& r_;
  const RunSort& runs_;
  int threads_;
  Coordinates at_;
  Tile start_;
  Tile present_;
  Tile kept_;
  ElementReader read_;
  VectorAccess sorted_;
  writer::Address results_;
};

// The results are a heap of `size`, in which no entry precedes its children. This fills the hole at
// `top` with `entry`, which sinks to its place.
void SiftDown(RunKernel& w, const Tile& top, const Tile& size, const Tile& entry) {
  const Tile hole = w.Var("hole", top);
  w.For("level", {.end = 32, .unroll = 1}, [&](const Tile&) {
    const Tile left = w.Let("left", 2 * hole + 1);
    w.If(left >= size, [&] { w.Break(); });
    const Tile right = w.Let("right", Min(left + 1, size - 1));
    const Tile first = w.Result(left);
    const Tile child = w.Let("child", left + Cast(Precedes(first, w.Result(right)), kS32));
    const Tile worse = w.Result(child);
    w.If(!Precedes(entry, worse), [&] { w.Break(); });
    w.SetResult(hole, worse);
    hole.Assign(child);
  });
  w.SetResult(hole, entry);
}

// Digits rise as keys fall.
Tile DigitOf(KernelWriter& w, const Tile& entry, const Tile& shift, int bits) {
  const DataType type = entry.dtype() == kS64 ? kU64 : kU32;
  const Tile rising = Cast(
      entry.At(0, 0) ^ Tile::Integer(entry.dtype(), type == kU64 ? INT64_MAX : INT32_MAX), type);
  return w.Let("digit", Cast(rising >> Cast(shift, type), kS32) & ((1 << bits) - 1));
}

// Of the local radix sort: the entries of a work-item, which are also as many as the digits.
constexpr int kRadixBits = 4;
constexpr int kRadixItems = 1 << kRadixBits;

int64_t RadixBytes(int64_t threads, DataType type) {
  return threads * ((kRadixItems + 1) * 2 * SizeOf(type) + kRadixItems * 2 + 4) + 64;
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

}  // namespace

void AddHeapSelection(RecipeWriter& r, const RunSort& runs) {
  RunKernel w(r, "heap_select", runs, 1);
  const Tile& size = w.kept();
  w.For("built", {.end = size, .unroll = 1}, [&](const Tile& built) {
    const Tile index = w.Let("index", size - 1 - built);
    SiftDown(w, index, size, w.Given(index));
  });
  const Tile bar = w.Var("bar", w.Result(0).At(0, 0));
  w.For("index", {size, w.present(), 1, 1}, [&](const Tile& index) {
    const Tile entry = w.Given(index);
    // Positions only grow, so the keys decide.
    w.If(entry.At(0, 0) > bar, [&] {
      SiftDown(w, 0, size, entry);
      bar.Assign(w.Result(0).At(0, 0));
    });
  });
  w.For("taken", {1, size, 1, 1}, [&](const Tile& taken) {
    const Tile left = w.Let("left", size - taken);
    const Tile displaced = w.Result(left);
    w.SetResult(left, w.Result(0));
    SiftDown(w, 0, left, displaced);
  });
  w.End();
}

void AddSerialRadixSort(RecipeWriter& r, const RunSort& runs) {
  const int bytes = SizeOf(runs.type());
  const int first_byte = runs.idle_bits / 8;
  const TensorView room =
      EntryScratch(r, runs.type(), {SaturatingProduct(runs.RunsShape()), 2, runs.span});
  RunKernel w(r, "radix_sort", runs, 1);
  r.CheckGroup(1, int64_t{bytes} * 256 * 4);
  const VectorAccess sides = SortEntries(w, "sides", room, Access::kReadWrite);
  const auto start_of = [&](const Tile& side) {
    return Let(w, "side_start", sides.AddressOf({KernelWriter::GroupId(0), side}));
  };
  const Array counts = Array::Local(w, "counts", kS32, int64_t{bytes} * 256);
  w.For("bucket", {first_byte * 256, bytes * 256, 16, 1},
        [&](const Tile& bucket) { counts.Store(bucket, Tile::Constant(kS32, 0, 1, 16), 16); });
  // Returns the count before.
  const auto count = [&](const Tile& entry, const Tile& byte) {
    const Tile bucket = w.Let("bucket", byte * 256 + DigitOf(w, entry, byte * 8, 8));
    const Tile before = counts.Load(bucket);
    counts.Store(bucket, before + 1);
    return before;
  };
  const writer::Address origin = start_of(0);
  w.For("index", {.end = w.present(), .unroll = 1}, [&](const Tile& index) {
    const Tile entry = w.Given(index);
    sides.Store(origin + sides.Distance(2, index), entry);
    for (int byte = first_byte; byte < bytes; ++byte) count(entry, byte);
  });

  const Tile side = w.Var("side", 0);
  w.For("byte", {first_byte, bytes, 1, 1}, [&](const Tile& byte) {
    const writer::Address from = start_of(side);
    const writer::Address to = start_of(1 - side);
    // A byte that all keys share would move nothing.
    const Tile some = DigitOf(w, sides.Load(from), byte * 8, 8);
    w.If(counts.Load(byte * 256 + some) < w.present(), [&] {
      const Tile sum = w.Var("sum", 0);
      w.For("bucket", {byte * 256, byte * 256 + 256, 1, 4}, [&](const Tile& bucket) {
        const Tile members = counts.Load(bucket);
        counts.Store(bucket, sum);
        sum += members;
      });
      w.For("index", {.end = w.present(), .unroll = 2}, [&](const Tile& index) {
        const Tile entry = sides.Load(from + sides.Distance(2, index));
        sides.Store(to + sides.Distance(2, count(entry, byte)), entry);
      });
      side.Assign(1 - side);
    });
  });
  const writer::Address last = start_of(side);
  w.For("index", {.end = w.kept()}, [&](const Tile& index) {
    w.SetResult(index, sides.Load(last + sides.Distance(2, index)));
  });
  w.End();
}

int64_t RadixSpan(const DeviceInfo& device, int64_t length, DataType type) {
  int64_t threads = 256;
  while (threads > 1 && (threads > device.max_work_group_size ||
                         RadixBytes(threads, type) > device.local_memory_bytes ||
                         (threads > 32 && threads * kRadixItems >= 2 * length))) {
    threads /= 2;
  }
  return threads * kRadixItems;
}

// Each work-item counts the digits of its own neighbouring entries. A scan of all the counters, by
// digit and then by work-item, says where each entry goes.
void AddLocalRadixSort(RecipeWriter& r, const RunSort& runs) {
  const auto threads = static_cast<int>(runs.span / kRadixItems);
  r.CheckGroup(threads, RadixBytes(threads, runs.type()));
  RunKernel w(r, "radix_sort_blocks", runs, threads);
  const Array staged = Array::Local(w, "staged", runs.type(), 2 * (runs.span + threads));
  const Array counters = Array::Local(w, "counters", kU16, runs.span);
  // A gap after each work-item's entries spreads them over the banks.
  const auto place = [&](const Tile& index) { return (index + (index >> kRadixBits)) * 2; };
  const Tile thread = KernelWriter::LocalId(0);
  w.For("item", {.end = kRadixItems, .unroll = kRadixItems}, [&](const Tile& item) {
    const Tile index = w.Let("index", item * threads + thread);
    staged.Store(place(index), OrPadding(index < w.present(), w.Given(Min(index, w.present() - 1))),
                 2);
  });
  w.Barrier();
  const Tile first_bit = w.IntScalar("first_bit", runs.idle_bits / kRadixBits * kRadixBits);
  w.For("shift", {first_bit, 8 * SizeOf(runs.type()), kRadixBits, 1}, [&](const Tile& shift) {
    for (int digit = 0; digit < kRadixItems; ++digit)
      counters.Store(digit * threads + thread, Tile::Integer(kU16, 0));
    std::vector<Tile> entries;
    std::vector<Tile> ranks;
    const auto counter_of = [&](const Tile& entry) {
      return w.Let("counter", DigitOf(w, entry, shift, kRadixBits) * threads + thread);
    };
    for (int item = 0; item < kRadixItems; ++item) {
      entries.push_back(staged.Load((thread * (kRadixItems + 1) + item) * 2, 2, 2));
      const Tile counter = counter_of(entries.back());
      ranks.push_back(counters.Load(counter));
      counters.Store(counter, ranks.back() + 1);
    }
    w.Barrier();
    ScanCounters(w, counters, threads);
    w.Barrier();
    for (int item = 0; item < kRadixItems; ++item) {
      const Tile before = counters.Load(counter_of(entries[item]));
      staged.Store(place(w.Let("index", Cast(before + ranks[item], kS32))), entries[item], 2);
    }
    w.Barrier();
  });
  w.For("index", {thread, w.kept(), threads, 4},
        [&](const Tile& index) { w.SetResult(index, staged.Load(place(index), 2, 2)); });
  w.End();
}

}  // namespace tessera

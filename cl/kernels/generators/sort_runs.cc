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

}  // namespace

Tile DigitOf(KernelWriter& w, const Tile& entry, const Tile& shift, int bits) {
  const DataType type = entry.dtype() == kS64 ? kU64 : kU32;
  const Tile rising = Cast(
      entry.At(0, 0) ^ Tile::Integer(entry.dtype(), type == kU64 ? INT64_MAX : INT32_MAX), type);
  return w.Let("digit", Cast(rising >> Cast(shift, type), kS32) & ((1 << bits) - 1));
}

RunKernel::RunKernel(RecipeWriter& r, absl::string_view name, const RunSort& runs, int threads)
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

void RunKernel::End() {
  const int64_t groups = SaturatingProduct(runs_.RunsShape());
  if (groups > kMostMerged / threads_)
    r_.Check(Unimplemented("a sort takes at most ", kMostMerged / threads_, " lines or blocks"));
  r_.Add(FinishLaunch(Window::Of({groups * threads_})));
}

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
  const auto bytes = static_cast<int>(CeilDiv(runs.bits, 8));
  const TensorView room =
      EntryScratch(r, runs.type(), {SaturatingProduct(runs.RunsShape()), 2, runs.span});
  RunKernel w(r, "radix_sort", runs, 1);
  r.CheckGroup(1, int64_t{bytes} * 256 * 4);
  const VectorAccess sides = SortEntries(w, "sides", room, Access::kReadWrite);
  const auto start_of = [&](const Tile& side) {
    return Let(w, "side_start", sides.AddressOf({KernelWriter::GroupId(0), side}));
  };
  const Array counts = Array::Local(w, "counts", kS32, int64_t{bytes} * 256);
  w.For("bucket", {0, bytes * 256, 16, 1},
        [&](const Tile& bucket) { counts.Store(bucket, Tile::Constant(kS32, 0, 1, 16), 16); });
  // Returns the count before.
  const auto count = [&](const Tile& entry, const Tile& byte) {
    const Tile bucket = w.Let("bucket", byte * 256 + DigitOf(w, entry, byte * 8, 8));
    const Tile before = counts.Load(bucket);
    counts.Store(bucket, before + 1);
    return before;
  };
  const writer::Address origin = start_of(0);
  const Tile padding = PaddingEntry(runs.type());
  const Tile size = w.Var("size", 0);
  w.For("index", {.end = w.present(), .unroll = 1}, [&](const Tile& index) {
    const Tile entry = w.Given(index);
    w.If(runs.sparse ? entry.At(0, 0) != padding.At(0, 0) : true, [&] {
      sides.Store(origin + sides.Distance(2, size), entry);
      size += 1;
      for (int byte = 0; byte < bytes; ++byte) count(entry, byte);
    });
  });

  const Tile side = w.Var("side", 0);
  w.For("byte", {0, runs.sparse ? Select(size > 1, bytes, 0) : bytes, 1, 1}, [&](const Tile& byte) {
    const writer::Address from = start_of(side);
    const writer::Address to = start_of(1 - side);
    // A byte that all keys share would move nothing.
    const Tile some = DigitOf(w, sides.Load(from), byte * 8, 8);
    w.If(counts.Load(byte * 256 + some) < size, [&] {
      const Tile sum = w.Var("sum", 0);
      w.For("bucket", {byte * 256, byte * 256 + 256, 1, 4}, [&](const Tile& bucket) {
        const Tile members = counts.Load(bucket);
        counts.Store(bucket, sum);
        sum += members;
      });
      w.For("index", {.end = size, .unroll = 2}, [&](const Tile& index) {
        const Tile entry = sides.Load(from + sides.Distance(2, index));
        sides.Store(to + sides.Distance(2, count(entry, byte)), entry);
      });
      side.Assign(1 - side);
    });
  });
  const writer::Address last = start_of(side);
  w.For("index", {.end = Min(w.kept(), size)}, [&](const Tile& index) {
    w.SetResult(index, sides.Load(last + sides.Distance(2, index)));
  });
  if (runs.sparse)
    w.For("index", {size, w.kept()}, [&](const Tile& index) { w.SetResult(index, padding); });
  w.End();
}

}  // namespace tessera

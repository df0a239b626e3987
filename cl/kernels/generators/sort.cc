#include "cl/kernels/generators/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cl/kernels/functions.h"
#include "cl/kernels/generators/copy.h"
#include "cl/kernels/generators/grid.h"
#include "cl/kernels/generators/sort_radix.h"
#include "cl/kernels/generators/sort_runs.h"
#include "cl/targets/profile.h"
#include "cl/writer/array.h"
#include "cl/writer/divisor.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::LaunchWriter;
using writer::Tile;
using enum DataType;

// Each line holds `count` entries, in sorted runs of `length`.
struct SortedRuns {
  // After runs of up to `span` entries have become sorted runs of at most k.
  SortedRuns Merged(int64_t span, int64_t k) const {
    const int64_t kept = std::min(span, k);
    return {count / span * kept + std::min(count % span, kept), kept};
  }

  int64_t count = 0;
  int64_t length = 1;
};

// Batcher's odd-even merge sort, as a network of exchanges.
void SortInRegisters(KernelWriter& w, const std::vector<Tile>& entries) {
  const auto count = static_cast<int>(entries.size());
  for (int run = 1; run < count; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int i = gap % run; i + gap < count; ++i) {
        if ((i - gap % run) / gap % 2 != 0 || i / (2 * run) != (i + gap) / (2 * run)) continue;
        const Tile swap = w.Let("swap", Precedes(entries[i + gap], entries[i]));
        const Tile first = w.Let("first", Select(swap, entries[i + gap], entries[i]));
        entries[i + gap].Assign(Select(swap, entries[i], entries[i + gap]));
        entries[i].Assign(first);
      }
    }
  }
}

// Gives the merge of the sorted runs [begin, middle) and [middle, end), from its entry `rank` on.
class MergePath {
 public:
  using Load = std::function<Tile(const Tile& index)>;

  MergePath(KernelWriter& w, Load load, const Tile& begin, const Tile& middle, const Tile& end,
            const Tile& rank)
      : w_(w), load_(std::move(load)), middle_(middle), end_(end) {
    // The first `rank` entries are those before left_ and those before right_.
    const Tile sum = w.Let("sum", begin + rank);
    left_ = w.Var("left", begin);
    if (rank.AsInteger() != 0) Search(sum);
    right_ = w.Var("right", middle + (sum - left_));
    left_entry_ = w.Var("left_entry", Before(left_, middle));
    right_entry_ = w.Var("right_entry", Before(right_, end));
  }

  Tile Next() const {
    const Tile right = w_.Let("takes_right", Precedes(right_entry_, left_entry_));
    const Tile entry = w_.Let("entry", Select(right, right_entry_, left_entry_));
    right_ += Cast(right, kS32);
    left_ += Cast(!right, kS32);
    const Tile next = w_.Let("next", Before(w_.Let("index", Select(right, right_, left_)),
                                            w_.Let("limit", Select(right, end_, middle_))));
    left_entry_.Assign(Select(right, left_entry_, next));
    right_entry_.Assign(Select(right, next, right_entry_));
    return entry;
  }

 private:
  void Search(const Tile& sum) const {
    left_.Assign(Max(left_, sum - (end_ - middle_)));
    const Tile high = w_.Var("high", Min(sum, middle_));
    w_.For("halving", {.end = 32, .unroll = 1}, [&](const Tile&) {
      w_.If(left_ >= high, [&] { w_.Break(); });
      const Tile probe = w_.Let("probe", left_ + ((high - left_) >> 1));
      const Tile ours = w_.Let("ours", load_(probe));
      const Tile theirs = w_.Let("theirs", load_(middle_ + (sum - probe) - 1));
      const Tile past = w_.Let("past", Precedes(theirs, ours));
      high.Assign(Select(past, probe, high));
      left_.Assign(Select(past, left_, probe + 1));
    });
  }

  Tile Before(const Tile& index, const Tile& limit) const {
    return OrPadding(index < limit, w_.Let("loaded", load_(Min(index, limit - 1))));
  }

  KernelWriter& w_;
  Load load_;
  Tile middle_, end_;
  Tile left_, right_, left_entry_, right_entry_;
};

// How much one work-group sorts.
struct BlockSize {
  BlockSize(const DeviceInfo& device, const Dims& shape, DataType type, bool local) {
    // A work-item that sorts a whole line has nothing to merge.
    if (!local || shape.back() <= items) return;
    const TargetProfile& profile = ProfileOf(device);
    threads = profile.sort.group_size;
    // Where the device is not full, the time is one work-item's, so each takes less.
    const int64_t room = int64_t{device.compute_units} * threads * 4;
    if (!profile.serial_work_items && SaturatingProduct(shape) <= room) items = 4;
    while (threads > 1 && (threads > device.max_work_group_size ||
                           2 * LocalEntries() * SizeOf(type) > device.local_memory_bytes ||
                           (threads > 64 && int64_t{threads} * items >= 2 * shape.back()))) {
      threads /= 2;
    }
  }

  int64_t LocalEntries() const { return int64_t{threads} * (items + 1); }

  int threads = 1;
  int items = 8;  // That a work-item sorts in registers.
};

// Merges the entries of each 2^rounds neighbouring work-items, who then hold them in order.
void MergeInGroup(KernelWriter& w, const std::vector<Tile>& entries, const Tile& rounds,
                  const BlockSize& s) {
  const writer::Array local =
      writer::Array::Local(w, "staged", entries[0].dtype(), 2 * s.LocalEntries());
  // A gap after each work-item's entries spreads them over the banks.
  const auto load = [&](const Tile& index) {
    return local.Load((index + (index >> std::countr_zero<unsigned>(s.items))) * 2, 2, 2);
  };
  const Tile own = w.Let("own", KernelWriter::LocalId(0) * s.items);
  w.For("round", {.end = rounds, .unroll = 1}, [&](const Tile& round) {
    for (int i = 0; i < s.items; ++i)
      local.Store((own + KernelWriter::LocalId(0) + i) * 2, entries[i], 2);
    w.Barrier();
    const Tile length = w.Let("length", s.items << round);
    const Tile begin = w.Let("begin", own & -(2 * length));
    const MergePath path(w, load, begin, w.Let("middle", begin + length),
                         w.Let("end", begin + 2 * length), own - begin);
    for (const Tile& entry : entries) entry.Assign(path.Next());
    w.Barrier();
  });
}

// The work-items that sort one block together. A group takes several blocks of a short line.
int LanesOfBlock(int64_t count, const BlockSize& s) {
  return static_cast<int>(
      std::min<int64_t>(s.threads, std::bit_ceil<uint64_t>(CeilDiv(count, int64_t{s.items}))));
}

void AddBlockSort(RecipeWriter& r, const Dims& shape, const ElementSource& source,
                  const TensorView& sorted, int64_t kept, const BlockSize& s) {
  const int lanes = LanesOfBlock(shape.back(), s);
  const Dims blocks = WithLast(shape, CeilDiv(shape.back(), int64_t{lanes} * s.items));
  const int64_t total = SaturatingProduct(blocks);
  if (total > kMostMerged) {
    r.Check(Unimplemented("a sort takes at most ", kMostMerged, " lines or blocks"));
    return;
  }

  LaunchWriter w("sort_blocks", r.lowering());
  Tile rounds = 0;
  Tile lane = 0;
  Tile block;
  Tile active = true;
  if (s.threads > 1) {
    w.RequireLocalSize({s.threads, 1, 1});
    rounds = w.IntScalar("rounds", std::countr_zero<unsigned>(lanes));
    lane = w.Let("lane", KernelWriter::LocalId(0) & ((1 << rounds) - 1));
    const Tile index = w.Let("index", KernelWriter::GroupId(0) * (s.threads >> rounds) +
                                          (KernelWriter::LocalId(0) >> rounds));
    const Tile last = w.IntScalar("last_block", total - 1);
    active = index <= last;
    block = w.Let("block", Min(index, last));
  } else {
    block = w.WindowCoordinate(0);
  }
  const Coordinates at = Decompose(w, "blocks", block, blocks);
  const Tile start = w.Let("start", (at.back() * s.items) << rounds);
  const Tile present = w.Let("present", w.IntScalar("count", shape.back()) - start);

  // Entries carry their positions, so neighbouring work-items may as well read neighbours.
  const ElementReader read = source(w);
  std::vector<Tile> entries;
  for (int i = 0; i < s.items; ++i) {
    const Tile offset = w.Let("offset", (i << rounds) + lane);
    const Tile entry = read(WithLast(at, w.Let("place", start + Min(offset, present - 1))));
    entries.push_back(w.Var("held", OrPadding(offset < present, entry)));
  }
  SortInRegisters(w, entries);
  if (s.threads > 1) MergeInGroup(w, entries, rounds, s);

  const VectorAccess out = SortEntries(w, "sorted", sorted, Access::kWrite);
  const Tile length = w.IntScalar("kept", kept);
  const Tile wanted = w.Let("wanted", Select(active, Min(length, present) - lane * s.items, 0));
  const Tile first = w.Let("first", at.back() * length + lane * s.items);
  for (int i = 0; i < s.items; ++i)
    w.If(i < wanted, [&] { out.Set(WithLast(at, first + i), entries[i]); });
  r.Add(w.FinishLaunch(Window::Of({CeilDiv(total, int64_t{s.threads / lanes}) * s.threads})));
}

void AddMerge(RecipeWriter& r, const TensorView& from, const TensorView& to, SortedRuns runs,
              int64_t kept) {
  const int64_t each = ProfileOf(r.device()).sort.merged;
  Dims shape = WithLast(from.info.shape, CeilDiv(kept, each));
  shape[shape.size() - 2] = CeilDiv(runs.count, 2 * runs.length);
  GridKernel w(r, "merge_runs", shape);
  const VectorAccess in = SortEntries(w, "unmerged", from);
  const VectorAccess out = SortEntries(w, "merged", to, Access::kWrite);
  const Coordinates line(w.at().begin(), w.at().end() - 1);
  const Tile& pair = line.back();
  const Tile length = w.IntScalar("length", runs.length);
  const Tile count = w.IntScalar("count", runs.count);
  const Tile begin = w.Let("begin", pair * length * 2);
  const Tile middle = w.Let("middle", begin + Min(length, count - begin));
  const Tile end = w.Let("end", middle + Min(length, count - middle));
  const Tile step = w.IntScalar("step", each);
  const Tile merged_length = w.IntScalar("kept", kept);
  const Tile first = kept > each ? w.Let("first", w.at().back() * step) : 0;
  const Tile wanted = w.Let("wanted", Min(step, Min(merged_length, end - begin) - first));
  w.If(wanted > 0, [&] {
    const MergePath path(
        w, [&](const Tile& index) { return in.Get(WithLast(line, index)); }, begin, middle, end,
        first);
    w.For("rank", {first, first + wanted}, [&](const Tile& rank) {
      out.Set(WithLast(line, pair * merged_length + rank), path.Next());
    });
  });
  w.End();
}

// The source gives entries.
TensorView AddMergeSort(RecipeWriter& r, const SortKeys& entries, int64_t k,
                        const SortSchedule& schedule) {
  const auto& [shape, type, bits, source, sparse] = entries;
  const BlockSize s(r.device(), shape, type, schedule.local != 0);
  const int64_t span = schedule.serial()     ? CeilDiv(shape.back(), schedule.split)
                       : schedule.radix != 0 ? RadixSpan(r.device(), shape.back(), type)
                                             : int64_t{LanesOfBlock(shape.back(), s)} * s.items;
  SortedRuns runs = SortedRuns{shape.back()}.Merged(span, k);
  const Dims room = WithLast(shape, runs.count);
  TensorView sorted = EntryScratch(r, type, room);
  const RunSort first = {shape, source, span, runs.length, bits, sorted, sparse};
  if (schedule.heap != 0) {
    AddHeapSelection(r, first);
  } else if (schedule.radix != 0) {
    (schedule.local != 0 ? AddLocalRadixSort : AddSerialRadixSort)(r, first);
  } else {
    AddBlockSort(r, shape, source, sorted, runs.length, s);
  }
  std::optional<TensorView> spare;
  while (runs.count > runs.length) {
    if (!spare) spare = EntryScratch(r, type, room);
    const SortedRuns merged = runs.Merged(2 * runs.length, k);
    AddMerge(r, sorted, *spare, runs, merged.length);
    std::swap(sorted, *spare);
    runs = merged;
  }
  return Part(sorted, static_cast<int>(shape.size()) - 1, 0, k);
}

// Chunk c holds the positions c, c + chunks, c + 2 * chunks and so on.
void AddChunkMaxima(RecipeWriter& r, int64_t length, const ElementSource& source,
                    const TensorView& maxima, int64_t members) {
  const Dims shape(maxima.info.shape.begin(), maxima.info.shape.end() - 1);
  GridKernel w(r, "chunk_maxima", shape);
  const ElementReader read = source(w);
  const Tile& own = w.at().back();
  const Tile chunks = w.IntScalar("chunks", shape.back());
  const Tile after = w.Let("after", w.IntScalar("count", length) - own);
  const Tile best = w.Var("best", read(w.at()));
  w.For("member", {.start = 1, .end = w.IntScalar("members", members), .unroll = 8},
        [&](const Tile& member) {
          const Tile step = w.Let("step", member * chunks);
          const Tile entry =
              read(WithLast(w.at(), w.Let("place", own + Select(step < after, step, 0))));
          // Positions only grow, so the keys decide.
          best.Assign(Select(w.Let("better", entry.At(0, 0) > best.At(0, 0)), entry, best));
        });
  SortEntries(w, "maxima", maxima, Access::kWrite).Set(w.at(), best);
  w.End();
}

// As OrderKeys, but within the bits of `type`, so that a radix sort has no more to look at. A float
// comes as its bits.
Tile NarrowKey(KernelWriter& w, const Tile& element, DataType type, const Tile& reversed) {
  const int middle = 1 << (8 * SizeOf(type) - 1);
  Tile key = Cast(element, kS32);
  if (IsFloat(type)) {
    const Tile magnitude = w.Let("magnitude", key & (middle - 1));
    key = Select(magnitude > (type == kF16 ? 0x7c00 : 0x7f80), 2 * middle - 1,
                 middle + Select(key >= middle, -magnitude, magnitude));
  } else if (IsSigned(type)) {
    key = key + middle;
  }
  return key ^ (reversed & (2 * middle - 1));
}

}  // namespace

SortSchedule SortSchedule::For(const DeviceInfo& device, const Dims& shape, int64_t k, int bits) {
  const int64_t length = std::max<int64_t>(shape.back(), 1);
  const int64_t elements = SaturatingProduct(shape);
  if (ProfileOf(device).serial_work_items) {
    // Enough runs for every core, if they are long enough to repay merging.
    const int64_t runs = std::min(
        length >> 15, CeilDiv(device.compute_units, std::max<int64_t>(elements / length, 1)));
    const auto split = static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(runs, 1, 256)));
    const bool heap = length <= 32 || k * 16 <= length / split || k <= 8;
    return {.radix = heap ? 0 : 1, .heap = heap ? 1 : 0, .split = split};
  }
  // Selecting takes three launches, which repays a long line, or many.
  if ((length > 4096 || elements > 1 << 20) && k > 0 && length / k >= 16)
    return {.local = 1, .select = 1};
  // A radix sort does less work than merging, but in a longer chain of steps.
  const bool radix = length > 512 && elements > int64_t{4096} * device.compute_units;
  // A merge takes one launch, and each 8 bits of a whole sort three, which move the entries twice.
  const auto merges = static_cast<int>(std::bit_width<uint64_t>((length - 1) / 4096));
  const bool whole = merges >= (radix ? 1 : 2) * CeilDiv(bits, 8);
  return {.local = 1, .radix = radix || whole ? 1 : 0, .whole = whole ? 1 : 0};
}

absl::Status SortSchedule::Check() const {
  if (select + radix + heap > 1)
    return InvalidArgument("select, radix and heap exclude each other");
  if (heap != 0 && local != 0) return InvalidArgument("heap excludes local");
  if (whole > local * radix) return InvalidArgument("whole needs local and radix");
  if (split > 1 && !serial()) return InvalidArgument("split needs heap, or radix without local");
  return absl::OkStatus();
}

VectorAccess SortEntries(LaunchWriter& w, const std::string& name, const TensorView& view,
                         Access access) {
  return {w, name, view, access, {view.info.rank() - 1, 2}};
}

TensorView AddSort(RecipeWriter& r, const SortKeys& keys, int64_t k, const SortSchedule& schedule) {
  const Dims& shape = keys.shape;
  const DataType type = keys.type;
  r.Check(schedule.Check());
  if (k == 0 || SaturatingProduct(shape) == 0) return EntryScratch(r, type, WithLast(shape, k));
  const ElementSource entries = [&](LaunchWriter& w) {
    return [&w, type, key = keys.source(w)](const Coordinates& at) {
      return w.Let("entry", Tile::JoinColumns({key(at), Cast(at.back(), type)}));
    };
  };
  if (schedule.whole != 0)
    return Part(AddWholeRadixSort(r, {shape, type, keys.bits, entries}),
                static_cast<int>(shape.size()) - 1, 0, k);
  // This size gives the two sorts about as many entries each.
  const double balanced = std::sqrt(static_cast<double>(shape.back()) / static_cast<double>(k));
  const auto members = std::bit_floor(static_cast<unsigned>(std::clamp(balanced, 2.0, 64.0)));
  const int64_t chunks = CeilDiv(shape.back(), int64_t{members});
  if (schedule.select == 0 || chunks <= k)
    return AddMergeSort(r, {shape, type, keys.bits, entries, keys.sparse}, k, schedule);

  const TensorView maxima = EntryScratch(r, type, WithLast(shape, chunks));
  AddChunkMaxima(r, shape.back(), entries, maxima, members);
  const ElementSource read_maxima = [&](LaunchWriter& w) {
    return [in = SortEntries(w, "maxima", maxima)](const Coordinates& at) { return in.Get(at); };
  };
  const TensorView leaders =
      AddMergeSort(r, {WithLast(shape, chunks), type, keys.bits, read_maxima}, k, schedule);

  const ElementSource candidates = [&](LaunchWriter& w) {
    return [&, read = entries(w), in = SortEntries(w, "leaders", leaders),
            count = writer::Divisor(w, "chunks", chunks)](const Coordinates& at) {
      const Tile shift = w.IntScalar("chunk_bits", std::countr_zero(members));
      const Tile leader = Cast(in.Get(WithLast(at, at.back() >> shift)).At(0, 1), kS32);
      const Tile chunk = count.Divide(w.Let("leader", leader)).remainder;
      const Tile step =
          w.Let("step", (at.back() & ((1 << shift) - 1)) * w.IntScalar("spacing", chunks));
      const Tile real = w.Let("real", step < w.IntScalar("line_length", shape.back()) - chunk);
      return OrPadding(real, read(WithLast(at, w.Let("place", chunk + Select(real, step, 0)))));
    };
  };
  return AddMergeSort(r, {WithLast(shape, k * members), type, keys.bits, candidates}, k, schedule);
}

TensorView AddRanking(RecipeWriter& r, const TensorView& src, int64_t k, bool least,
                      const SortSchedule& schedule) {
  const DataType type = src.info.dtype;
  const int bits = 8 * SizeOf(type);
  const ElementSource keys = [&](LaunchWriter& w) {
    return [&,
            in = VectorAccess(w, "src", bits == 16 && IsFloat(type) ? AsBits(src) : src,
                              Access::kRead),
            reversed = w.IntScalar("reversed", least ? -1 : 0)](const Coordinates& at) {
      return bits < 32 ? NarrowKey(w, in.Get(at), type, reversed)
                       : OrderKeys(w, in.Get(at), reversed);
    };
  };
  TensorView positions = AddSort(r, {src.info.shape, SortKeyType(type), bits, keys}, k, schedule);
  positions.info.offset = 1;
  positions.info.shape.pop_back();
  positions.info.strides.pop_back();
  return positions;
}

}  // namespace tessera

// Greedy by size packs best, but compares each activation with all that are live beside it, which
// is quadratic in a very wide graph. So it has a budget of comparisons. What is left when that is
// spent goes through an allocator with a free list, in the order of the tasks.

#include "graph/compile/arenas.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "core/math.h"

namespace tessera::graph {
namespace {

using Address = MemoryPlan::Address;
using Indices = std::vector<size_t>;  // Of allocations.

// No budget is spent while at most 128 activations are live at once, or 500 in a small graph.
constexpr int64_t kComparisonsEach = 128;
constexpr int64_t kSpareComparisons = int64_t{1} << 17;

int64_t AlignedBytes(const Allocation& allocation) {
  return RoundUp(allocation.bytes, kAllocationAlignment);
}

// An interval tree of live ranges. Its leaves are the activations in the order of their first
// tasks, and each node holds the latest end among those under it that were inserted.
class LiveRanges {
 public:
  LiveRanges(std::span<const Allocation> allocations, const Indices& by_start)
      : allocations_(allocations),
        by_start_(by_start),
        leaves_(std::bit_ceil(by_start.size())),
        leaf_of_(allocations.size()),
        ends_(2 * leaves_) {
    for (size_t i = 0; i < by_start.size(); ++i) leaf_of_[by_start[i]] = leaves_ + i;
  }

  void Insert(size_t index) {
    for (size_t node = leaf_of_[index]; node > 0; node /= 2)
      ends_[node] = std::max(ends_[node], allocations_[index].last_task + 1);
  }

  void FindOverlaps(const Allocation& range, Indices& found) const {
    found.clear();
    Visit(range, 1, 0, leaves_, found);
  }

 private:
  void Visit(const Allocation& range, size_t node, size_t first, size_t count,
             Indices& found) const {
    if (ends_[node] <= range.first_task ||
        allocations_[by_start_[first]].first_task > range.last_task)
      return;
    if (count == 1) return found.push_back(by_start_[first]);
    Visit(range, 2 * node, first, count / 2, found);
    Visit(range, 2 * node + 1, first + count / 2, count / 2, found);
  }

  std::span<const Allocation> allocations_;
  const Indices& by_start_;
  size_t leaves_;
  Indices leaf_of_;
  std::vector<size_t> ends_;  // One past the last task, or 0 if nothing was inserted.
};

// The unused ranges of the arenas. Neighbours are merged.
class FreeList {
 public:
  // Best fit.
  std::optional<Address> Take(int64_t bytes) {
    const auto found = by_size_.lower_bound({bytes, 0, 0});
    if (found == by_size_.end()) return std::nullopt;
    const auto [size, arena, start] = *found;
    Remove(by_start_.find({arena, start}));
    Give({arena, start + bytes}, size - bytes);
    return Address{arena, start};
  }

  void Give(Address address, int64_t bytes) {
    if (bytes <= 0) return;
    auto [arena, start] = address;
    if (const auto after = by_start_.find({arena, start + bytes}); after != by_start_.end())
      bytes += Remove(after);
    if (auto before = by_start_.lower_bound({arena, start}); before != by_start_.begin()) {
      --before;
      if (before->first == std::pair(arena, start - before->second)) {
        start -= before->second;
        bytes += Remove(before);
      }
    }
    by_start_[{arena, start}] = bytes;
    by_size_.insert({bytes, arena, start});
  }

 private:
  using ByStart = std::map<std::pair<size_t, int64_t>, int64_t>;

  int64_t Remove(ByStart::iterator range) {
    const int64_t bytes = range->second;
    by_size_.erase({bytes, range->first.first, range->first.second});
    by_start_.erase(range);
    return bytes;
  }

  ByStart by_start_;
  std::set<std::tuple<int64_t, size_t, int64_t>> by_size_;
};

class Packer {
 public:
  Packer(std::span<const Allocation> allocations, int64_t limit)
      : allocations_(allocations), limit_(limit), placed_(allocations.size()) {
    arenas_.addresses.resize(allocations.size());
    for (size_t i = 0; i < allocations.size(); ++i) {
      if (allocations[i].kind == Allocation::Kind::kActivation) by_start_.push_back(i);
    }
    std::ranges::stable_sort(by_start_, {}, [&](size_t i) { return allocations[i].first_task; });
  }

  // Returns whether the budget did for all.
  bool PlaceLargestFirst() {
    Indices by_size = by_start_;
    std::ranges::stable_sort(by_size, std::greater(),
                             [&](size_t i) { return allocations_[i].bytes; });
    LiveRanges ranges(allocations_, by_start_);
    int64_t budget = kComparisonsEach * std::ssize(by_size) + kSpareComparisons;
    Indices others;
    for (const size_t index : by_size) {
      ranges.FindOverlaps(allocations_[index], others);
      budget -= std::ssize(others);
      if (budget < 0) return false;
      Place(index, TightestGap(allocations_[index], others));
      ranges.Insert(index);
    }
    return true;
  }

  // Places the others above those that have a place.
  void PlaceInOrder() {
    FreeList free;
    const int64_t capacity = limit_ / kAllocationAlignment * kAllocationAlignment;
    for (size_t arena = 0; arena < arenas_.bytes.size(); ++arena) {
      const int64_t end = RoundUp(arenas_.bytes[arena], kAllocationAlignment);
      free.Give({arena, end}, capacity - end);
    }
    std::multimap<size_t, size_t> live;  // By last task.
    for (const size_t index : by_start_) {
      if (placed_[index]) continue;
      const Allocation& allocation = allocations_[index];
      for (; !live.empty() && live.begin()->first < allocation.first_task;
           live.erase(live.begin())) {
        const size_t dead = live.begin()->second;
        free.Give(arenas_.addresses[dead], AlignedBytes(allocations_[dead]));
      }
      const int64_t bytes = AlignedBytes(allocation);
      std::optional<Address> address = bytes == 0 ? Address() : free.Take(bytes);
      if (!address) {
        address = {arenas_.bytes.size(), 0};
        free.Give({address->buffer, bytes}, capacity - bytes);
      } else if (arenas_.bytes.empty()) {
        free.Give({}, capacity);
      }
      Place(index, *address);
      live.emplace(allocation.last_task, index);
    }
  }

  int64_t total_bytes() const {
    return std::accumulate(arenas_.bytes.begin(), arenas_.bytes.end(), int64_t{0});
  }
  Arenas Take() && { return std::move(arenas_); }

 private:
  // In the first arena that has room: the start of the tightest gap among `others`. If no gap is
  // large enough, it is the end of the last.
  Address TightestGap(const Allocation& allocation, Indices& others) const {
    std::ranges::sort(others, {}, [&](size_t i) {
      return std::pair(arenas_.addresses[i].buffer, arenas_.addresses[i].byte);
    });
    auto other = others.begin();
    for (size_t arena = 0;; ++arena) {
      int64_t end = 0;
      std::optional<std::pair<int64_t, int64_t>> best;  // Size and start.
      for (; other != others.end() && arenas_.addresses[*other].buffer == arena; ++other) {
        const int64_t start = arenas_.addresses[*other].byte;
        if (const std::pair gap(start - end, end);
            gap.first >= allocation.bytes && (!best || gap < *best))
          best = gap;
        end = std::max(end, start + AlignedBytes(allocations_[*other]));
      }
      const int64_t start = best ? best->second : end;
      if (start == 0 || start + allocation.bytes <= limit_) return {arena, start};
    }
  }

  void Place(size_t index, Address address) {
    if (address.buffer == arenas_.bytes.size()) arenas_.bytes.push_back(0);
    int64_t& bytes = arenas_.bytes[address.buffer];
    bytes = std::max(bytes, address.byte + allocations_[index].bytes);
    arenas_.addresses[index] = address;
    placed_[index] = true;
  }

  std::span<const Allocation> allocations_;
  int64_t limit_;
  Indices by_start_;  // The activations.
  std::vector<bool> placed_;
  Arenas arenas_;
};

}  // namespace

Arenas PackActivations(std::span<const Allocation> allocations, int64_t limit) {
  Packer greedy(allocations, limit);
  if (greedy.PlaceLargestFirst()) return std::move(greedy).Take();
  greedy.PlaceInOrder();
  // That loses if the small activations could have used the large ones' memory at other times.
  Packer in_order(allocations, limit);
  in_order.PlaceInOrder();
  return std::move(in_order.total_bytes() < greedy.total_bytes() ? in_order : greedy).Take();
}

}  // namespace tessera::graph

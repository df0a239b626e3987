#include "cl/ops/indexing/scatter.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "cl/kernels/generators/copy.h"
#include "cl/ops/indexing/scatter_kernels.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

// Estimates of each way's time, in microseconds on an H100. They assume indices that are spread
// evenly.
class ScatterCosts {
 public:
  ScatterCosts(const DeviceInfo& device, const ScatterLayout& layout)
      : device_(device),
        layout_(layout),
        bytes_(SizeOf(layout.cells.info.dtype)),
        cells_(static_cast<double>(layout.cells.info.elements())),
        elements_(static_cast<double>(layout.indexed.dense.info.elements())),
        slice_(static_cast<double>(CountOf(layout.slice))),
        segment_(static_cast<double>(layout.mean_segment())) {}

  double Direct() const { return 2 * kLaunch + Moving(2 * cells_ * bytes_) + Applying(); }

  double Sorted() const {
    const double sort = (layout_.updates() > 4096 ? 24 : 6) + elements_ / slice_ * 1e-4;
    return Direct() + sort +
           (layout_.update == Update::kReplace ? 0
                                               : std::min(segment_, 300 + segment_ / 32) * 0.12);
  }

  double Atomic(int accumulator_bytes) const {
    const bool replaces = layout_.update == Update::kReplace;
    const double shared = replaces ? slice_ : 1;
    const double each = slice_ >= 8 && !replaces ? 4.2e-6 : 1.35e-5;
    return 3.5 * kLaunch + elements_ / shared * each + segment_ * 2e-3 +
           Moving(cells_ * (2 * bytes_ + 2 * accumulator_bytes / shared));
  }

  double Owned(const ScatterSchedule& s, const OwnedTiling& t) const {
    // A list that overflows costs a second look at the indices.
    const double found = elements_ / slice_ / static_cast<double>(t.down);
    if (found > 0.8 * s.owners) return std::numeric_limits<double>::infinity();
    const auto groups = static_cast<double>(t.across * t.down);
    const auto scanned = static_cast<double>(t.scanned);
    const double waves = std::max(1.0, groups * s.owners / (1024.0 * device_.compute_units));
    const double latency =
        waves * (1.2 + 0.15 * s.cells + scanned / s.owners * 0.17 + segment_ * 0.2);
    const auto index_bytes = static_cast<double>(std::min<int64_t>(
        layout_.colliding.back().strides[1] * SizeOf(layout_.indexed.indices.info.dtype), 64));
    const double traffic = Moving(2 * cells_ * bytes_ + 0.6 * groups * scanned * index_bytes);
    return kLaunch + std::max(latency, traffic + Applying()) + 0.2 * latency;
  }

 private:
  static constexpr double kLaunch = 2.4;
  static double Moving(double bytes) { return bytes / 2.8e6; }
  double Applying() const { return elements_ * 2.8e-6; }

  const DeviceInfo& device_;
  const ScatterLayout& layout_;
  double bytes_, cells_, elements_, slice_, segment_;
};

// Most work-items of a sorted scatter may start no segment, and a subgroup should then hold one
// update's slice.
int SortedWidth(const DeviceInfo& device, const ScatterLayout& layout, int widest) {
  const int64_t mean = layout.mean_segment();
  if (mean < 2) return widest;
  const int64_t share =
      mean > kLongSegment ? 1 : CountOf(layout.slice) / ProfileOf(device).subgroup_width;
  return static_cast<int>(std::bit_floor<unsigned>(std::clamp<int64_t>(share, 1, widest)));
}

}  // namespace

ScatterSchedule ScatterSchedule::For(const DeviceInfo& device, const Scatter& scatter) {
  const int widest = PreferredWidth(device, scatter.dst.info.dtype);
  if (scatter.indexed.dense.info.elements() == 0 || scatter.dst.info.elements() == 0)
    return {.width = widest};
  if (ProfileOf(device).serial_work_items) return {.width = 16, .serial = 1};
  const ScatterLayout layout(scatter);
  const ScatterCosts costs(device, layout);
  const bool collides = !scatter.unique && layout.updates() > 1;
  ScatterSchedule best = {.width = collides ? SortedWidth(device, layout, widest) : widest};
  double least = collides ? costs.Sorted() : costs.Direct();
  const auto consider = [&](const ScatterSchedule& s, double time) {
    if (time < least) best = s;
    least = std::min(least, time);
  };
  if (const int bytes = AccumulatorBytes(device, layout); bytes > 0)
    consider({.width = widest, .atomic = 1}, costs.Atomic(bytes));
  for (const int owners : {256, 1024}) {
    for (const int cells : {1, 2, 4}) {
      const ScatterSchedule s = {.width = widest, .owners = owners, .cells = cells};
      const OwnedTiling t(device, layout, s);
      if (t.fits && owners <= device.max_work_group_size &&
          t.local_bytes <= device.local_memory_bytes) {
        consider(s, costs.Owned(s, t));
      }
    }
  }
  return best;
}

void AddScatter(RecipeWriter& r, Scatter scatter, const ScatterSchedule& s) {
  if (s.serial + s.atomic + (s.owners > 0 ? 1 : 0) > 1)
    r.Check(InvalidArgument("serial, atomic and owners exclude each other"));
  if (s.cells > 1 && s.owners == 0) r.Check(InvalidArgument("cells needs owners"));
  const bool empty = scatter.indexed.dense.info.elements() == 0;
  // The updates of scatter_elements may reach only a corner of dst.
  if (empty || s.atomic + s.owners == 0 ||
      ScatterLayout(scatter).cells.info.elements() < scatter.dst.info.elements()) {
    AddCopy(r, {scatter.src, scatter.dst}, CopySchedule::For(r.device()));
    scatter.initial = scatter.indexed.table;
  }
  if (empty) return;
  const ScatterLayout layout(scatter);
  if (s.owners > 0) return AddOwnedScatter(r, layout, s);
  if (s.atomic != 0) return AddAtomicScatter(r, layout, s.width);
  const bool collides = !scatter.unique && layout.updates() > 1;
  if (collides && s.serial == 0) return AddSortedScatter(r, layout, s.width);
  AddDirectScatter(r, layout, s, collides);
}

}  // namespace tessera

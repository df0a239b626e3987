#include "cl/ops/indexing/scatter.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

#include "cl/kernels/generators/copy.h"
#include "cl/ops/indexing/scatter_kernels.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

// Between updates that are taken in turn, an element's running value waits in scratch memory that
// is laid out as dst is, wherever dst's own type would lose too much of it.
class StoredValues {
 public:
  StoredValues(RecipeWriter& r, const TensorInfo& table, Update update, int64_t colliding)
      : update_(update) {
    if (!IsFloat(table.dtype) || update == Update::kReplace || update >= Update::kMin) return;
    const Dims span = {std::max<int64_t>(table.span() - table.offset, 0)};
    if (table.dtype != kF32 && colliding > 1) high_ = r.Scratch("high", kF32, span).source;
    if (RunningValue::IsCompensated(table.dtype, update, colliding))
      low_ = r.Scratch("low", kF32, span).source;
  }

  bool needs_start() const { return !high_.empty() || !low_.empty(); }

  // Work-items that collide here store the same values.
  void Start(GridKernel& w, const VectorAccess& table, const Coordinates& at) const {
    if (!high_.empty()) Beside(w, table, high_).Set(at, table.Get(at));
    if (!low_.empty()) Beside(w, table, low_).Set(at, 0.0);
  }

  void Apply(GridKernel& w, const VectorAccess& table, const Coordinates& at,
             const Tile& given) const {
    if (update_ == Update::kReplace) return table.Set(at, given);
    const VectorAccess high = high_.empty() ? table : Beside(w, table, high_);
    RunningValue running = {update_, w.Var("value", high.Get(at))};
    if (!low_.empty()) running.low = w.Var("low", Beside(w, table, low_).Get(at));
    running.Apply(w, given);
    if (running.low) Beside(w, table, low_).Set(at, *running.low);
    if (!high_.empty()) high.Set(at, running.value);
    table.Set(at, running.value);
  }

 private:
  static VectorAccess Beside(GridKernel& w, const VectorAccess& table, const std::string& name) {
    TensorView view = {name, {kF32, table.info().shape}};
    view.info.strides = table.info().strides;
    return w.Output(name, view, Access::kReadWrite);
  }

  Update update_;
  std::string high_;  // The value as f32. Empty if dst holds it.
  std::string low_;   // What f32 has rounded away from a sum. Empty if that is little.
};

// With one update for each line, or unique ones, all run at once.
void AddDirectScatter(RecipeWriter& r, const Scatter& scatter, int64_t colliding, int width) {
  const StoredValues values(r, scatter.indexed.table.info, scatter.update, colliding);
  if (values.needs_start()) {
    AddIndexed(
        r, "start_scatter", scatter.indexed, /*writes_table=*/true, /*in_turn=*/false,
        OutOfRange::kSkip, width,
        [&](GridKernel& w, const VectorAccess&, const writer::Address&, const VectorAccess& table,
            const Coordinates& at) { values.Start(w, table, at); });
  }
  AddIndexed(r, "scatter", scatter.indexed, /*writes_table=*/true, /*in_turn=*/colliding > 1,
             scatter.out_of_range, width,
             [&](GridKernel& w, const VectorAccess& dense, const writer::Address& from,
                 const VectorAccess& table,
                 const Coordinates& at) { values.Apply(w, table, at, dense.Load(from)); });
}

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
    const double sort = (layout_.updates() > 4096 ? 24 : 5) + elements_ / slice_ * 3e-5;
    return Direct() + sort + (layout_.update == Update::kReplace ? 0 : segment_ * 0.12);
  }

  double Atomic(int accumulator_bytes) const {
    const bool replaces = layout_.update == Update::kReplace;
    const double shared = replaces ? slice_ : 1;
    const double each = slice_ >= 8 && !replaces ? 5e-6 : 1e-5;
    return 3 * kLaunch + elements_ / shared * each + segment_ * 2e-3 +
           Moving(cells_ * (2 * bytes_ + 2 * accumulator_bytes / shared));
  }

  double Owned(const ScatterSchedule& s, const OwnedTiling& t) const {
    const auto groups = static_cast<double>(t.across * t.down);
    const double waves = std::max(1.0, groups * s.owners / (1024.0 * device_.compute_units));
    const double found = elements_ / slice_ / static_cast<double>(t.down);
    const double group = 0.7 + 0.2 * s.cells + static_cast<double>(t.scanned) / s.owners * 0.12 +
                         segment_ * 0.1 + (found > s.owners ? 4 * found / s.owners : 0);
    return kLaunch + std::max(waves * group, Moving(2 * cells_ * bytes_) + Applying());
  }

 private:
  static constexpr double kLaunch = 2.4;
  static double Moving(double bytes) { return bytes / 2.8e6; }
  double Applying() const { return 3 * Moving(elements_ * bytes_); }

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
  if (ProfileOf(device).serial_work_items) return {.width = widest, .serial = scatter.unique ? 0 : 1};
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
  const int64_t colliding = scatter.unique ? 1 : layout.updates();
  if (colliding > 1 && s.serial == 0) return AddSortedScatter(r, layout, s.width);
  AddDirectScatter(r, scatter, colliding, s.width);
}

}  // namespace tessera

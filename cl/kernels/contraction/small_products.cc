// Schedules for a large GPU, for products that are too small or too thin for the cost model's
// tiles. Such a product waits on latency, or would leave nearly all of a tile empty. The limits are
// where the times cross on an H100.

#include <algorithm>

#include "cl/kernels/contraction/heuristics.h"
#include "core/math.h"

namespace tessera::contraction {
namespace {

constexpr int kThin = 4;

// A team of work-items shares the depth of each tile. It grows until the device is full.
Schedule SharedDepth(const Contraction& c, const DeviceInfo& device, int subgroup) {
  const bool along_depth = c.b.faster_index() == kColumn || c.n() == 1;
  const int run = along_depth ? 16 / SizeOf(c.b.dtype()) : 4;
  Schedule s{.family = Family::kSkinny,
             .m0 = Fit(4, c.m()),
             .n0 = Fit(run > 4 ? 2 : 4, c.n()),
             .k0 = run,
             .dot = along_depth && UsesDot(c, device) ? 1 : 0};
  const int64_t tiles = c.batch() * CeilDiv(c.m(), s.m0) * CeilDiv(c.n(), s.n0);
  const int64_t full = int64_t{8} * subgroup * device.compute_units;
  s.lanes = Fit(subgroup, CeilDiv(c.k(), s.k0));
  // Teams side by side then read whole lines of b.
  if (!along_depth && tiles * 8 >= full && c.n() >= 32) s.lanes = std::min(s.lanes, 8);
  while (s.lanes < 8 * subgroup && 2 * s.lanes * tiles <= full &&
         int64_t{2} * s.lanes * s.k0 <= c.k())
    s.lanes *= 2;
  s.split = SplitToFill(c, tiles * s.lanes, 4 * full, int64_t{16} * s.k0 * s.lanes);
  return s;
}

}  // namespace

Preferences SmallProductPreferences(const Contraction& c, const DeviceInfo& device) {
  if (c.a.expands() || c.b.expands() || c.epilogue.output.tensor.info.elements() == 0) return {};
  const int subgroup = ProfileOf(device).subgroup_width;
  const bool thin = std::min(c.m(), c.n()) <= kThin;
  const int64_t outputs = c.batch() * c.m() * c.n();
  const int64_t full = int64_t{8} * subgroup * device.compute_units;
  if (thin && c.k() <= 32 && (outputs >= full || c.k() <= 8)) {
    const Schedule s{.m0 = c.m() <= kThin && outputs >= 32 * full ? Fit(4, c.m()) : 1,
                     .n0 = c.n() % 4 == 0 || c.k() <= 8 ? Fit(4, c.n()) : 1,
                     .k0 = 4};
    return {{s, "The matrices are too thin and too shallow to share anything."}};
  }

  // A team's final reduction costs as much as this depth.
  const double work = static_cast<double>(outputs) *
                      static_cast<double>(std::max<int64_t>(c.k(), 512)) / device.compute_units;
  const bool tensor_cores = SizeOf(c.a.dtype()) <= 2 || c.precision == Precision::kTf32;
  const bool along_depth = c.b.faster_index() == kColumn;
  const double most_work = (!tensor_cores                 ? 5e5
                            : c.m() <= 8 && c.k() >= 1024 ? 1.5e5
                                                          : 7e4) /
                           (along_depth ? 1 : 4);
  const bool little =
      (c.k() >= 128 || thin) && work <= most_work && (c.m() > kThin || c.n() * c.k() <= (1 << 19));
  const bool narrow = thin && c.n() <= 64 && (c.m() < 32 || !tensor_cores || c.k() > 256);
  if ((little || narrow) && (thin || c.a.faster_index() == kColumn))
    return {{SharedDepth(c, device, subgroup),
             "There are too few outputs to fill the device with tiles."}};

  const Schedule small{
      .family = Family::kMma, .m = 32, .n = 32, .k = 64, .warps_m = 2, .warps_n = 2, .stages = 5};
  const int64_t tiles = c.batch() * CeilDiv(c.m(), small.m) * CeilDiv(c.n(), small.n);
  if (SizeOf(c.a.dtype()) == 2 && !thin && c.k() <= 256 && tiles <= device.compute_units)
    return {{small, "So short a product is over before TMA would have started."}};
  return {};
}

}  // namespace tessera::contraction

#include "cl/kernels/contraction/heuristics.h"

#include <algorithm>
#include <bit>

#include "cl/targets/lowerings.h"
#include "core/math.h"

namespace tessera::contraction {
namespace {

using enum Family;

// `most`, or fewer where the whole extent is less.
int Fit(int most, int64_t extent) {
  return static_cast<int>(
      std::min<uint64_t>(most, std::bit_ceil<uint64_t>(std::max<int64_t>(extent, 1))));
}

bool UsesDot(const Contraction& c, const DeviceInfo& device) {
  return IsInteger(c.a.dtype()) && HasDotProduct(device, c.a.dtype(), c.b.dtype());
}

// What tells one mobile GPU family from another. These follow from the vendors' published
// descriptions of their cores, and were not measured.
struct MobileCore {
  int m0;
  int n0;
  int blocks_per_row;   // Interleaved, so that the work-items of a warp share cache lines.
  bool packs_lhs;       // Its caches are too small to serve strided rows.
  bool prefers_images;  // Its texture path has a cache and bandwidth of its own.
  int warp;
};

Preferences MobilePreferences(const Contraction& c, const DeviceInfo& device,
                              const MobileCore& core) {
  const bool dot = UsesDot(c, device);
  const int k0 = dot ? 16 : 4;
  Schedule s{.m0 = Fit(core.m0, c.m()), .n0 = Fit(core.n0, c.n()), .k0 = k0, .dot = dot ? 1 : 0};
  const int64_t tiles = c.batch() * CeilDiv(c.m(), s.m0) * CeilDiv(c.n(), s.n0);
  s.split = SplitToFill(c, tiles, int64_t{256} * device.compute_units, 1024);
  Preferences list;
  if (IsSkinny(c)) {
    list.push_back(
        {SkinnySchedule(c, device, core.warp), "With so few rows, a warp shares each row of b."});
  }
  if (WorthPacking(c.b, c.m())) {
    Schedule packed = s;
    packed.h0 = Fit(core.blocks_per_row, CeilDiv(c.n(), s.n0));
    packed.rhs_interleave = 1;
    packed.rhs_transpose = s.dot;
    const bool both = core.packs_lhs && c.m() >= 64 && WorthPacking(c.a, c.n() / 8);
    packed.family = both ? kReshaped : kReshapedRhs;
    if (both) {
      packed.v0 = 2;
      packed.lhs_interleave = 1;
      packed.lhs_transpose = 1 - s.dot;
    }
    if (core.prefers_images) {
      list.push_back(
          {packed, "b is reused enough to pack, and this GPU reads images faster than buffers."});
      list.back().schedule.rhs_image = 1;
    }
    list.push_back({packed, both ? "Both operands are reused enough to pack."
                                 : "b is reused enough to pack."});
  }
  list.push_back({s, "Packing b would cost more than it saves."});
  return list;
}

// The sums take most of the vector registers: 12 of AVX2's 16, or 16 of the 32 that others have.
// A group's work-items run in turn, so a column of them reuses one panel of b from the cache.
Preferences CpuPreferences(const Contraction& c, const DeviceInfo& device) {
  const int rows = device.preferred_float_width >= 16 ? 8 : 6;
  const int m0 = c.m() >= rows ? rows : std::min(rows, Fit(rows, c.m()));
  Preferences list;
  if (WorthPacking(c.b, c.m())) {
    list.push_back(
        {{.family = kReshapedRhs, .m0 = m0, .n0 = 16, .k0 = 4, .local_m = 32, .local_n = 1},
         "b is reused enough to pack into panels that are read in order."});
  }
  const bool along_depth = c.b.faster_index() == kColumn;
  list.push_back({{.m0 = std::min(m0, 4),
                   .n0 = along_depth ? 4 : 16,
                   .k0 = along_depth ? 16 : 4,
                   .local_m = 1,
                   .local_n = 1},
                  "Packing b would cost more than it saves."});
  return list;
}

// GPUs with fast local memory, whose matrix units OpenCL C cannot reach.
Preferences DesktopPreferences(const Contraction& c, const DeviceInfo& device, int warp,
                               int largest_tile) {
  Preferences list;
  if (IsSkinny(c)) {
    list.push_back(
        {SkinnySchedule(c, device, warp), "With so few rows, a warp shares each row of b."});
  }
  if (UsesDot(c, device)) {
    list.push_back({{.m0 = 4, .n0 = 4, .k0 = 16, .dot = 1}, "The device has 8-bit dot products."});
  }
  for (int tile = largest_tile; tile >= 32; tile /= 2) {
    const int64_t tiles = c.batch() * CeilDiv(c.m(), tile) * CeilDiv(c.n(), tile);
    if (tile > 32 && (tiles < device.compute_units || std::min(c.m(), c.n()) <= tile / 2)) continue;
    const int own = tile > 64 ? 8 : 4;
    list.push_back({{.family = kLocal,
                     .m0 = own,
                     .n0 = own,
                     .m = tile,
                     .n = tile,
                     .k = 8,
                     .split = SplitToFill(c, tiles, int64_t{2} * device.compute_units, 256)},
                    "These are the largest local-memory tiles that keep every compute unit busy."});
  }
  return list;
}

}  // namespace

Preferences PreferencesOfTarget(const Contraction& c, const DeviceInfo& device) {
  switch (device.target) {
    case Target::kCpu:
      return CpuPreferences(c, device);
    case Target::kMaliMidgard:
      return MobilePreferences(c, device, {4, 4, 1, true, false, 1});
    case Target::kMaliBifrost:
      return MobilePreferences(c, device, {4, 4, 8, true, false, 8});
    case Target::kMaliValhall:
      return MobilePreferences(c, device, {4, 4, 16, false, true, 16});
    case Target::kAdreno:
      return MobilePreferences(c, device, {8, 4, 16, false, true, 64});
    case Target::kAmd:
      return DesktopPreferences(c, device, 64, 128);
    case Target::kIntel:
      return DesktopPreferences(c, device, 16, 64);
    case Target::kNvidia:
      return NvidiaPreferences(c, device);
    case Target::kGeneric:
      break;
  }
  return {{{.m0 = Fit(4, c.m()), .n0 = Fit(4, c.n()), .k0 = 4},
           "Nothing is known of the device, and small register tiles run well enough on any."}};
}

bool WorthPacking(const MatrixView& operand, int64_t uses) {
  return !operand.expands() && (operand.tensor.info.constant || uses >= 16);
}

int SplitToFill(const Contraction& c, int64_t tiles, int64_t wanted, int64_t least_depth) {
  const int64_t slices = std::min(wanted / std::max<int64_t>(tiles, 1), c.k() / least_depth);
  return static_cast<int>(std::clamp<int64_t>(slices, 1, 256));
}

bool IsSkinny(const Contraction& c) { return c.m() <= 4 && c.k() >= 256; }

Schedule SkinnySchedule(const Contraction& c, const DeviceInfo& device, int lanes) {
  const int run = 16 / SizeOf(c.b.dtype());
  const bool along_depth = c.b.faster_index() == kColumn;
  const bool dot = along_depth && UsesDot(c, device);
  // Where b's rows are the neighbours in memory, neighbouring work-items take those instead.
  Schedule s{.family = kSkinny,
             .m0 = Fit(4, c.m()),
             .n0 = along_depth ? 2 : run,
             .k0 = along_depth ? run : 4,
             .dot = dot ? 1 : 0,
             .lanes = along_depth ? lanes : 1};
  const int64_t threads = c.batch() * CeilDiv(c.n(), s.n0) * s.lanes;
  s.split = SplitToFill(c, threads, int64_t{32} * lanes * device.compute_units,
                        int64_t{16} * s.k0 * s.lanes);
  return s;
}

}  // namespace tessera::contraction

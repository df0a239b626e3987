// NVIDIA's heuristic. Few tiles fit the GPU at once, so a size that leaves a last wave nearly empty
// can cost a third of the time. A small cost model therefore ranks the tile sizes and splits.

#include <algorithm>
#include <array>
#include <utility>

#include "cl/ops/contraction/heuristics.h"
#include "cl/targets/hopper.h"
#include "core/math.h"

namespace tessera::contraction {
namespace {

using enum Family;

// Costs are in clock cycles of one multiprocessor.
constexpr double kLaunchCycles = 4000;
constexpr double kCacheBytesPerCycle = 40;

bool NeedsAlignedCopy(const MatrixView& operand, int64_t uses) {
  const int run = 16 / SizeOf(operand.dtype());
  return operand.RunAlong(kColumn, run).alignment < run && !operand.AsAlignedMatrices() &&
         WorthPacking(operand, uses / 16);
}

Schedule WithAlignedOperands(Schedule s, const Contraction& c) {
  s.pack_a = NeedsAlignedCopy(c.a, c.n()) ? 1 : 0;
  s.pack_b = NeedsAlignedCopy(c.b, c.m()) ? 1 : 0;
  return s;
}

int64_t CountTiles(const Schedule& s, const Contraction& c) {
  return c.batch() * CeilDiv(c.m(), s.m) * CeilDiv(c.n(), s.n);
}

// `products` is the multiply-adds that a multiprocessor does in a cycle under this schedule.
double Cycles(const Schedule& s, const Contraction& c, const DeviceInfo& device, double products) {
  const auto waves = static_cast<double>(CeilDiv(CountTiles(s, c) * s.split, device.compute_units));
  const auto depth = static_cast<double>(RoundUp(CeilDiv(c.k(), s.split), s.k));
  const double rows_read =
      static_cast<double>(std::min<int64_t>(s.m, c.m()) + std::min<int64_t>(s.n, c.n()));
  const double step =
      std::max(s.m * s.n / products, rows_read * SizeOf(c.a.dtype()) / kCacheBytesPerCycle);
  const double store = 500 + s.m * s.n * SizeOf(MainOutputType(s, c)) / kCacheBytesPerCycle;
  const double partial_bytes = 4.0 * static_cast<double>(c.batch() * c.m() * c.n()) * s.split;
  const double add_slices =
      kLaunchCycles + partial_bytes / device.compute_units / (kCacheBytesPerCycle / 2);
  return waves * (depth * step + store) + (s.split > 1 ? add_slices : 0);
}

struct Rated {
  Schedule schedule;
  double products;
};

// Each schedule whole, and split to fill one and two waves.
std::vector<Schedule> Ranked(const std::vector<Rated>& options, const Contraction& c,
                             const DeviceInfo& device) {
  std::vector<std::pair<double, Schedule>> costs;
  for (auto [s, products] : options) {
    int previous = 0;
    for (const int waves : {0, 1, 2}) {
      s.split =
          SplitToFill(c, CountTiles(s, c), int64_t{waves} * device.compute_units, int64_t{4} * s.k);
      if (std::exchange(previous, s.split) != s.split)
        costs.emplace_back(Cycles(s, c, device, products), s);
    }
  }
  std::ranges::stable_sort(costs, {}, &std::pair<double, Schedule>::first);
  std::vector<Schedule> ranked;
  ranked.reserve(costs.size());
  for (const auto& [cycles, s] : costs) ranked.push_back(s);
  return ranked;
}

std::vector<Schedule> RankedLocalSchedules(const Contraction& c, const DeviceInfo& device) {
  return Ranked(
      {{{.family = kLocal, .m0 = 8, .n0 = 8, .m = 128, .n = 128, .k = 8, .resident = 2}, 105},
       {{.family = kLocal, .m0 = 8, .n0 = 8, .m = 128, .n = 64, .k = 8, .resident = 3}, 95},
       {{.family = kLocal, .m0 = 4, .n0 = 4, .m = 64, .n = 64, .k = 16, .resident = 3}, 70},
       {{.family = kLocal, .m0 = 4, .n0 = 8, .m = 32, .n = 128, .k = 16, .resident = 3}, 70},
       {{.family = kLocal, .m0 = 4, .n0 = 4, .m = 32, .n = 32, .k = 16, .resident = 4}, 40}},
      c, device);
}

std::vector<Schedule> RankedMmaSchedules(const Contraction& c, const DeviceInfo& device) {
  const int size = SizeOf(c.a.dtype());
  const auto tile = [&](int m, int n, int warps_m, int warps_n, int resident) {
    return WithAlignedOperands({.family = kMma,
                                .m = m,
                                .n = n,
                                .k = 64 / size,
                                .warps_m = warps_m,
                                .warps_n = warps_n,
                                .stages = 3,
                                .resident = resident},
                               c);
  };
  return Ranked({{tile(128, 128, 2, 2, 2), 2048.0 / size},
                 {tile(128, 64, 2, 2, 3), 1700.0 / size},
                 {tile(64, 64, 2, 2, 4), 1300.0 / size},
                 {tile(32, 64, 1, 4, 4), 800.0 / size}},
                c, device);
}

std::vector<Schedule> RankedWgmmaSchedules(const Contraction& c, const DeviceInfo& device) {
  const int size = SizeOf(c.a.dtype());
  std::vector<Rated> options;
  for (const int m : {128, 64}) {
    for (const int n : {256, 192, 128, 96, 64, 32}) {
      // Each group of four warps reads all of b's block from local memory, and its own rows of a.
      const double share_of_peak = std::min(1.0, 2.0 * n / (n + 64));
      const Schedule s{
          .family = kWgmma, .m = m, .n = n, .k = 128 / size, .warps_m = m / 16, .staged_store = 2};
      options.push_back({WithAlignedOperands(s, c), 8192.0 / size * share_of_peak});
    }
  }
  std::vector<Schedule> ranked = Ranked(options, c, device);
  for (Schedule& s : ranked) {
    const int64_t spare = HopperLowering::kLocalMemoryBytes - LocalMemoryBytes(s, c);
    s.stages = std::min(8, s.stages + static_cast<int>(spare / (int64_t{128} * (s.m + s.n))));
  }
  return ranked;
}

}  // namespace

Preferences NvidiaPreferences(const Contraction& c, const DeviceInfo& device) {
  Preferences list;
  if (IsSkinny(c)) {
    list.push_back({SkinnySchedule(c, device, writer::kWarp),
                    "With so few rows, a warp shares each row of b."});
  }
  const auto add = [&](const std::vector<Schedule>& ranked, const std::string& means) {
    for (const Schedule& s : ranked) {
      list.push_back(
          {s, "Of the tiles for " + means + ", the cost model finds these the quickest."});
    }
  };
  add(RankedWgmmaSchedules(c, device), "wgmma");
  add(RankedMmaSchedules(c, device), "mma.sync");
  add(RankedLocalSchedules(c, device), "local memory");
  return list;
}

}  // namespace tessera::contraction

// NVIDIA's heuristic. Few tiles fit the GPU at once, so a size that leaves a last wave nearly empty
// can cost a third of the time. A small cost model therefore ranks the tile sizes and splits.

#include <algorithm>
#include <utility>

#include "cl/kernels/contraction/heuristics.h"
#include "cl/targets/nvidia/hopper.h"
#include "core/math.h"

namespace tessera::contraction {
namespace {

using enum Family;

// Costs are in clock cycles of one multiprocessor, fitted to timings on an H200.
constexpr double kLoadBytesPerCycle = 64;
constexpr double kGatherCost = 1.5;  // Of an implicit im2col operand, against a plain one.
constexpr double kStoreBytesPerCycle = 22;
constexpr double kTileLatency = 200;
constexpr double kAddSlicesLatency = 5000;
constexpr double kHostLaunch = 18000;
constexpr double kPartialSumBytesPerCycle = 11;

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

struct Rated {
  Schedule schedule;
  double products;  // The multiply-adds that a busy multiprocessor does in a cycle.
};

// The groups on one multiprocessor share its throughput, but those that are resident together hide
// each other's latency. Only wgmma's producers run far enough ahead to hide most of their own.
double Cycles(const Rated& option, const Contraction& c, const DeviceInfo& device) {
  const Schedule& s = option.schedule;
  const int64_t groups = CeilDiv(CountTiles(s, c) * s.split, device.compute_units);
  const auto rounds = static_cast<double>(CeilDiv(groups, s.resident));
  const auto steps = static_cast<double>(CeilDiv(CeilDiv(c.k(), s.split), s.k));
  const double load = (s.m * (c.a.expands() ? kGatherCost : 1) + s.n) * SizeOf(c.a.dtype());
  const double work =
      steps * s.k * std::max(s.m * s.n / option.products, load / kLoadBytesPerCycle) +
      s.m * s.n * SizeOf(MainOutputType(s, c)) / kStoreBytesPerCycle;
  const double latency = kTileLatency + steps * (s.family == kWgmma ? 15 : 320);
  const double partial_bytes = 4.0 * static_cast<double>(c.batch() * c.m() * c.n()) * s.split;
  const double add_slices = kAddSlicesLatency + (device.weigh_launches ? kHostLaunch : 0) +
                            partial_bytes / device.compute_units / kPartialSumBytesPerCycle;
  return static_cast<double>(groups) * work + rounds * latency + (s.split > 1 ? add_slices : 0);
}

// Each schedule whole, and split to give every multiprocessor one group, or one or two rounds.
std::vector<Schedule> Ranked(const std::vector<Rated>& options, const Contraction& c,
                             const DeviceInfo& device) {
  std::vector<std::pair<double, Schedule>> costs;
  for (Rated option : options) {
    Schedule& s = option.schedule;
    int previous = 0;
    for (const int groups : {0, 1, s.resident, 2 * s.resident}) {
      s.split = SplitToFill(c, CountTiles(s, c), int64_t{groups} * device.compute_units,
                            int64_t{4} * s.k);
      s.split = std::min(SlicesOf(s, c), kMostSplit);
      if (std::exchange(previous, s.split) != s.split)
        costs.emplace_back(Cycles(option, c, device), s);
    }
  }
  std::ranges::stable_sort(costs, {}, &std::pair<double, Schedule>::first);
  std::vector<Schedule> ranked;
  ranked.reserve(costs.size());
  for (const auto& [cycles, s] : costs) ranked.push_back(s);
  return ranked;
}

std::vector<Schedule> RankedLocalSchedules(const Contraction& c, const DeviceInfo& device) {
  const auto tile = [](int m, int n, int k, int own, int resident) {
    return Schedule{
        .family = kLocal, .m0 = own, .n0 = own, .m = m, .n = n, .k = k, .resident = resident};
  };
  return Ranked({{tile(128, 128, 8, 8, 2), 115},
                 {tile(128, 64, 8, 8, 3), 113},
                 {tile(128, 64, 16, 8, 3), 98},
                 {tile(64, 128, 16, 8, 3), 98},
                 {tile(64, 64, 8, 8, 6), 102},
                 {tile(32, 128, 8, 8, 6), 98},
                 {tile(32, 32, 16, 4, 4), 60},
                 {tile(16, 128, 16, 4, 4), 53}},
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
  for (const int m : {128, 192, 64}) {
    for (const int n : {256, 192, 128, 96, 64, 32}) {
      // Each group of four warps reads all of b's block from local memory, and its own rows of a.
      const double share_of_peak = n / (n + 32.0);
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

#include "cl/ops/recurrent/schedule.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "cl/ops/recurrent/held_weights.h"
#include "cl/targets/lowerings.h"
#include "cl/targets/profile.h"
#include "core/math.h"
#include "core/ops/recurrent.h"
#include "core/status.h"

namespace tessera::recurrent {
namespace {

// Of registers, for weights and sums.
constexpr int kWorkItemBytes = 800;

bool CanFuse(const Problem& problem) {
  return IsFloat(problem.tensor("src").dtype) && problem.Find("norm_scale") == nullptr;
}

bool HasOneStage(const Problem& problem) {
  const Gru* gru = problem.op().As<Gru>();
  return problem.Find("projection") == nullptr && (gru == nullptr || gru->linear_before_reset);
}

bool SuitsMma(const Problem& problem) {
  return problem.tensor("recurrence").dtype == DataType::kF16 &&
         problem.tensor("last_hidden").dtype == DataType::kF16;
}

int PowerWithin(int64_t value, int64_t least, int64_t most) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::min(std::max(value, least), most)));
}

int64_t UnitsOf(const Problem& problem) {
  const TensorInfo* cell = problem.Find("last_cell");
  return (cell != nullptr ? *cell : problem.tensor("recurrence")).dim(1);
}

int64_t BatchOf(const Problem& problem) {
  return std::max<int64_t>(problem.tensor("src").dim(1), 1);
}

// The 16-byte pieces of a row of the recurrence.
int64_t RunsOf(const TensorInfo& matrix) {
  return CeilDiv(matrix.dim(1) * SizeOf(matrix.dtype), 16);
}

int MostFusedRows(const DeviceInfo& device) {
  return ProfileOf(device).serial_work_items && device.preferred_float_width < 16 ? 2 : 4;
}

bool ResidentFits(const LayerSchedule& s, const Problem& problem, const DeviceInfo& device) {
  const int gates = problem.Find("projection") != nullptr ? 5 : 4;
  return s.LocalBytes(gates, std::max(UnitsOf(problem), problem.tensor("recurrence").dim(1))) <=
         device.local_memory_bytes;
}

// The clock cycles of a persistent kernel's step, on an H100.
double StepCycles(const LayerSchedule& s, const HeldTiling& t, int64_t batch, int compute_units) {
  const double weights = static_cast<double>(t.held_bytes()) / SizeOf(t.type) / s.threads;
  // Fewer work-items than this leave the units that multiply idle.
  const double turns = std::max(s.threads, s.mma != 0 ? 384 : 256) / 128.0;
  const double multiply =
      weights * turns * (s.mma != 0 ? 0.4 * static_cast<double>(CeilDiv(s.rows, 8)) : 1.3 * s.rows);
  const auto chain = static_cast<double>(s.mma * t.slice);  // Each MMA waits for the one before.
  const double gather = s.lanes * (16 + s.rows * s.units * t.gates / 16.0);
  const double exchange = t.blocks > 1
                              ? static_cast<double>(800 + 12 * t.blocks +
                                                    CeilDiv(s.rows * t.span() * SizeOf(t.type), 8))
                              : 0;
  const int64_t waves = CeilDiv(CeilDiv(batch, s.rows), compute_units / t.blocks);
  return static_cast<double>(waves) *
         (600 + s.threads / 8.0 + multiply + chain + gather + exchange);
}

std::optional<LayerSchedule> ChoosePersistent(const Problem& problem, const DeviceInfo& device) {
  const int room = ProfileOf(device).persistent_register_bytes;
  const TensorInfo& matrix = problem.tensor("recurrence");
  // A few steps do not repay loading the registers.
  if (room == 0 || !HasMma(device) || !HasOneStage(problem) || problem.tensor("src").dim(0) < 4 ||
      matrix.elements() == 0 ||
      !ResidentFits(LayerSchedule::Resident(problem, device), problem, device)) {
    return std::nullopt;
  }
  const std::unique_ptr<writer::Lowering> lowering = LoweringFor(device);
  const int64_t batch = BatchOf(problem);
  LayerSchedule s = {.persistent = 1, .mma = SuitsMma(problem) ? 1 : 0};
  // To begin with, the cycles of a step that has launches of its own.
  double least = 8000 + static_cast<double>(SaturatingMultiply(batch, matrix.elements())) /
                            (device.compute_units * (s.mma != 0 ? 512 : 48));
  std::optional<LayerSchedule> best;
  for (s.threads = 128; s.threads <= std::min(512, device.max_work_group_size); s.threads *= 2) {
    for (s.units = 4; s.units <= std::min(256, s.threads); s.units *= 2) {
      for (s.lanes = 1; s.lanes <= s.threads / 4; s.lanes *= 2) {
        for (s.rows = 1; s.rows <= 32 && s.rows < 2 * batch; s.rows *= 2) {
          if (HeldTiling::Objection(s, lowering->atom()) != nullptr) continue;
          const HeldTiling t(s, matrix, *lowering);
          if (t.blocks > device.compute_units || t.local_bytes > device.local_memory_bytes ||
              t.held_bytes() + t.sum_bytes > std::min(room, kWorkItemBytes * s.threads)) {
            continue;
          }
          const double cycles = StepCycles(s, t, batch, device.compute_units);
          if (cycles < least) best = s;
          least = std::min(least, cycles);
        }
      }
    }
  }
  return best;
}

}  // namespace

// A power of two, so that layers of similar sizes share a program.
int LayerSchedule::Block(int64_t all) const {
  if (units > 0) return units;
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(all, 64, 1 << 24)));
}

int64_t LayerSchedule::LocalBytes(int gates, int64_t all) const {
  return int64_t{4} * rows * gates * (Block(all) + (lanes > 1 ? threads : 0));
}

LayerSchedule LayerSchedule::Resident(const Problem& problem, const DeviceInfo& device) {
  const TargetProfile& profile = ProfileOf(device);
  LayerSchedule s = {.width = profile.serial_work_items ? 16 : 1, .fused = 1};
  if (!profile.serial_work_items) {
    const int most = std::min({512, profile.rows.most_lanes_long_row, device.max_work_group_size});
    s.lanes = PowerWithin(RunsOf(problem.tensor("recurrence")), 1, std::min(8, most));
    s.threads = PowerWithin(2 * UnitsOf(problem) * s.lanes - 1, 32, most);
  }
  s.rows = PowerWithin(BatchOf(problem) / device.compute_units, 1, MostFusedRows(device));
  while (s.rows > 1 && !ResidentFits(s, problem, device)) s.rows /= 2;
  return s;
}

LayerSchedule LayerSchedule::For(const Problem& problem, const DeviceInfo& device) {
  const bool serial = ProfileOf(device).serial_work_items;
  const TensorInfo& matrix = problem.tensor("recurrence");
  const int64_t batch = BatchOf(problem);
  LayerSchedule s = {.width = serial ? 16 : 1};
  if (!CanFuse(problem)) return s;
  if (const std::optional<LayerSchedule> held = ChoosePersistent(problem, device)) return *held;
  // A step of more products than this repays the launches of a contraction.
  const int64_t heavy = int64_t{device.compute_units} << (serial ? 24 : 19);
  if (batch > 4 && SaturatingMultiply(batch, matrix.elements()) > heavy) return s;

  // One compute unit reads about so many bytes in the time that a launch takes.
  const int64_t resident_bytes = serial ? 1 << 20 : 400 << 10;
  if (matrix.elements() * SizeOf(matrix.dtype) <= resident_bytes) {
    const LayerSchedule resident = Resident(problem, device);
    if (ResidentFits(resident, problem, device)) return resident;
  }
  s.fused = 1;
  s.rows = PowerWithin(2 * batch - 1, 1, MostFusedRows(device));
  const int64_t teams = CeilDiv(batch, s.rows) * UnitsOf(problem);
  if (serial) {
    s.units = PowerWithin(teams / (int64_t{2} * device.compute_units), 16, 256);
    return s;
  }
  s.threads = PowerWithin(device.max_work_group_size, 1, 128);
  s.lanes = PowerWithin(int64_t{384} * device.compute_units / std::max<int64_t>(teams, 1), 8,
                        std::min<int64_t>({32, RunsOf(matrix), s.threads}));
  s.units = s.threads / s.lanes;
  return s;
}

absl::Status LayerSchedule::Check(const Problem& problem) const {
  if (fused + persistent > 1) return InvalidArgument("fused and persistent exclude each other");
  if (fused + persistent > 0 && !CanFuse(problem))
    return InvalidArgument(fused != 0 ? "fused" : "persistent",
                           "=1 needs floats, and no norm_scale");
  if (fused + persistent == 0 && (threads > 1 || lanes > 1 || rows > 1 || units > 0))
    return InvalidArgument("threads, lanes, rows and units need fused=1 or persistent=1");
  if (lanes > threads) return InvalidArgument("lanes must not exceed threads");
  if (fused != 0 && rows > 8) return InvalidArgument("fused=1 takes at most 8 rows");
  if (persistent == 0 && (mma != 0 || patience != LayerSchedule().patience))
    return InvalidArgument("mma and patience need persistent=1");
  if (persistent != 0 && width > 1) return InvalidArgument("persistent=1 takes no width");
  if (persistent != 0 && !HasOneStage(problem))
    return InvalidArgument("persistent=1 needs no projection, and a GRU with linear_before_reset");
  if (mma != 0 && !SuitsMma(problem)) return InvalidArgument("mma=1 needs f16");
  return absl::OkStatus();
}

}  // namespace tessera::recurrent

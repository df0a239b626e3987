// The product of a persistent kernel. A work-group keeps all gates' rows of the recurrence for its
// block of units in registers, and multiplies them with a few sequences' states in local memory.
//
// The depth is cut into `lanes` slices, each with partial sums of its own. Without tensor cores a
// work-item has one slice of one unit's rows. With them a subgroup has one slice of a few
// fragments.

#ifndef TESSERA_CL_OPS_RECURRENT_HELD_WEIGHTS_H_
#define TESSERA_CL_OPS_RECURRENT_HELD_WEIGHTS_H_

#include <cstdint>
#include <vector>

#include "cl/ops/recurrent/schedule.h"
#include "cl/writer/launch_writer.h"
#include "cl/writer/lowering.h"

namespace tessera::recurrent {

// The sizes that follow from a schedule and a recurrence that is not empty.
struct HeldTiling {
  // Why the schedule has no tiling, or null.
  static const char* Objection(const LayerSchedule& s, const writer::MmaAtom& atom);
  HeldTiling(const LayerSchedule& schedule, const TensorInfo& matrix,
             const writer::Lowering& lowering);

  int64_t span() const { return blocks * s.units; }  // The units of all blocks.
  int64_t held_bytes() const { return slice * s.lanes * held_rows * SizeOf(type); }

  LayerSchedule s;
  DataType type;  // Of the weights in registers, and of the states in local memory.
  int gates;
  int64_t blocks;
  int fragments = 0;  // The rows of fragments that a subgroup has.
  int held_rows;      // Of a work-group, with padding. A unit's gates are neighbours.
  int64_t slice;      // Its depth, with padding.
  int64_t state_pitch;
  int sum_pitch;
  int64_t sum_bytes;  // In a work-group's registers.
  int64_t local_bytes;
};

class HeldWeights {
 public:
  using Tile = writer::Tile;

  // Loads those of the block that the work-group's first id names. The whole group must get here.
  HeldWeights(writer::LaunchWriter& w, const HeldTiling& tiling, const TensorView& matrix);

  // The place of a row's state in local memory, from one unit on. Its padding must stay zeros.
  writer::Array State(const Tile& row, const Tile& unit) const {
    return states_.From(row * t_.state_pitch + unit);
  }
  // A barrier must come before and after.
  void Multiply() const;
  // The products of a row with all gates of the unit at `offset` in the block.
  Tile Sums(const Tile& row, const Tile& offset) const;

 private:
  void MultiplyFragments() const;

  writer::LaunchWriter& w_;
  const HeldTiling& t_;
  writer::Array states_;
  writer::Array sums_;  // [lanes, rows, sum_pitch]
  Tile lane_;           // Which slice the work-item has.
  Tile first_row_;      // Of those that the work-item has.
  Tile weights_;        // Without tensor cores: [gates, slice].
  std::vector<writer::OperandFragments> fragments_;
};

}  // namespace tessera::recurrent

#endif  // TESSERA_CL_OPS_RECURRENT_HELD_WEIGHTS_H_

// Each target's heuristic: a list of schedules, the best first, from the sizes and types alone.
//
// A heuristic need not know what the device allows. The first legal schedule in its list is used,
// so a list goes from what needs the most of a device to what needs the least.

#ifndef TESSERA_CL_KERNELS_CONTRACTION_HEURISTICS_H_
#define TESSERA_CL_KERNELS_CONTRACTION_HEURISTICS_H_

#include <string>
#include <vector>

#include "cl/kernels/contraction/schedule.h"

namespace tessera::contraction {

struct Preference {
  Schedule schedule;
  std::string reason;
};
using Preferences = std::vector<Preference>;

Preferences PreferencesOfTarget(const Contraction& c, const DeviceInfo& device);
Preferences NvidiaPreferences(const Contraction& c, const DeviceInfo& device);

// Rules of thumb that several targets share.

// Whether a packed copy of `operand` pays, when each element meets `uses` rows of the other one.
bool WorthPacking(const MatrixView& operand, int64_t uses);
// The number of slices that brings `tiles` up to `wanted`, each at least `least_depth` deep.
int SplitToFill(const Contraction& c, int64_t tiles, int64_t wanted, int64_t least_depth);
// For an output of very few rows, which is bound by reading b once.
bool IsSkinny(const Contraction& c);
Schedule SkinnySchedule(const Contraction& c, const DeviceInfo& device, int lanes);

}  // namespace tessera::contraction

#endif  // TESSERA_CL_KERNELS_CONTRACTION_HEURISTICS_H_

// NVIDIA GPUs of compute capability 9.0: wgmma, the tensor memory accelerator (TMA) and mbarriers.
//
// wgmma and descriptor edits need the target sm_90a, which no build option selects. So they pass
// through the driver's compiler as PTX comments, and the program's PTX is then retargeted, stripped
// of the comment marks and loaded again. A self-test proves that this works before it is used.

#ifndef TESSERA_CL_TARGETS_NVIDIA_HOPPER_H_
#define TESSERA_CL_TARGETS_NVIDIA_HOPPER_H_

#include <optional>
#include <vector>

#include "cl/targets/nvidia/ampere.h"
#include "cl/writer/bulk_copy_engine.h"

namespace tessera {

// The four warps of a warpgroup issue a wgmma together. Each holds its sums as for mma.sync, and b
// comes straight from local memory.
inline constexpr writer::MmaAtom kWgmmaAtom = [] {
  writer::MmaAtom atom = writer::kM16N8;
  atom.subgroups = 4;
  atom.b = std::optional<writer::LaneMap>();
  return atom;
}();

class HopperLowering : public AmpereLowering {
 public:
  HopperLowering() : AmpereLowering(kWgmmaAtom) {}

  // Retargets a kernel that has more local memory than sm_90 allows.
  void Rewrite(ir::Function& function) const override;

  void BeginMmaGroup(KernelWriter& w, const std::vector<Tile>& changed) const override;
  void IssueMma(KernelWriter& w, const writer::MmaStep& step) const override;
  void IssueChainedMma(KernelWriter& w, const writer::ChainedMmaStep& step) const override;
  void CommitMmaGroup(KernelWriter& w) const override;
  void WaitForMmaGroups(KernelWriter& w, const std::vector<Tile>& sums, int pending) const override;

  const writer::BulkCopyEngine* bulk_copy_engine() const override;
};

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_NVIDIA_HOPPER_H_

// NVIDIA GPUs of compute capability 9.0: wgmma, the tensor memory accelerator and mbarriers.
//
// wgmma and descriptor edits need the target sm_90a, which no build option selects. So they pass
// through the driver's compiler as PTX comments, and the program's PTX is then retargeted, stripped
// of the comment marks and loaded again. self_test.h proves that this works before it is used.

#ifndef TESSERA_CL_TARGETS_NVIDIA_HOPPER_H_
#define TESSERA_CL_TARGETS_NVIDIA_HOPPER_H_

#include <cstdint>
#include <vector>

#include "cl/targets/nvidia/ampere.h"
#include "cl/writer/bulk_copy_engine.h"

namespace tessera {

class HopperLowering : public AmpereLowering {
 public:
  // What a retargeted kernel may declare, although the driver reports 48 KiB.
  static constexpr int64_t kLocalMemoryBytes = int64_t{227} * 1024;
  // Four warps issue one MmaStep together.
  static constexpr int kWarpsPerStep = 4;

  void BeginMmaGroup(KernelWriter& w, const std::vector<Tile>& changed) const override;
  void IssueMma(KernelWriter& w, const writer::MmaStep& step) const override;
  void IssueChainedMma(KernelWriter& w, const writer::ChainedMmaStep& step) const override;
  void CommitMmaGroup(KernelWriter& w) const override;
  void WaitForMmaGroups(KernelWriter& w, const Tile& sum, int pending) const override;

  const writer::BulkCopyEngine* bulk_copy_engine() const override;
};

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_NVIDIA_HOPPER_H_

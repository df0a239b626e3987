// The kinds of tensor core that kernels can be written for, each with its instruction, its limits
// and its lowering. A variant's family names one, and the kernel then needs to know no vendor:
//
//   const TensorCores& cores = TensorCoresNamed(variant.family);
//   TESSERA_RETURN_IF_ERROR(cores.check_device(device));
//   const std::unique_ptr<writer::Lowering> lowering = cores.lowering(device);
//   writer::LaunchWriter w("product", *lowering);
//   w.RequireLocalSize({warps * cores.atom.subgroup_width, 1, 1});
//
// They go by the instructions that a device has, never by DeviceInfo::target. A GPU family defines
// its own in its folder, and tensor_cores.cc lists them.

#ifndef TESSERA_CL_TARGETS_TENSOR_CORES_H_
#define TESSERA_CL_TARGETS_TENSOR_CORES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "cl/targets/self_test.h"
#include "cl/writer/lowering.h"
#include "cl/writer/mma_atom.h"

namespace tessera {

// How FlashAttention is tiled on tensor cores. Each warp takes the atom's m queries.
struct AttentionTiling {
  int warps = 4;
  int keys = 64;         // In a step.
  int stages = 2;        // Of keys and values in local memory.
  int resident = 1;      // The work-groups that should fit a compute unit.
  int producers = 0;     // If 1, a further warp copies by TMA.
  int overlap = 0;       // If 1, a step's first product starts with the second of the step before.
  int persistent = 0;    // If 1, each resident work-group takes many tiles in turn.
  int staged_store = 0;  // If 1, results pass through local memory.
  int split = 1;         // The parts of the keys, each with work-groups of its own.
};

struct AttentionShape {
  int64_t heads = 1;  // Of all batches.
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t depth = 1;
  bool causal = false;
  int compute_units = 1;
};

struct TensorCores {
  // Whether kernels copy their tiles by TMA, in warps that do nothing else.
  bool warp_specialized() const { return producer_subgroups > 0; }
  int producer_threads() const { return producer_subgroups * atom.subgroup_width; }
  int64_t LocalMemoryLimit(const DeviceInfo& device) const {
    return local_memory_bytes > 0 ? local_memory_bytes : device.local_memory_bytes;
  }
  // Whether each lane can keep this many sums while so many subgroups share a compute unit, beside
  // `lenders` that keep only the reserved registers.
  bool SumsFitRegisters(int64_t sums, int64_t subgroups, int64_t lenders = 0) const {
    return lane_registers == 0 ||
           sums + reserved_registers <= (lane_registers - lenders * reserved_registers) / subgroups;
  }

  absl::string_view family;  // Of the variants that use them.
  writer::MmaAtom atom;
  bool emulated = false;  // The portable lowering runs the atom, on any device.

  int producer_subgroups = 0;      // Those that a warp-specialized kernel adds to its work-group.
  int64_t local_memory_bytes = 0;  // If set, kernels may use this much, whatever the driver says.
  // Set if sums cannot be spilled, as an asynchronous MMA's cannot: the registers of a compute unit
  // over the subgroup width, and those that a lane needs beside its sums.
  int lane_registers = 0;
  int reserved_registers = 0;

  // Unimplemented, naming what is needed, unless the device has them.
  absl::Status (*check_device)(const DeviceInfo& device) = nullptr;
  std::unique_ptr<writer::Lowering> (*lowering)(const DeviceInfo& device) = nullptr;

  // The rest may be null.
  // A test that the device must pass, beside SubgroupSelfTest, if it may have them at all.
  std::optional<SelfTest> (*self_test)(const DeviceInfo& device) = nullptr;
  // The tilings that are worth trying, the most promising first.
  std::vector<AttentionTiling> (*attention_tilings)(const AttentionShape& shape) = nullptr;
};

// From the slowest, which is the emulation, to the fastest.
std::span<const TensorCores> AllTensorCores();

// `family` must be that of one of them.
const TensorCores& TensorCoresNamed(absl::string_view family);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_TENSOR_CORES_H_

#include "cl/ops/attention/attention.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "cl/ops/attention/kernels.h"
#include "cl/targets/lowerings.h"
#include "cl/targets/nvidia/hopper.h"
#include "core/text.h"

namespace tessera {
namespace {

using attention::AttentionTiling;
using attention::RowsSchedule;

std::vector<Parameter<RowsSchedule>> RowsParameters() {
  return {{"queries", &RowsSchedule::queries, 1, 4, true},
          {"keys", &RowsSchedule::keys, 1, 8, true},
          {"lanes", &RowsSchedule::lanes, 1, 32, true}};
}

std::vector<Parameter<AttentionTiling>> TensorCoreParameters() {
  return {{"warps", &AttentionTiling::warps, 1, 16, true},
          {"keys", &AttentionTiling::keys, 16, 128, true},
          {"stages", &AttentionTiling::stages, 2, 4, true},
          {"resident", &AttentionTiling::resident, 1, 4},
          {"producers", &AttentionTiling::producers, 0, 1}};
}

int64_t DepthOf(const Problem& problem) {
  return std::max(problem.tensor("query").dim(3), problem.tensor("value").dim(3));
}

absl::Status CheckLegal(const Problem& problem, const DeviceInfo& device, const std::string& family,
                        const AttentionTiling& s) {
  TESSERA_RETURN_IF_ERROR(attention::CheckTensorCoreKernel(problem));
  if (!IsPowerOfTwo(s.warps) || !IsPowerOfTwo(s.keys))
    return InvalidArgument("warps and keys must be powers of two");
  const bool hopper = family == "wgmma";
  const int warps = s.warps + s.producers * HopperLowering::kWarpsPerStep;
  if (!hopper && s.producers != 0) return InvalidArgument("producers need wgmma");
  if (hopper && s.warps % HopperLowering::kWarpsPerStep != 0)
    return InvalidArgument("wgmma works in groups of 4 warps");
  // Sums cannot be spilled while the matrix unit works on them.
  if (hopper && (RoundUp(problem.tensor("value").dim(3), 64) + s.keys) / 2 + 32 >
                    2048 / (warps * s.resident)) {
    return InvalidArgument("the sums do not fit the registers of so many warps");
  }
  if (family == "mma" && !HasMma(device))
    return Unimplemented("mma needs an NVIDIA GPU of compute capability 8.0 or later");
  if (hopper && !device.hopper_instructions)
    return Unimplemented(
        "wgmma needs an NVIDIA GPU of compute capability 9.0 that passes the self-test");
  DeviceInfo limits = device;
  if (hopper) limits.local_memory_bytes = HopperLowering::kLocalMemoryBytes - 4096;
  // The stand-in passes weights, and their statistics, through local memory too.
  const int64_t exchanged =
      family == "matrix_portable" ? int64_t{s.warps} * writer::kWarp * (s.keys + 16) : 0;
  RecipeWriter r(limits);
  r.CheckGroup(warps * writer::kWarp, attention::LocalBytes(problem, s) + exchanged);
  return r.Finish().status();
}

absl::StatusOr<Recipe> Write(const Problem& problem, const DeviceInfo& device,
                             const Variant& variant) {
  TESSERA_RETURN_IF_ERROR(
      FindName("family", variant.family, {"rows", "matrix_portable", "mma", "wgmma"}).status());
  RecipeWriter r(device);
  r.recipe().numerics.variation = 0x1p-16;
  if (variant.family == "rows") {
    TESSERA_RETURN_IF_ERROR(CheckPowersOfTwo(variant, "rows"));
    TESSERA_ASSIGN_OR_RETURN(const RowsSchedule s,
                             ParseParameters(variant, RowsSchedule{}, RowsParameters()));
    if (HasOutputElements(problem)) AddRowsKernel(r, problem, s);
    return r.Finish();
  }
  TESSERA_ASSIGN_OR_RETURN(const AttentionTiling s,
                           ParseParameters(variant, AttentionTiling{}, TensorCoreParameters()));
  TESSERA_RETURN_IF_ERROR(CheckLegal(problem, device, variant.family, s));
  const writer::Lowering portable(device.native_half);
  const HopperLowering hopper;
  const writer::Lowering& lowering = variant.family == "mma"     ? r.lowering()
                                     : variant.family == "wgmma" ? hopper
                                                                 : portable;
  if (HasOutputElements(problem)) AddTensorCoreKernel(r, lowering, problem, s);
  return r.Finish();
}

RowsSchedule ChooseRows(const Problem& problem, const DeviceInfo& device) {
  const int queries = problem.tensor("query").dim(2) > 16 ? 2 : 1;
  if (device.target == Target::kCpu)
    return {.queries = DepthOf(problem) <= 64 ? queries : 1, .keys = 4};
  // A lane keeps about 16 elements of each query.
  const uint64_t lanes = std::bit_ceil<uint64_t>(CeilDiv(DepthOf(problem), 16));
  return {queries, 4,
          static_cast<int>(std::min(lanes, std::bit_floor<uint64_t>(device.max_work_group_size)))};
}

// The most promising first.
std::vector<Variant> TensorCoreVariants(const Problem& problem, const DeviceInfo& device) {
  const bool many = problem.tensor("query").dim(2) > 64;
  // Shallow heads leave registers for more keys, and deep ones need more queries to pay for a load.
  const AttentionTiling first =
      DepthOf(problem) <= 64
          ? AttentionTiling{4, problem.tensor("key").dim(2) > 64 ? 128 : 64, 2, 2}
          : AttentionTiling{many ? 8 : 4, 64, 2, 2};
  const std::vector<AttentionTiling> on_hopper = {first,         {8, 64, 3, 1, 1}, {4, 64, 2, 2},
                                                  {4, 64, 2, 4}, {8, 128, 2, 1},   {4, 32, 2, 1}};
  const std::vector<AttentionTiling> on_ampere = {
      {4, 64, 2, 3}, {4, 32, 2, 3}, {8, 32, 2, 1}, {2, 16, 2, 1}};
  std::vector<Variant> variants;
  for (const auto& [family, schedules] :
       {std::pair("wgmma", on_hopper), std::pair("mma", on_ampere)}) {
    for (const AttentionTiling& s : schedules) {
      const Variant variant = FormatParameters(family, s, TensorCoreParameters());
      if (CheckLegal(problem, device, family, s).ok() && std::ranges::count(variants, variant) == 0)
        variants.push_back(variant);
    }
  }
  return variants;
}

Choice Choose(const Problem& problem, const DeviceInfo& device) {
  const std::vector<Variant> variants = TensorCoreVariants(problem, device);
  if (!variants.empty()) return {variants.front(), "Both products run on the matrix units."};
  return {FormatParameters("rows", ChooseRows(problem, device), RowsParameters()),
          "No matrix unit serves this problem."};
}

std::vector<Variant> ListVariants(const Problem& problem, const DeviceInfo& device) {
  const RowsSchedule chosen = ChooseRows(problem, device);
  std::vector<Variant> variants = TensorCoreVariants(problem, device);
  variants.insert(variants.begin(),
                  FormatParameters("rows", RowsSchedule{.lanes = chosen.lanes}, RowsParameters()));
  variants.push_back(FormatParameters("rows", chosen, RowsParameters()));
  for (const RowsSchedule& s : DoubledOrHalved(chosen, RowsParameters()))
    variants.push_back(FormatParameters("rows", s, RowsParameters()));
  return variants;
}

}  // namespace

Implementation ImplementationOf(const Attention& /*op*/) {
  return {Choose, ListVariants,
          [](const Problem& problem, const DeviceInfo& device, const Variant& variant) {
            return WithVariantInError(problem, variant, Write(problem, device, variant));
          }};
}

}  // namespace tessera

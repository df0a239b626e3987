#include "cl/ops/attention/attention.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "cl/ops/attention/kernels.h"
#include "cl/targets/profile.h"
#include "core/text.h"

namespace tessera {
namespace {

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

absl::Status CheckLegal(const Problem& problem, const DeviceInfo& device, const TensorCores& cores,
                        const AttentionTiling& s) {
  const writer::MmaAtom& atom = cores.atom;
  TESSERA_RETURN_IF_ERROR(attention::CheckTensorCoreKernel(atom, problem));
  if (!IsPowerOfTwo(s.warps) || !IsPowerOfTwo(s.keys))
    return InvalidArgument("warps and keys must be powers of two");
  if (s.producers != 0 && !cores.warp_specialized()) return InvalidArgument("producers need wgmma");
  if (s.warps % atom.subgroups != 0)
    return InvalidArgument(cores.family, " works in groups of ", atom.subgroups, " warps");
  const int warps = s.warps + s.producers * cores.producer_subgroups;
  const int64_t columns = RoundUp(problem.tensor("value").dim(3), 64) + s.keys;
  if (!cores.SumsFitRegisters(atom.m * columns / atom.subgroup_width, int64_t{warps} * s.resident))
    return InvalidArgument("the sums do not fit the registers of so many warps");
  TESSERA_RETURN_IF_ERROR(cores.check_device(device));
  // Room for the mbarriers, and for the gaps that aligning the arrays may leave.
  const int64_t limit = cores.LocalMemoryLimit(device) - (cores.warp_specialized() ? 4096 : 0);
  // The emulation passes the 16-bit probabilities, and each lane's statistics, through local
  // memory.
  const int64_t exchanged =
      cores.emulated ? int64_t{s.warps} * (2 * atom.m * s.keys + 16 * atom.subgroup_width) : 0;
  return CheckGroupFits(device, warps * atom.subgroup_width,
                        attention::LocalBytes(atom, problem, s) + exchanged, limit);
}

absl::StatusOr<Recipe> Write(const Problem& problem, const DeviceInfo& device,
                             const Variant& variant) {
  std::vector<std::string> families = {"rows"};
  for (const TensorCores& cores : AllTensorCores()) families.emplace_back(cores.family);
  TESSERA_RETURN_IF_ERROR(FindName("family", variant.family, families).status());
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
  const TensorCores& cores = TensorCoresNamed(variant.family);
  TESSERA_RETURN_IF_ERROR(CheckLegal(problem, device, cores, s));
  if (HasOutputElements(problem)) attention::AddTensorCoreKernel(r, cores, problem, s);
  return r.Finish();
}

RowsSchedule ChooseRows(const Problem& problem, const DeviceInfo& device) {
  const int queries = problem.tensor("query").dim(2) > 16 ? 2 : 1;
  if (ProfileOf(device).serial_work_items)
    return {.queries = DepthOf(problem) <= 64 ? queries : 1, .keys = 4};
  // A lane keeps about 16 elements of each query.
  const uint64_t lanes = std::bit_ceil<uint64_t>(CeilDiv(DepthOf(problem), 16));
  return {queries, 4,
          static_cast<int>(std::min(lanes, std::bit_floor<uint64_t>(device.max_work_group_size)))};
}

// The most promising first.
std::vector<Variant> TensorCoreVariants(const Problem& problem, const DeviceInfo& device) {
  std::vector<Variant> variants;
  for (const TensorCores& cores : std::views::reverse(AllTensorCores())) {
    if (cores.attention_tilings == nullptr) continue;
    for (const AttentionTiling& s : cores.attention_tilings(
             problem.tensor("query").dim(2), problem.tensor("key").dim(2), DepthOf(problem))) {
      const Variant variant =
          FormatParameters(std::string(cores.family), s, TensorCoreParameters());
      if (CheckLegal(problem, device, cores, s).ok() && std::ranges::count(variants, variant) == 0)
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

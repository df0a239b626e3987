#include "conformance/generate/random_cases.h"

#include <algorithm>
#include <optional>

#include "cl/ops/registry.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/grow.h"
#include "conformance/generate/options.h"
#include "conformance/generate/written_cases.h"
#include "conformance/inputs/random.h"
#include "conformance/sweep/dimensions.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

constexpr int kTries = 64;

// The problem with extents of up to `most`. With `alike`, each keeps its alignment.
Problem RandomlySized(const Problem& problem, int64_t most, bool alike, Random& random) {
  const Dimensions dimensions(problem);
  Dims extents = dimensions.extents();
  for (int64_t& extent : extents) {
    const int64_t before = std::exchange(extent, LogUniform(most, random));
    if (alike) extent = NearestWithSameAlignment(before, extent, /*upwards=*/true);
    if (!dimensions.Resized(extents)) extent = before;
  }
  return dimensions.Resized(extents).value_or(problem);
}

// The case takes the variant of `start`, or any that is listed, or some target's choice. That is
// for a problem of any size, so that the heuristics choose all their variants.
std::optional<Case> RandomCase(const Case& start, const DeviceInfo& device, Random& random) {
  const Implementation implementation = FindImplementation(start.problem.op()).value();
  const std::vector<std::string> options = OptionsOf(start.problem.op(), device);
  Problem problem = start.problem;
  for (int64_t changes = random.Between(1, 8); changes > 0; --changes)
    problem = WithRandomChange(problem, options, random).value_or(problem);
  problem = WithOption(problem, Pick(options, random)).value_or(problem);
  problem = RandomlySized(problem, 48, /*alike=*/random.Between(0, 2) == 0, random);
  DeviceInfo as_target = device;
  as_target.target = Pick(AllTargets(), random);
  const Problem large = RandomlySized(problem, 4096, /*alike=*/true, random);
  const std::vector<Variant> listed = implementation.variants(problem, as_target);
  const int64_t source = random.Between(0, 2);
  const Variant variant = source == 0 && start.variant ? *start.variant
                          : source == 1 && !listed.empty()
                              ? Pick(listed, random)
                              : implementation.choose(large, as_target).variant;
  if (!IsSmall(problem) || !DryRun(problem.op(), device).ProgramsOf(problem, variant) ||
      !IsNonVacuous(problem))
    return std::nullopt;
  return Case{problem, variant};
}

}  // namespace

absl::StatusOr<RandomCases> RandomCases::Create(const DeviceInfo& device, uint64_t seed,
                                                std::span<const std::string> ops) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<OperatorGroup> all, OperatorGroupsOf(ops));
  std::vector<std::vector<Case>> starts;
  for (const OperatorGroup& group : all) {
    for (const Operator& op : group) {
      if (!IsSelected(op.name(), ops)) continue;
      TESSERA_ASSIGN_OR_RETURN(const auto written, WrittenBatches(op, device, Tier::kFull));
      std::vector<Case>& own = starts.emplace_back();
      for (const Batch& batch : written) {
        if (IsSmall(batch.front().problem)) own.push_back(batch.front());
      }
      if (own.empty()) return InvalidArgument(op.name(), " has no small case in its suite");
    }
  }
  return RandomCases(device, seed, std::move(starts));
}

Batch RandomCases::At(int64_t index) const {
  Random random(Random(seed_).Next() ^ Random(~static_cast<uint64_t>(index)).Next());
  // Operators take turns, so that even a short run meets many.
  const std::vector<Case>& starts =
      starts_[(Random(seed_).Next() % starts_.size() + index) % starts_.size()];
  for (int tries = 0; tries < kTries; ++tries) {
    const std::optional<Case> c = RandomCase(Pick(starts, random), device_, random);
    if (c) return Grown({*c}, device_, Tier::kDefault);
  }
  return {Pick(starts, random)};
}

}  // namespace tessera::conformance

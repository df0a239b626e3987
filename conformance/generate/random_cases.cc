#include "conformance/generate/random_cases.h"

#include <algorithm>
#include <optional>

#include "cl/ops/registry.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/grow.h"
#include "conformance/generate/options.h"
#include "conformance/generate/tiling.h"
#include "conformance/generate/written_cases.h"
#include "conformance/inputs/random.h"
#include "conformance/sweep/dimensions.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

constexpr int kTries = 64;

// The result may be of any size, so that the heuristics choose all their variants.
Problem RandomProblem(Problem problem, const DeviceInfo& device, Random& random) {
  const std::vector<std::string> options = OptionsOf(problem.op(), device);
  for (int64_t changes = random.Between(1, 8); changes > 0; --changes)
    problem = WithRandomChange(problem, options, random).value_or(problem);
  problem = WithOption(problem, Pick(options, random)).value_or(problem);
  const Dimensions dimensions(problem);
  Dims extents = dimensions.extents();
  for (int64_t& extent : extents) {
    const int64_t before =
        std::exchange(extent, LogUniform(random.Between(0, 1) == 0 ? 32 : 4096, random));
    if (random.Between(0, 2) == 0)
      extent = NearestWithSameAlignment(before, extent, /*upwards=*/true);
    if (!dimensions.Resized(extents)) extent = before;
  }
  return dimensions.Resized(extents).value_or(problem);
}

// The case takes the variant of `start`, or some target's choice, or any that is listed.
std::optional<Case> RandomCase(const Case& start, const DeviceInfo& device, Random& random) {
  const Implementation implementation = FindImplementation(start.problem.op()).value();
  const Problem large = RandomProblem(start.problem, device, random);
  DeviceInfo as_target = device;
  as_target.target = Pick(AllTargets(), random);
  const int64_t source = random.Between(0, 2);
  Variant variant = source == 0 && start.variant ? *start.variant
                                                 : implementation.choose(large, as_target).variant;
  const int64_t elements = 4 * ElementBudgetFor(variant);
  const Problem problem = ScaledDown(large, elements);
  if (IsEmpty(problem) || ElementsOf(problem) > 4 * elements) return std::nullopt;
  if (source == 1) {
    const std::vector<Variant> listed = implementation.variants(problem, as_target);
    if (!listed.empty()) variant = Pick(listed, random);
  }
  if (!DryRun(problem.op(), device).ProgramsOf(problem, variant) || !IsNonVacuous(problem))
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

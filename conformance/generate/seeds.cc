#include "conformance/generate/seeds.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "cl/ops/registry.h"
#include "conformance/check/capability.h"
#include "conformance/generate/builder.h"
#include "conformance/generate/growth.h"
#include "conformance/generate/options.h"
#include "conformance/generate/pairs.h"
#include "conformance/generate/rehearsal.h"
#include "conformance/generate/resizer.h"
#include "conformance/generate/survey.h"
#include "conformance/generate/variation.h"
#include "conformance/suites/families.h"
#include "conformance/suites/missed_faults.h"
#include "core/status.h"
#include "core/text.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

const std::string& OperatorOf(const Batch& batch) { return batch.front().problem.op().name(); }

// Collects a kin's seeds, and keeps track of what they reach.
class Sower {
 public:
  explicit Sower(const DeviceInfo& device) : device_(device) {}

  void Add(std::vector<Batch> batches) {
    for (Batch& batch : batches) {
      std::erase_if(batch, [&](const Case& c) { return !lines_.insert(FormatCase(c)).second; });
      if (batch.empty()) continue;
      const Rehearsal rehearsal(batch.front().problem.op(), device_);
      for (const Case& c : batch) {
        if (IsEmpty(c.problem) || MissingForTensors(c.problem, device_)) continue;
        Note(OperatorOf(batch), c.variant ? *c.variant : rehearsal.ChoiceFor(c.problem));
        for (std::string& option : OptionsIn(c.problem))
          reached_.emplace(OperatorOf(batch), std::move(option));
      }
      seeds_.push_back({OperatorOf(batch), [batch] { return batch; }});
    }
  }

  void AddPairs(std::span<const Finding> findings, Levels::Grain grain) {
    Add(CoverPairs(findings, Levels(findings, grain), swept_, device_));
  }

  // Each on the first start that takes it.
  void AddOptions(const Operator& op, std::span<const Problem> starts) {
    const Rehearsal rehearsal(op, device_);
    for (const std::string& option : OptionsOf(op, device_)) {
      for (size_t i = 0; i < starts.size() && !reached_.contains({op.name(), option}); ++i) {
        if (starts[i].op().name() != op.name()) continue;
        std::optional<Problem> problem = WithOption(starts[i], option);
        // A 2D image must be dense.
        if (!problem)
          problem = WithOption(Placed(starts[i], Placement::kDense).value_or(starts[i]), option);
        if (problem && rehearsal.ProgramsOf(*problem, rehearsal.ChoiceFor(*problem)) &&
            IsTelling(*problem))
          Add({{{*problem}}});
      }
    }
  }

  // The findings whose goals are not reached yet. Those that differ only in hints share a batch.
  void AddFindings(std::span<const Finding> findings,
                   const std::shared_ptr<const std::vector<Problem>>& starts) {
    std::map<std::pair<std::string, std::string>, std::vector<const Finding*>> programs;
    for (const Finding& finding : findings) {
      const std::string& op = finding.problem.op().name();
      if (std::ranges::all_of(finding.goals, [&](const std::string& goal) {
            return reached_.contains({op, goal});
          }))
        continue;
      Note(op, finding.variant);
      programs[{op, finding.variant.family + FormatVariant(WithoutHints(OwnPart(finding.variant)))}]
          .push_back(&finding);
    }
    for (const auto& [key, same] : programs) {
      std::vector<Variant> variants;
      for (const Finding* finding : same)
        std::ranges::move(WithFewSlices(finding->variant), std::back_inserter(variants));
      seeds_.push_back(
          {key.first, [problem = same.front()->problem, variants, starts, &device = device_] {
             return OnASmallProblem(variants, problem, *starts, device);
           }});
    }
  }

  std::vector<Seed> Take() { return std::move(seeds_); }

 private:
  void Note(const std::string& op, const Variant& variant) {
    if (swept_.empty() || swept_.back() != variant) swept_.push_back(variant);
    for (std::string& goal : GoalsIn(variant)) reached_.emplace(op, std::move(goal));
  }

  static std::vector<Variant> WithFewSlices(const Variant& variant) {
    constexpr int kMostSlices = 8;
    const auto split = variant.parameters.find("split");
    if (split == variant.parameters.end() || split->second <= 2) return {variant};
    return {WithValue(variant, "split", 2),
            WithValue(variant, "split", std::min(split->second, kMostSlices))};
  }

  // The problem for which the variants were chosen, shrunk, has the programs that users would get.
  static Batch OnASmallProblem(const std::vector<Variant>& variants, const Problem& found,
                               std::span<const Problem> starts, const DeviceInfo& device) {
    const Rehearsal rehearsal(found.op(), device);
    const int64_t elements = ElementsFor(variants.front());
    const auto takes = [&](const Problem& problem) {
      return problem.op().name() == found.op().name() && !MissingForTensors(problem, device) &&
             ElementsOf(problem) <= 4 * elements &&
             rehearsal.ProgramsOf(problem, variants.front()) && IsTelling(problem);
    };
    Problem problem = Shrunk(found, elements);
    if (!takes(problem)) {
      const auto start = std::ranges::find_if(starts, takes);
      if (start == starts.end()) return {};
      problem = *start;
    }
    Batch batch;
    for (const Variant& variant : variants) batch.push_back({problem, variant});
    return batch;
  }

  const DeviceInfo& device_;
  std::vector<Seed> seeds_;
  std::set<std::string> lines_;
  std::set<std::pair<std::string, std::string>> reached_;  // Goals, with their operators.
  std::vector<Variant> swept_;
};

// An even share of each operator's batches, among those that are quick to build and to run.
std::vector<Batch> QuickShare(std::vector<Batch> batches, const DeviceInfo& device) {
  constexpr int64_t kLongSource = 40000;
  constexpr int64_t kLargeCase = 1 << 18;
  constexpr size_t kOneIn = 8;
  std::map<std::string, std::vector<Batch>> by_operator;
  for (Batch& batch : batches) {
    std::erase_if(batch, [](const Case& c) { return ElementsOf(c.problem) > kLargeCase; });
    if (!batch.empty()) by_operator[OperatorOf(batch)].push_back(std::move(batch));
  }
  std::vector<Batch> share;
  for (auto& [op, own] : by_operator) {
    const Rehearsal rehearsal(own.front().front().problem.op(), device);
    const auto is_quick = [&](const Batch& batch) {
      const Case& c = batch.front();
      const std::optional<Programs> programs =
          rehearsal.ProgramsOf(c.problem, c.variant ? *c.variant : rehearsal.ChoiceFor(c.problem));
      return programs && programs->bytes() < kLongSource;
    };
    const size_t count = std::min(own.size(), 2 + own.size() / kOneIn);
    const size_t before = share.size();
    for (size_t i = 0; i < count; ++i) {
      const std::span stretch(own.data() + i * own.size() / count,
                              own.data() + (i + 1) * own.size() / count);
      if (const auto quick = std::ranges::find_if(stretch, is_quick); quick != stretch.end())
        share.push_back(*quick);
    }
    if (share.size() == before) share.push_back(own.front());
  }
  return share;
}

absl::StatusOr<std::vector<Batch>> BatchesForMissedFaults(const Kin& kin,
                                                          const DeviceInfo& device) {
  SuiteBuilder builder(device, Tier::kDefault);
  for (const Operator& op : kin) {
    for (const char* line : kCasesForMissedFaults) {
      if (absl::StartsWith(line, op.name() + " ")) builder.Add(line);
    }
  }
  return std::move(builder).Finish();
}

}  // namespace

absl::StatusOr<std::vector<Kin>> KinOf(std::span<const std::string> ops) {
  const std::vector<Operator> known = KnownOperators();
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const Operator& op : known) names.push_back(op.name());
  for (const std::string& op : ops) {
    TESSERA_ASSIGN_OR_RETURN(const int index, FindName("operator", op, names));
    TESSERA_RETURN_IF_ERROR(FindImplementation(known[index]).status());
  }
  std::vector<Kin> all;
  std::string last;
  for (const Operator& op : RegisteredOperators()) {
    // conv3d is a family of its own only so that a build can leave it out.
    const std::string family = op.As<Conv3d>() != nullptr ? FamilyOf(Conv2d()) : FamilyOf(op);
    if (std::exchange(last, family) != family) all.emplace_back();
    all.back().push_back(op);
  }
  std::erase_if(all, [&](const Kin& kin) {
    return std::ranges::none_of(kin,
                                [&](const Operator& op) { return IsSelected(op.name(), ops); });
  });
  return all;
}

bool IsSelected(const std::string& op, std::span<const std::string> ops) {
  return ops.empty() || std::ranges::count(ops, op) > 0;
}

absl::StatusOr<std::vector<Batch>> WrittenBatches(const Kin& kin, const DeviceInfo& device,
                                                  Tier tier) {
  SuiteBuilder builder(device, tier);
  for (const Operator& op : kin) {
    ForEachOperator([&](const char* /*family*/, const auto& known) {
      if (&known.signature() == &op.signature()) AddCases(known, builder);
    });
  }
  return std::move(builder).Finish();
}

std::vector<Case> StartsOf(std::span<const Batch> batches) {
  std::vector<Case> starts;
  for (const Batch& batch : batches) {
    const Case& c = BestToResize(batch);
    const int64_t elements = ElementsFor(c.variant.value_or(Variant()));
    Problem problem = Shrunk(c.problem, elements);
    if (!IsEmpty(problem) && ElementsOf(problem) <= 4 * elements)
      starts.push_back({std::move(problem), c.variant});
  }
  return starts;
}

std::vector<Problem> ProblemsOf(std::span<const Case> cases) {
  std::vector<Problem> problems;
  for (const Case& c : cases) problems.push_back(c.problem);
  return problems;
}

absl::StatusOr<std::vector<Seed>> SeedsOf(const Kin& kin, const DeviceInfo& device, Tier tier) {
  TESSERA_ASSIGN_OR_RETURN(std::vector<Batch> written, WrittenBatches(kin, device, Tier::kDefault));
  Sower sower(device);
  if (tier == Tier::kQuick) {
    sower.Add(QuickShare(std::move(written), device));
    return sower.Take();
  }
  const auto starts = std::make_shared<const std::vector<Problem>>(ProblemsOf(StartsOf(written)));
  sower.Add(std::move(written));
  sower.AddPairs(Survey(*starts, device, Depth::kShallow), Levels::Grain::kThree);
  TESSERA_ASSIGN_OR_RETURN(written, BatchesForMissedFaults(kin, device));
  sower.Add(std::move(written));
  if (tier == Tier::kDefault) return sower.Take();

  TESSERA_ASSIGN_OR_RETURN(written, WrittenBatches(kin, device, Tier::kFull));
  std::vector<Problem> hosts = *starts;
  std::ranges::move(ProblemsOf(StartsOf(written)), std::back_inserter(hosts));
  sower.Add(std::move(written));
  for (const Operator& op : kin) sower.AddOptions(op, hosts);
  const std::vector<Finding> findings = Survey(*starts, device, Depth::kDeep);
  sower.AddFindings(findings, starts);
  sower.AddPairs(findings, Levels::Grain::kEachValue);
  return sower.Take();
}

Batch Grown(const Seed& seed, const DeviceInfo& device, Tier tier) {
  constexpr BatchSizes kSizesByTier[] = {{10, 6}, {16, 8}, {32, 20}};
  Batch batch = seed.make();
  if (batch.empty()) return batch;
  const std::string line = FormatCase(batch.front());
  Random random(XXH64(line.data(), line.size(), 0));
  const size_t written = batch.size();
  Grow(batch, device, kSizesByTier[static_cast<int>(tier)], random);
  if (tier == Tier::kQuick) return batch;
  Vary(batch, device, random);
  AddRemainders(batch, written, device, random);
  return batch;
}

}  // namespace tessera::conformance

#include "conformance/generate/variant_cases.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cl/abi/kernel_source.h"
#include "conformance/generate/cover.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/options.h"
#include "conformance/inputs/formula.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

// How a kernel would see the problem's inputs.
std::vector<std::string> LooksOf(const Problem& problem) {
  std::vector<std::string> looks = {OptionsIn(problem).front()};
  for (const auto& [slot, info] : problem.tensors()) {
    const TensorType type = TensorType::Of(info, Access::kRead);
    const bool vectors = type.alignment * SizeOf(info.dtype) >= 16;
    const bool whole = type.unit_axis < 0 || info.dim(type.unit_axis) % type.alignment == 0;
    looks.push_back(absl::StrCat(slot, type.unit_axis < 0 ? "s" : vectors ? "v" : "u", whole));
    if (info.rank() == 2) looks.push_back(absl::StrCat(slot, info.dim(0) == 1, info.dim(1) == 1));
  }
  return looks;
}

// Images have their own lines, and a product with a vector uses one row or column of a tile.
bool IsSpecial(const Problem& problem) {
  return std::ranges::any_of(problem.tensors(), [](const auto& entry) {
    const auto& [slot, info] = entry;
    return info.storage != Storage::kBuffer ||
           (slot == kOutput && info.rank() > 1 && (info.dim(-1) == 1 || info.dim(-2) == 1));
  });
}

// An operator's problems that can carry a variant, in a random order.
class Carriers {
 public:
  Carriers(const Operator& op, std::vector<Problem> problems, const DeviceInfo& device, Tier tier)
      : dry_run_(op, device), problems_(std::move(problems)), thrifty_(tier != Tier::kFull) {
    Random random(1);
    Shuffle(problems_, random);
  }

  // The variants share a program. Each `turn` starts at another problem. With `like`, those that
  // look like it come first, as they have the programs that users would get.
  std::vector<Batch> Carry(const std::vector<Variant>& variants, size_t turn,
                           const Problem* like) const {
    constexpr int kMostCompared = 16;
    constexpr size_t kStride = 7;
    constexpr int64_t kLongSource = 30000;  // In bytes.
    std::vector<std::pair<int64_t, const Problem*>> order;
    const std::vector<std::string> wanted =
        like != nullptr ? LooksOf(*like) : LooksOf(problems_[0]);
    for (size_t i = 0; i < problems_.size(); ++i) {
      const Problem& problem = problems_[(kStride * turn + i) % problems_.size()];
      int64_t unlike = IsSpecial(problem) ? 100 : 0;
      for (const std::string& look : like != nullptr ? LooksOf(problem) : wanted)
        unlike += std::ranges::count(wanted, look) == 0 ? 1 : 0;
      order.emplace_back(unlike, &problem);
    }
    std::ranges::stable_sort(order, {}, [](const auto& entry) { return entry.first; });
    const Problem* best = nullptr;
    int64_t least_flaws = INT64_MAX;
    for (int compared = 0; const auto& [unlike, problem] : order) {
      const std::optional<ProgramSet> programs = dry_run_.ProgramsOf(*problem, variants[0]);
      if (!programs) continue;
      const int64_t flaws = !IsProduct(*problem) ? CountIdle(*problem, variants[0], *programs)
                            : thrifty_           ? programs->bytes() / kLongSource
                                                 : 0;
      if (flaws < least_flaws && IsNonVacuous(*problem)) {
        best = problem;
        least_flaws = flaws;
      }
      if (least_flaws == 0 ||
          (best != nullptr && ++compared == (IsProduct(*best) ? 4 : kMostCompared)))
        break;
    }
    if (best == nullptr) return {};
    Batch batch;
    for (const Variant& variant : variants) batch.push_back({*best, variant});
    return {batch};
  }

  // Meets each option and each look of a tensor, on the first of `variants` that takes it.
  std::vector<Batch> CarryEachOption(const std::vector<Variant>& variants) const {
    std::vector<Cover::Combination> pool;
    for (const Problem& problem : problems_) {
      std::vector<std::string> words = OptionsIn(problem);
      std::ranges::copy(LooksOf(problem), std::back_inserter(words));
      pool.push_back(Cover::Of(words));
    }
    std::vector<Batch> batches;
    Cover(Cover::kWords).Extend(pool, [&](size_t i) {
      const auto variant = std::ranges::find_if(variants, [&](const Variant& v) {
        return dry_run_.ProgramsOf(problems_[i], v).has_value();
      });
      if (variant == variants.end() || !IsNonVacuous(problems_[i])) return false;
      batches.push_back({{problems_[i], *variant}});
      return true;
    });
    return batches;
  }

 private:
  // The parameters whose halves give the same programs. A vector is narrowed to what divides a row,
  // for instance, and only a transposition has a tile.
  int CountIdle(const Problem& problem, const Variant& variant, const ProgramSet& programs) const {
    int idle = 0;
    for (const auto& [key, value] : WithoutGemmPart(variant).parameters) {
      if (value == 0) continue;
      const auto halved = dry_run_.ProgramsOf(problem, WithValue(variant, key, value / 2));
      idle += halved && halved->sources == programs.sources ? 1 : 0;
    }
    return idle;
  }

  DryRun dry_run_;
  std::vector<Problem> problems_;
  bool thrifty_;  // It avoids long sources, which are slow to compile.
};

class VariantPlanner {
 public:
  VariantPlanner(const DeviceInfo& device, Tier tier) : device_(device), tier_(tier) {}

  absl::Status AddOperator(const Operator& op) {
    TESSERA_ASSIGN_OR_RETURN(std::vector<Problem> problems, CarriersOf(op, device_));
    if (!problems.empty())
      carriers_[op.name()] =
          std::make_shared<const Carriers>(op, std::move(problems), device_, tier_);
    TESSERA_ASSIGN_OR_RETURN(const auto written, WrittenBatches(op, device_, Tier::kDefault));
    const DryRun dry_run(op, device_);
    for (const Batch& batch : written) {
      if (!IsEmpty(batch[0].problem)) swept_.push_back(dry_run.VariantOf(batch[0]));
    }
    return absl::OkStatus();
  }

  std::map<std::string, std::vector<BatchMaker>> Plan(std::span<const FoundVariant> all) && {
    std::map<std::string, std::vector<const FoundVariant*>> by_method;
    std::map<std::string, std::vector<const FoundVariant*>> by_program;
    std::map<std::string, std::map<std::string, std::vector<Variant>>> by_operator_and_method;
    std::set<std::string> families;
    for (const FoundVariant& found : all) {
      const std::string& op = found.problem.op().name();
      if (found.typical) {
        if (tier_ != Tier::kQuick || families.insert(found.variant.family).second)
          Add(found, {found.variant}, /*alike=*/tier_ == Tier::kFull);
        continue;
      }
      by_method[MethodOf(found.variant)].push_back(&found);
      by_operator_and_method[op][MethodOf(found.variant)].push_back(found.variant);
      if (tier_ == Tier::kFull && !found.goals.empty()) {
        const Variant program = WithoutLaunchHints(WithoutGemmPart(found.variant));
        by_program[op + found.variant.family + FormatVariant(program)].push_back(&found);
      }
    }
    for (const auto& [program, same] : by_program) {
      std::vector<Variant> variants;
      for (const FoundVariant* found : same) variants.push_back(found->variant);
      Add(*same[0], variants, /*alike=*/false);
    }
    for (const auto& [method, found] : by_method) AddPairs(method, found);
    for (const auto& [op, methods] : by_operator_and_method) {
      if (tier_ != Tier::kFull || methods.size() < 2 || !carriers_.contains(op)) continue;
      for (const auto& [method, variants] : methods)
        plan_[op].emplace_back([c = carriers_[op], v = variants] { return c->CarryEachOption(v); });
    }
    return std::move(plan_);
  }

 private:
  void Add(const FoundVariant& found, std::vector<Variant> variants, bool alike) {
    // The slices are a kernel argument, and a small problem cannot fill many.
    constexpr int kMostSlices = 5;
    const std::string& op = found.problem.op().name();
    if (!carriers_.contains(op)) return;
    for (Variant& variant : variants) {
      if (ParameterOf(variant, "split") > kMostSlices)
        variant.parameters["split"] = IsProduct(found.problem) ? kMostSlices : 4;
    }
    swept_.push_back(variants[0]);
    plan_[op].emplace_back([carriers = carriers_[op], variants, turn = plan_[op].size(),
                            like = alike ? std::optional(found.problem) : std::nullopt] {
      return carriers->Carry(variants, turn, like ? &*like : nullptr);
    });
  }

  // The candidates are the found variants with one parameter changed, or many.
  void AddPairs(const std::string& method, std::span<const FoundVariant* const> found) {
    constexpr size_t kRandomCandidates = 3000;
    constexpr size_t kHintsOfABatch = 4;
    const Levels levels(found, tier_);
    std::vector<std::pair<const FoundVariant*, Variant>> candidates;
    std::vector<Cover::Combination> pool;
    std::set<std::pair<const FoundVariant*, Cover::Combination>> seen;
    const auto propose = [&](const FoundVariant* from, const Variant& variant) {
      Cover::Combination words = Cover::Of(levels.WordsOf(variant));
      if (!seen.emplace(from, words).second) return;
      candidates.emplace_back(from, variant);
      pool.push_back(std::move(words));
    };
    Random random(1);
    for (size_t i = 0; i < std::min(kRandomCandidates, 100 * found.size()); ++i) {
      const FoundVariant* from = Pick(found, random);
      Variant variant = from->variant;
      const double share = random.Real(0, 1.5);
      for (const auto& [key, values] : levels.least()) {
        const bool changes = random.Real(0, 1) < share;
        variant =
            WithValue(variant, key, changes ? Pick(values, random) : levels.LevelOf(variant, key));
      }
      propose(from, variant);
    }
    Cover cover(Cover::kPairs);
    for (const Variant& variant : swept_) {
      // A method's name alone leaves its parameters to the heuristic.
      if (MethodOf(variant) == method && !variant.parameters.empty())
        cover.Note(Cover::Of(levels.WordsOf(variant)));
    }
    std::vector<Variant::Parameters> hints;
    for (const FoundVariant* one : found) {
      Variant::Parameters hint = WithoutGemmPart(one->variant).parameters;
      std::erase_if(hint, [](const auto& entry) { return !entry.first.starts_with("local_"); });
      if (std::ranges::count(hints, hint) == 0) hints.push_back(hint);
    }
    size_t turn = 0;
    const auto take = [&](size_t i) {
      const auto& [from, variant] = candidates[i];
      if (!DryRun(from->problem.op(), device_).Write(from->problem, variant).ok()) return false;
      // Launch hints change no program, so they are dealt out over the cases.
      std::vector<Variant> variants;
      while (variants.size() < std::min(kHintsOfABatch, hints.size())) {
        const Variant::Parameters& hint = hints[turn++ % hints.size()];
        variants.push_back(hints.size() > 1 ? WithoutLaunchHints(variant) : variant);
        variants.back().parameters.insert(hint.begin(), hint.end());
      }
      Add(*from, variants, /*alike=*/false);
      return true;
    };
    cover.Extend(pool, take);
    candidates.clear();
    pool.clear();
    seen.clear();
    for (size_t i = 0; i < found.size(); ++i) {
      propose(found[i], found[i]->variant);
      for (const auto& [key, values] : levels.least()) {
        for (size_t j = 0; (found.size() < 200 || i % 16 == 0) && j < values.size(); ++j)
          propose(found[i], WithValue(found[i]->variant, key, values[j]));
      }
    }
    cover.Extend(pool, take);
  }

  const DeviceInfo& device_;
  Tier tier_;
  std::map<std::string, std::shared_ptr<const Carriers>> carriers_;  // By operator.
  std::vector<Variant> swept_;
  std::map<std::string, std::vector<BatchMaker>> plan_;
};

}  // namespace

absl::StatusOr<std::map<std::string, std::vector<BatchMaker>>> PlanVariantBatches(
    const OperatorGroup& group, const DeviceInfo& device, Tier tier) {
  TESSERA_ASSIGN_OR_RETURN(const auto found, SurveyVariants(group, device, tier));
  VariantPlanner planner(device, tier);
  for (const Operator& op : group) {
    if (!found.empty()) TESSERA_RETURN_IF_ERROR(planner.AddOperator(op));
  }
  return std::move(planner).Plan(found);
}

Levels::Levels(std::span<const FoundVariant* const> found, Tier tier) {
  std::map<std::string, std::multiset<int>> values;
  for (const FoundVariant* one : found) {
    for (const auto& [key, value] : WithoutLaunchHints(WithoutGemmPart(one->variant)).parameters)
      values[key].insert(value);
  }
  for (const auto& [key, given] : values) {
    std::set<int> distinct(given.begin(), given.end());
    if (given.size() < found.size()) distinct.insert(kUnset);
    for (size_t index = 0; const int value : distinct) {
      if (tier == Tier::kFull || index < 2 || index == 1 + distinct.size() / 2)
        least_[key].push_back(value);
      ++index;
    }
  }
}

int Levels::LevelOf(const Variant& variant, const std::string& parameter) const {
  const std::vector<int>& least = least_.at(parameter);
  const auto given = variant.parameters.find(parameter);
  const int value = given == variant.parameters.end() ? kUnset : given->second;
  const auto above = std::ranges::upper_bound(least, value);
  return above == least.begin() ? value : *(above - 1);
}

std::vector<std::string> Levels::WordsOf(const Variant& variant) const {
  std::vector<std::string> words;
  words.reserve(least_.size());
  for (const auto& [key, values] : least_)
    words.push_back(absl::StrCat(key, "=", LevelOf(variant, key)));
  return words;
}

Variant WithValue(Variant variant, const std::string& parameter, int value) {
  variant.parameters[parameter] = value;
  if (value == Levels::kUnset) variant.parameters.erase(parameter);
  return variant;
}

}  // namespace tessera::conformance

#include "conformance/generate/variants/pairwise.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "conformance/generate/case_traits.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/inputs/formula.h"
#include "conformance/inputs/random.h"

namespace tessera::conformance {
namespace {

// In bytes. A long source is slow to write, and a very long one takes a CPU's compiler many
// seconds.
constexpr int64_t kLongSource = 12000;
constexpr int64_t kLongestWanted = 40000;

// Such a product uses one row or column of a tile, however it is resized.
bool IsProductWithAVector(const Problem& problem) {
  const Formula formula = FormulaOf(problem);
  if (formula.kind != Formula::Kind::kProducts) return false;
  const TensorInfo& dst = problem.tensor(kOutput);
  return problem.tensor(formula.lhs).rank() < 2 || problem.tensor(formula.rhs).rank() < 2 ||
         dst.dim(-1) == 1 || dst.dim(-2) == 1;
}

// Makes the batches of one family.
class PairCoverer {
 public:
  PairCoverer(std::span<const FoundVariant> found_variants, const Levels& levels,
              const std::string& family, const DeviceInfo& device, std::set<LevelPair>& covered)
      : levels_(levels),
        family_(family),
        parameters_(levels.families().at(family)),
        device_(device),
        covered_(covered) {
    Random random(1);
    for (const FoundVariant& found : found_variants) {
      if (WithoutGemmPart(found.variant).family != family) continue;
      carriers_.push_back({&found});
      std::swap(carriers_.back(), carriers_[random.Between(0, std::ssize(carriers_) - 1)]);
      Variant::Parameters hint = WithoutGemmPart(found.variant).parameters;
      std::erase_if(hint, [](const auto& entry) { return !IsLaunchHint(entry.first); });
      hints_.insert(hint);
    }
  }

  // The parameters with the most levels go first, as the others fit in beside them.
  void Cover(std::vector<Batch>& batches) {
    std::vector<LevelPair> wanted;
    for (const auto& [a, a_levels] : parameters_) {
      for (const auto& [b, b_levels] : parameters_) {
        for (int i = 0; i < std::ssize(a_levels) * std::ssize(b_levels); ++i) {
          const auto count = static_cast<int>(b_levels.size());
          if (a < b || (a == b && i / count == i % count))
            wanted.push_back({family_, a, i / count, b, i % count});
        }
      }
    }
    std::ranges::stable_sort(wanted, {}, [&](const LevelPair& pair) {
      return pair.first == pair.second ? 0
                                       : -std::ssize(parameters_.at(pair.first)) *
                                             std::ssize(parameters_.at(pair.second));
    });
    for (const LevelPair& pair : wanted) {
      if (covered_.contains(pair)) continue;
      std::optional<Case> c = CaseFor(pair, /*any_values=*/false);
      if (!c) c = CaseFor(pair, /*any_values=*/true);
      if (!c) continue;
      for (const LevelPair& met : levels_.PairsIn(*c->variant)) covered_.insert(met);
      batches.push_back(WithHints(*c));
    }
  }

 private:
  // A found variant and its problem, on which a pair of levels can be tried.
  struct Carrier {
    const FoundVariant* found;
    std::optional<Problem> problem;  // The found variant's, scaled down.
    std::optional<bool> non_vacuous;
  };

  // The least value of a level is the quickest to build.
  Variant AtLevel(const Variant& variant, const std::string& parameter, int level) const {
    return WithValue(variant, parameter, parameters_.at(parameter)[level].front());
  }

  // The variant at both levels: with their least values, or else with each other choice of values.
  std::vector<Variant> AtPair(const Variant& variant, const LevelPair& pair,
                              bool any_values) const {
    std::vector<Variant> variants;
    for (const int first : parameters_.at(pair.first)[pair.first_level]) {
      for (const int second : parameters_.at(pair.second)[pair.second_level]) {
        if (pair.first == pair.second && first != second) continue;
        variants.push_back(WithValue(WithValue(variant, pair.first, first), pair.second, second));
      }
    }
    if (any_values) return {variants.begin() + 1, variants.end()};
    return {variants.front()};
  }

  // Takes the hints in turn, a few for each batch.
  Batch WithHints(const Case& c) {
    constexpr size_t kHintsOfABatch = 4;
    Batch batch;
    for (size_t i = 0; i < std::min(kHintsOfABatch, hints_.size()); ++i) {
      Variant variant = hints_.size() > 1 ? WithoutLaunchHints(*c.variant) : *c.variant;
      const Variant::Parameters& hint =
          *std::next(hints_.begin(), static_cast<int64_t>(turn_++ % hints_.size()));
      variant.parameters.insert(hint.begin(), hint.end());
      batch.push_back({c.problem, variant});
    }
    return batch;
  }

  // Whether the parameter's value changes the programs. It may not: a vector is narrowed to what
  // divides a row, for instance, and only a transposition has a tile.
  bool ParameterMatters(const DryRun& dry_run, const Case& c, const ProgramSet& programs,
                        const std::string& parameter) const {
    const int level = levels_.LevelOf(*c.variant, parameter);
    if (level <= 0) return true;
    const std::optional<ProgramSet> lower = dry_run.ProgramsOf(
        c.problem, WithValue(*c.variant, parameter, parameters_.at(parameter)[level - 1].back()));
    return !lower || lower->sources != programs.sources;
  }

  std::optional<Case> CaseFor(const LevelPair& pair, bool any_values) {
    constexpr int kMostAccepted = 24;
    const auto has = [&](const Carrier* carrier, const std::string& parameter, int level) {
      return levels_.LevelOf(carrier->found->variant, parameter) == level;
    };
    std::vector<Carrier*> nearest;
    // Those that have both levels, then either, then any.
    for (const int needed : {3, 1, 2, 0}) {
      int taken = 0;
      for (Carrier& carrier : carriers_) {
        if ((has(&carrier, pair.first, pair.first_level) ? 1 : 0) +
                (has(&carrier, pair.second, pair.second_level) ? 2 : 0) !=
            needed)
          continue;
        nearest.push_back(&carrier);
        if (++taken == kMostAccepted) break;
      }
    }
    std::ranges::stable_partition(nearest, [](const Carrier* carrier) {
      return !IsProductWithAVector(carrier->found->problem);
    });
    std::optional<Case> best;
    int64_t best_bytes = INT64_MAX;  // Among those that show both values.
    int accepted = 0;
    for (Carrier* carrier : nearest) {
      const FoundVariant& found = *carrier->found;
      if (!carrier->problem)
        carrier->problem = ScaledDown(found.problem, ElementBudgetFor(found.variant));
      if (carrier->non_vacuous == false ||
          ElementsOf(*carrier->problem) > 4 * ElementBudgetFor(found.variant))
        continue;
      const DryRun& dry_run =
          dry_runs_.try_emplace(found.problem.op().name(), found.problem.op(), device_)
              .first->second;
      std::vector<Variant> variants = AtPair(found.variant, pair, any_values);
      for (Variant& variant : variants) {
        if (const auto split = variant.parameters.find("split"); split != variant.parameters.end())
          split->second = std::min(split->second, 4);
      }
      if (has(carrier, pair.first, pair.first_level) &&
          has(carrier, pair.second, pair.second_level))
        variants.push_back(found.variant);
      Case c = {*carrier->problem};
      std::optional<ProgramSet> programs;
      for (size_t i = 0; i < variants.size() && !programs; ++i)
        programs = dry_run.ProgramsOf(c.problem, *(c.variant = variants[i]));
      if (!programs) continue;
      if (!carrier->non_vacuous) carrier->non_vacuous = IsNonVacuous(c.problem);
      if (!*carrier->non_vacuous) continue;
      const int64_t bytes = programs->bytes();
      const bool matters = bytes > kLongSource || IsProduct(c.problem) ||
                           (ParameterMatters(dry_run, c, *programs, pair.first) &&
                            ParameterMatters(dry_run, c, *programs, pair.second));
      if (!best || (matters && bytes < best_bytes)) best = c;
      if (matters) best_bytes = std::min(best_bytes, bytes);
      accepted += bytes > kLongSource ? kMostAccepted / 4 : 1;
      if (best_bytes <= kLongestWanted || accepted >= kMostAccepted) break;
    }
    if (best) best->variant = Filled(*best, pair);
    return best;
  }

  // Sets the other parameters to the levels that cover the most new pairs, as far as that is legal.
  Variant Filled(const Case& c, const LevelPair& pair) {
    Variant filled = *c.variant;
    std::vector<std::string> settled = {pair.first, pair.second};
    for (const auto& [parameter, levels] : parameters_) {
      if (std::ranges::count(settled, parameter) > 0) continue;
      const auto gain = [&, &parameter = parameter](int level) {
        return std::ranges::count_if(settled, [&](const std::string& other) {
          const int theirs = levels_.LevelOf(filled, other);
          return !covered_.contains(other < parameter
                                        ? LevelPair{family_, other, theirs, parameter, level}
                                        : LevelPair{family_, parameter, level, other, theirs});
        });
      };
      int best = std::max(levels_.LevelOf(filled, parameter), 0);
      for (int level = 0; level < std::ssize(levels); ++level)
        best = gain(level) > gain(best) ? level : best;
      filled = AtLevel(filled, parameter, best);
      settled.push_back(parameter);
    }
    // A refusal comes before any kernel is written, so it costs little.
    const DryRun& dry_run = dry_runs_.at(c.problem.op().name());
    const auto undone = [&](const Variant& variant, const std::string& parameter) {
      const auto own = c.variant->parameters.find(parameter);
      return WithValue(variant, parameter,
                       own == c.variant->parameters.end() ? Levels::kUnset : own->second);
    };
    const auto serves = [&](const Variant& variant) {
      const std::optional<ProgramSet> programs = dry_run.ProgramsOf(c.problem, variant);
      return programs && programs->bytes() <= kLongestWanted;
    };
    for (; settled.size() > 2; settled.pop_back()) {
      if (serves(filled)) return filled;
      for (size_t i = 2; i < settled.size(); ++i) {
        Variant nearly = undone(filled, settled[i]);
        if (nearly != filled && serves(nearly)) return nearly;
      }
      filled = undone(filled, settled.back());
    }
    return *c.variant;
  }

  const Levels& levels_;
  const std::string& family_;
  const Levels::Family& parameters_;
  const DeviceInfo& device_;
  std::set<LevelPair>& covered_;
  std::vector<Carrier> carriers_;
  std::map<std::string, DryRun> dry_runs_;  // By operator.
  std::set<Variant::Parameters> hints_;
  size_t turn_ = 0;
};

}  // namespace

Levels::Levels(std::span<const FoundVariant> found_variants, Grain grain) {
  std::map<std::string, std::map<std::string, std::set<int>>> values;
  std::vector<Variant> variants;
  for (const FoundVariant& found : found_variants) {
    const Variant& variant =
        variants.emplace_back(WithoutLaunchHints(WithoutGemmPart(found.variant)));
    for (const auto& [parameter, value] : variant.parameters)
      values[variant.family][parameter].insert(value);
  }
  for (const Variant& variant : variants) {
    for (auto& [parameter, found] : values[variant.family]) {
      if (!variant.parameters.contains(parameter)) found.insert(kUnset);
    }
  }
  for (const auto& [family, parameters] : values) {
    Family& own = families_[family];
    for (const auto& [parameter, found] : parameters) {
      std::vector<std::vector<int>>& levels = own[parameter];
      size_t index = 0;
      for (const int value : found) {
        if (grain == Grain::kEachValue || index < 2 || index == 1 + found.size() / 2)
          levels.emplace_back();
        levels.back().push_back(value);
        ++index;
      }
    }
  }
}

int Levels::LevelOf(const Variant& variant, const std::string& parameter) const {
  const std::vector<std::vector<int>>& levels =
      families_.at(variant.family.substr(0, variant.family.find('.'))).at(parameter);
  const auto given = variant.parameters.find(parameter);
  const int value = given == variant.parameters.end() ? kUnset
                    : parameter == "split"            ? std::min(given->second, 2)
                                                      : given->second;
  for (int level = 0; level < std::ssize(levels); ++level) {
    if (value >= levels[level].front() && value <= levels[level].back()) return level;
  }
  // A written variant may spell out a default, which is the 0 or 1 that listings leave out.
  return levels[0][0] == kUnset && value <= 1 ? 0 : -1;
}

std::vector<LevelPair> Levels::PairsIn(const Variant& variant) const {
  const auto family = families_.find(WithoutGemmPart(variant).family);
  std::vector<LevelPair> pairs;
  // A method's name alone leaves its parameters to the heuristic.
  if (family == families_.end() || variant.parameters.empty()) return pairs;
  for (const auto& [a, a_levels] : family->second) {
    for (const auto& [b, b_levels] : family->second) {
      const LevelPair pair = {family->first, a, LevelOf(variant, a), b, LevelOf(variant, b)};
      if (a <= b && pair.first_level >= 0 && pair.second_level >= 0) pairs.push_back(pair);
    }
  }
  return pairs;
}

Variant WithValue(Variant variant, const std::string& parameter, int value) {
  variant.parameters[parameter] = value;
  if (value == Levels::kUnset) variant.parameters.erase(parameter);
  return variant;
}

std::vector<Batch> CoverPairs(std::span<const FoundVariant> found_variants, const Levels& levels,
                              std::span<const Variant> swept, const DeviceInfo& device) {
  std::set<LevelPair> covered;
  for (const Variant& variant : swept) {
    for (const LevelPair& pair : levels.PairsIn(variant)) covered.insert(pair);
  }
  std::vector<Batch> batches;
  for (const auto& [family, parameters] : levels.families())
    PairCoverer(found_variants, levels, family, device, covered).Cover(batches);
  return batches;
}

}  // namespace tessera::conformance

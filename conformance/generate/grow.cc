#include "conformance/generate/grow.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "conformance/check/variant_tile.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/numbers.h"
#include "conformance/generate/variants.h"
#include "conformance/inputs/formula.h"
#include "conformance/inputs/random.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

using Kind = Numbers::Kind;

// The most cases of each kind for one set of programs, by tier.
struct CaseCounts {
  size_t tails;
  size_t edges;
};
constexpr CaseCounts kCaseCounts[] = {{4, 3}, {16, 12}, {20, 20}};
constexpr size_t kLeastTailCases = 6;
constexpr int64_t kLargestGrown = 1 << 20;  // In elements.
constexpr int64_t kRoomForEdges = 4;        // Times the elements of a tail case.
// Long enough for a sum's loop to run many rounds, and for a loss of precision to show.
constexpr int64_t kLongSum = 300;

struct Change {
  size_t number;
  int64_t value;
};

// What is known of one number, and the values that it has yet to take.
struct Freedom {
  bool Allows(int64_t value) const {
    return value >= low && value <= high && !refused.contains(std::gcd(value, kSpecialisedDivisor));
  }

  int64_t step = 0;  // Between the values that keep the programs. 0 if the programs fix it.
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
  std::set<int64_t> refused;  // Alignments that need another program.
  Dims near;
  Dims far;
};

class Grower {
 public:
  Grower(const DryRun& dry_run, const Problem& base, Variant variant, ProgramSet programs,
         Random& random)
      : dry_run_(dry_run),
        base_(base),
        variant_(std::move(variant)),
        programs_(std::move(programs)),
        numbers_(base),
        least_(numbers_.own()),
        free_(least_.size()),
        random_(random) {}

  std::vector<Problem> Grow(CaseCounts counts, int compute_units, bool thorough) && {
    for (size_t i = 0; i < numbers_.dimension_count(); ++i) LearnStep(i);
    Descend();
    const Problem least = *With(least_);
    // A program that only large problems have gets a few cases too.
    const bool large = IsEmpty(least) || CostOf(least) > 8 * ElementBudgetFor(variant_);
    if (large) counts = {CostOf(least) <= kLargestGrown && thorough ? size_t{3} : 0, 0};
    if (counts.tails == 0) return {};
    budget_ = std::max(ElementBudgetFor(variant_), 2 * CostOf(least));
    ones_ = CountOnes(least);
    if (thorough) LearnArguments();
    bool any_free = false;
    for (size_t i = 0; i < free_.size(); ++i) {
      if (free_[i].step == 0) continue;
      any_free = true;
      free_[i].near = NearValues(i);
      if (i < numbers_.dimension_count() && !IsOuter(i)) free_[i].far = FarValues(i);
    }
    size_t tails = kLeastTailCases;
    for (const Freedom& freedom : free_) tails = std::max(tails, freedom.near.size());
    for (size_t turn = 0; any_free && turn < std::min(tails, counts.tails); ++turn)
      AddDrawn(turn, /*far=*/false);
    const auto has_far = [](const Freedom& freedom) { return !freedom.far.empty(); };
    for (size_t turn = 0; turn < counts.edges && std::ranges::any_of(free_, has_far); ++turn)
      AddDrawn(turn, /*far=*/true);
    if (thorough && !large) AddCorners(compute_units);
    return std::move(found_);
  }

 private:
  enum class Role { kRows, kColumns, kDepth, kBatch };

  std::optional<Problem> With(const Dims& values) const { return numbers_.With(values, pitch_); }

  // Each launch costs more than a small case's arithmetic.
  bool KeepsPrograms(const Problem& problem) const {
    const std::optional<ProgramSet> own = dry_run_.ProgramsOf(problem, variant_);
    return own && own->sources == programs_.sources && own->launches <= 2 * programs_.launches + 8;
  }

  // Makes those of the changes that keep the programs, and finds them by bisection.
  void Apply(std::span<const Change> changes, Dims& values, bool learns) {
    if (changes.empty()) return;
    Dims next = values;
    for (const Change& change : changes) next[change.number] = change.value;
    const std::optional<Problem> problem = With(next);
    if (problem && KeepsPrograms(*problem)) {
      values = std::move(next);
    } else if (changes.size() > 1) {
      Apply(changes.first(changes.size() / 2), values, learns);
      Apply(changes.subspan(changes.size() / 2), values, learns);
    } else if (const auto [i, value] = changes[0]; problem && learns) {
      const int64_t alignment = std::gcd(value, kSpecialisedDivisor);
      if (i < numbers_.dimension_count() && value > 1 &&
          alignment != std::gcd(values[i], kSpecialisedDivisor)) {
        free_[i].refused.insert(alignment);
      } else if (value > values[i]) {
        free_[i].high = value - 1;
      } else {
        free_[i].low = value + 1;
      }
    }
  }

  // Often the programs depend on a row's alignment rather than its length. Then rows are padded.
  void LearnStep(size_t i) {
    const int64_t own = least_[i];
    for (const bool down : {true, false}) {
      for (int64_t step = 1; step <= kSpecialisedDivisor; step *= 2) {
        Dims next = least_;
        next[i] += down ? -step : step;
        const std::optional<Problem> problem = next[i] > 1 ? With(next) : std::nullopt;
        if (!problem) continue;
        if (!KeepsPrograms(*problem)) {
          const auto padded = step == 1 ? numbers_.With(next, Pitch::kSameAlignment) : problem;
          if (!padded || padded->tensors() == problem->tensors() || !KeepsPrograms(*padded)) {
            if (own == 1) return;
            continue;
          }
          pitch_ = Pitch::kSameAlignment;
        }
        free_[i].step = step;
        return;
      }
    }
  }

  // The nearest value to `wanted` that is a whole number of steps from the dimension's own.
  int64_t Snapped(size_t i, int64_t wanted, bool upwards = true) const {
    const int64_t step = free_[i].step;
    const int64_t past = ((wanted - numbers_.own()[i]) % step + step) % step;
    return wanted - past + (upwards && past > 0 ? step : 0);
  }

  // Makes the dimensions as small as the programs allow, but above 1.
  void Descend() {
    Dims floors(numbers_.dimension_count(), 2);
    for (int round = 0; round < 4; ++round) {
      std::vector<Change> changes;
      for (size_t i = 0; i < floors.size(); ++i) {
        if (free_[i].step == 0 || (round > 0 && least_[i] <= 2 * floors[i])) continue;
        const double middle = std::sqrt(static_cast<double>(floors[i] * least_[i]));
        const int64_t value = Snapped(i, round == 0 ? 2 : static_cast<int64_t>(middle));
        if (value != least_[i]) changes.push_back({i, floors[i] = value});
      }
      Apply(changes, least_, /*learns=*/false);
    }
  }

  // One neighbouring value tells whether the kernels take a number as an argument.
  void LearnArguments() {
    std::vector<Change> changes;
    Dims values = least_;
    for (size_t i = numbers_.dimension_count(); i < values.size(); ++i) {
      for (const int64_t value : {least_[i] + 1, least_[i] - 1}) {
        Dims next = values;
        next[i] = value;
        if (numbers_.all()[i].kind != Kind::kGap && !With(next)) continue;
        changes.push_back({i, value});
        break;
      }
    }
    Apply(changes, values, /*learns=*/false);
    for (const Change& change : changes)
      free_[change.number].step = values[change.number] == change.value ? 1 : 0;
  }

  // No kernel tiles these dimensions, so a few values do, and leave the elements to the others.
  bool IsOuter(size_t i) const {
    const std::string& name = numbers_.all()[i].name;
    if (name == "n") return base_.Find("src") != nullptr;
    if (name == "batch") return base_.Find("a") != nullptr || base_.Find("query") != nullptr;
    return name == "d" || name == "groups" || name.ends_with("heads") ||
           (name.size() == 2 && name[0] == 'k');
  }

  // In a random order, because numbers that rose together would hide a kernel that confuses them.
  Dims NearValues(size_t i) {
    const auto& [kind, name, index] = numbers_.all()[i];
    const int64_t own = least_[i];
    std::pair<int64_t, int64_t> range = {own < 0 ? own - 3 : std::max<int64_t>(own - 3, 0),
                                         own + 3};
    if (kind == Kind::kDimension) range = {own, own + (IsOuter(i) ? 3 : kSpecialisedDivisor - 1)};
    // Whole tiles then lie in the padding.
    if (name == "pad" && kind == Kind::kAttribute) range = {0, own + 8};
    if (kind == Kind::kZeroPoint) range = {own - 5, own + 5};
    if (kind == Kind::kTies) range = {0, 2};
    Dims values;
    for (int64_t value = range.first; value <= range.second; value += free_[i].step) {
      if (kind != Kind::kZeroPoint || value != 0) values.push_back(value);
    }
    if (kind == Kind::kDimension && values.size() < 3)
      values.push_back(values.back() + free_[i].step);
    Shuffle(values, random_);
    return values;
  }

  // Which of a product's m, n and k the dimension is part of, by the tensors that grow with it.
  Role RoleOf(size_t i) const {
    Dims next = least_;
    next[i] += 4 * free_[i].step;
    const Problem before = *With(least_);
    const Problem after = With(next).value_or(before);
    const auto grows = [&](const std::string& slot) {
      return after.tensor(slot).elements() > before.tensor(slot).elements();
    };
    const Formula formula = FormulaOf(base_);
    if (!grows(kOutput)) return Role::kDepth;
    if (!grows(formula.rhs)) return Role::kRows;
    return grows(formula.lhs) ? Role::kBatch : Role::kColumns;
  }

  // The extents at which the variant's work passes to another vector, work-item, step or group.
  Dims EdgesOf(size_t i) const {
    constexpr int64_t kWarpRows = 16;
    const VariantTile tile = VariantTile::Of(variant_);
    const auto get = [&](const char* key) { return ParameterOf(variant_, key); };
    if (!IsProduct(base_)) {
      return {get("lanes") * get("width"),
              get("tile"),
              get("warps") * kWarpRows,
              get("keys"),
              get("keys") * (2 * get("stages") + 1),
              get("keys") * get("stages"),
              64};
    }
    const Role role = RoleOf(i);
    if (role == Role::kRows) return {tile.group_m, tile.m, (tile.band + 1) * tile.m};
    // A depthwise kernel's columns run across its batch of groups.
    if (role != Role::kDepth)
      return role == Role::kColumns || tile.n <= 16 ? Dims{tile.group_n, tile.n, 32} : Dims();
    // The depth ends in each step that fills the pipeline, and it wraps in each slice.
    Dims edges = {tile.k, kLongSum, (2 * tile.stages + 1) * tile.k * tile.split,
                  tile.split * tile.k};
    for (int64_t stage = 2; stage <= tile.stages + 1; ++stage) edges.push_back(stage * tile.k);
    return edges;
  }

  // The most telling come first: just past each edge, then short of it and at it, then twice it.
  Dims FarValues(size_t i) const {
    const Dims edges = EdgesOf(i);
    Dims values;
    const auto add = [&](int64_t wanted, bool upwards) {
      const int64_t value = Snapped(i, wanted, upwards);
      if (value >= least_[i] + kSpecialisedDivisor && std::ranges::count(values, value) == 0)
        values.push_back(value);
    };
    for (const int64_t edge : edges) add(edge + 1, /*upwards=*/true);
    if (!IsProduct(base_)) add(kLongSum + 1, /*upwards=*/true);
    for (const int64_t edge : edges) {
      add(edge - 1, /*upwards=*/false);
      add(edge, /*upwards=*/true);
    }
    if (!IsProduct(base_)) add(4 * kLongSum + 1, /*upwards=*/true);
    for (const int64_t edge : edges) add(2 * edge + 1, /*upwards=*/true);
    return values;
  }

  // Takes one of the first few of `pending` that the operator accepts within `most` elements.
  bool Draw(size_t i, Dims& pending, int64_t most, Dims& values) {
    std::erase_if(pending, [&](int64_t value) { return !free_[i].Allows(value); });
    for (size_t j = 0; j < std::min<size_t>(pending.size(), 3); ++j) {
      Dims next = values;
      next[i] = pending[j];
      const bool sizes = numbers_.all()[i].kind <= Kind::kAttribute;
      const std::optional<Problem> problem = sizes ? With(next) : std::nullopt;
      if (sizes && (!problem || IsEmpty(*problem) != IsEmpty(base_) ||
                    CountOnes(*problem) > ones_ || CostOf(*problem) > most))
        continue;
      values = std::move(next);
      pending.erase(pending.begin() + static_cast<int64_t>(j));
      return true;
    }
    if (!pending.empty()) std::ranges::rotate(pending, pending.begin() + 1);
    return false;
  }

  // The numbers share a case's elements, so they take turns at choosing first.
  void AddDrawn(size_t turn, bool far) {
    std::vector<size_t> order(free_.size());
    std::iota(order.begin(), order.end(), 0);
    Shuffle(order, random_);
    std::ranges::stable_sort(order, {}, [&](size_t i) {
      const int64_t waiting = far ? std::ssize(free_[i].far)
                                  : std::ssize(free_[i].near) * std::min<int64_t>(free_[i].step, 4);
      return std::pair(std::max(numbers_.all()[i].kind, Kind::kAttribute), -waiting / 4);
    });
    Dims values = least_;
    std::vector<size_t> rest;
    for (const size_t i : order) {
      Dims& pending = free_[i].far;
      const bool first = values == least_;
      if (far && Draw(i, pending, (first ? kRoomForEdges : 2) * budget_, values)) continue;
      if (far && first && !pending.empty()) pending.pop_back();
      rest.push_back(i);
    }
    for (const size_t i : rest) {
      // Half of the cases stay as dense as they were written.
      if (free_[i].step == 0 || (numbers_.all()[i].kind == Kind::kGap && turn % 2 == 1)) continue;
      if (free_[i].near.empty()) free_[i].near = NearValues(i);
      Draw(i, free_[i].near, (far ? 2 : 1) * budget_, values);
    }
    if (Add(values)) return;
    // Padding or a zero point may have left the output constant.
    std::copy(least_.begin() + static_cast<int64_t>(numbers_.dimension_count()), least_.end(),
              values.begin() + static_cast<int64_t>(numbers_.dimension_count()));
    Add(values);
  }

  // Adds as much of `wanted` as keeps the programs. Returns false if that is vacuous.
  bool Add(const Dims& wanted) {
    std::vector<Change> changes;
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i] != least_[i]) changes.push_back({i, wanted[i]});
    }
    Dims values = least_;
    Apply(changes, values, /*learns=*/true);
    if (!seen_.insert(values).second) return true;
    Problem problem = *With(values);
    if (!IsEmpty(problem) && !IsNonVacuous(problem)) return false;
    found_.push_back(std::move(problem));
    return true;
  }

  void AddCorners(int compute_units) {
    const VariantTile tile = VariantTile::Of(variant_);
    const auto dimensions = static_cast<int64_t>(numbers_.dimension_count());
    Dims ones = least_;
    for (int64_t i = 0; i < dimensions; ++i) ones[i] = free_[i].step == 1 ? 1 : ones[i];
    Add(ones);
    for (int64_t i = 0; i < dimensions; ++i) {
      Dims empty = least_;
      empty[i] = 0;
      Add(empty);
    }
    if (!IsProduct(base_)) return;
    // The output fills a whole tile. A persistent kernel's groups each take several.
    const bool persistent = absl::EndsWith(variant_.family, "wgmma");
    std::map<Role, int64_t> sides = {{Role::kRows, tile.m * (persistent ? compute_units : 1)},
                                     {Role::kColumns, tile.n},
                                     {Role::kDepth, tile.k * (persistent ? tile.stages : 1)}};
    Dims whole = least_;
    for (int64_t i = 0; i < dimensions; ++i) {
      if (free_[i].step == 0) continue;
      if (const auto side = sides.extract(RoleOf(i)))
        whole[i] = std::max(least_[i], Snapped(i, side.mapped() + 1));
    }
    Add(whole);
  }

  const DryRun& dry_run_;
  const Problem& base_;
  Variant variant_;
  ProgramSet programs_;
  Numbers numbers_;
  Dims least_;  // The values that each case starts from. They keep the programs.
  std::vector<Freedom> free_;
  Random& random_;
  Pitch pitch_ = Pitch::kTight;
  int64_t budget_ = 0;
  int64_t ones_ = 0;
  std::set<Dims> seen_;
  std::vector<Problem> found_;
};

}  // namespace

Batch Grown(Batch batch, const DeviceInfo& device, Tier tier) {
  if (batch.empty()) return batch;
  const std::string line = FormatCase(batch.front());
  Random random(XXH64(line.data(), line.size(), 0));
  const DryRun dry_run(batch.front().problem.op(), device);
  Batch bases = batch;
  std::ranges::stable_sort(
      bases, {}, [](const Case& c) { return std::pair(IsEmpty(c.problem), CountOnes(c.problem)); });
  std::set<std::string> lines;
  for (const Case& c : bases) lines.insert(FormatProblem(c.problem));
  ProgramSet grown;
  for (const Case& base : bases) {
    std::vector<Variant> variants;
    for (const Case& c : bases) {
      if (FormatProblem(c.problem) == FormatProblem(base.problem))
        variants.push_back(dry_run.VariantOf(c));
    }
    std::optional<ProgramSet> programs = dry_run.ProgramsOf(base.problem, variants[0]);
    if (!programs || grown.Include(*programs)) continue;
    for (Problem& problem : Grower(dry_run, base.problem, variants[0], *programs, random)
                                .Grow(kCaseCounts[static_cast<int>(tier)], device.compute_units,
                                      /*thorough=*/tier != Tier::kQuick)) {
      if (lines.insert(FormatProblem(problem)).second)
        batch.push_back({std::move(problem), variants[batch.size() % variants.size()]});
    }
    if (tier == Tier::kQuick) break;
    grown.sources.merge(programs->sources);
  }
  return batch;
}

int64_t ElementBudgetFor(const Variant& variant) {
  constexpr int64_t kFewElements = 5000;
  const VariantTile tile = VariantTile::Of(variant);
  const auto get = [&](const char* key) { return ParameterOf(variant, key); };
  return std::max({kFewElements, 3 * (tile.m * tile.n + (tile.m + tile.n) * tile.k),
                   8 * get("lanes") * get("width"), 6 * get("tile") * get("tile"),
                   256 * (4 * get("warps") + get("keys") - 5)});
}

}  // namespace tessera::conformance

#include "conformance/generate/grow.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "conformance/check/variant_tile.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/numbers.h"
#include "conformance/generate/tiling.h"
#include "conformance/generate/variants.h"
#include "conformance/inputs/formula.h"
#include "conformance/inputs/random.h"
#include "conformance/sweep/placement.h"
#include "core/math.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

using Kind = Numbers::Kind;

// The most cases of each kind for one set of programs, by tier.
struct CaseCounts {
  size_t tails;
  size_t small;
  size_t edges;
};
constexpr CaseCounts kCaseCounts[] = {{2, 2, 3}, {16, 6, 8}, {20, 8, 16}};
constexpr size_t kLeastTailCases = 8;
constexpr int64_t kLargestGrown = 1 << 20;  // In elements.
constexpr int64_t kRoomForEdges = 4;        // Times the elements of a tail case.
constexpr int64_t kBusyTiles = 2;           // For each compute unit.
constexpr int64_t kMostBusyElements = 1 << 25;

struct Change {
  size_t number;
  int64_t value;
};

// What is known of one number, and the values that it has yet to take.
struct Freedom {
  bool Allows(int64_t value) const {
    return value >= low && value <= high && !refused.contains(std::gcd(value, kSpecialisedDivisor));
  }

  int64_t step = 0;          // Between the values that keep the programs. 0 if the programs fix it.
  Role role = Role::kOuter;  // Only a dimension that has a step has another.
  int64_t side = 0;          // Of its tile, if it takes the lead in tail cases.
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
    // A dimension may have been at the end of its range only because the others were large.
    for (size_t i = 0; i < numbers_.dimension_count() && least_ != numbers_.own(); ++i) {
      if (free_[i].step == 0 && least_[i] > 1 && !IsProduct(base_)) LearnStep(i);
    }
    const Problem least = *With(least_);
    // A program that only large problems have gets a few cases too.
    const bool large = IsEmpty(least) || CostOf(least) > 8 * ElementBudgetFor(variant_);
    if (large) counts = {CostOf(least) <= kLargestGrown && thorough ? size_t{6} : 0, 0, 0};
    if (counts.tails == 0) return {};
    budget_ = std::max(ElementBudgetFor(variant_), 2 * CostOf(least));
    LearnRoles(least);
    thin_ = least_;
    if (thorough && !large) Thin();
    if (thorough) LearnArguments();
    bool any_free = false;
    for (size_t i = 0; i < free_.size(); ++i) {
      if (free_[i].step == 0) continue;
      any_free = true;
      free_[i].near = NearValues(i);
      if (free_[i].role != Role::kOuter) free_[i].far = FarValues(i);
    }
    size_t tails = kLeastTailCases;
    for (const Freedom& freedom : free_) tails = std::max(tails, freedom.near.size());
    for (size_t turn = 0; any_free && turn < std::min(tails, counts.tails); ++turn)
      AddDrawn(turn, large ? Size::kSmall : Size::kTail);
    for (size_t turn = 0; any_free && turn < counts.small; ++turn) AddDrawn(turn, Size::kSmall);
    const auto has_far = [](const Freedom& freedom) { return !freedom.far.empty(); };
    for (size_t turn = 0; turn < counts.edges && std::ranges::any_of(free_, has_far); ++turn)
      AddDrawn(turn, Size::kEdge);
    if (thorough && !large) AddCorners(compute_units);
    return std::move(found_);
  }

 private:
  enum class Size { kTail, kSmall, kEdge };

  std::optional<Problem> With(const Dims& values) const { return numbers_.With(values, pitch_); }

  // Each launch costs more than a small case's arithmetic.
  bool KeepsPrograms(const Problem& problem) const {
    const std::optional<ProgramSet> own = dry_run_.ProgramsOf(problem, variant_);
    return own && own->sources == programs_.sources && own->launches <= 3 * programs_.launches + 32;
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
      // The limit may be on a product of several numbers.
      const auto keeps_alone = [&](int64_t tried) {
        Dims alone = least_;
        alone[i] = tried;
        const std::optional<Problem> own = alone == next ? std::nullopt : With(alone);
        return own && KeepsPrograms(*own);
      };
      // The alignment is to blame only if the size alone is not.
      if (i < numbers_.dimension_count() && value > 1 &&
          alignment != std::gcd(least_[i], kSpecialisedDivisor) &&
          keeps_alone(NearestWithSameAlignment(least_[i], value, value > least_[i]))) {
        free_[i].refused.insert(alignment);
        return;
      }
      if (keeps_alone(value)) return;
      if (value > values[i]) {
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
      for (int64_t step = 1; step <= (own == 1 ? 1 : kSpecialisedDivisor); step *= 2) {
        Dims next = least_;
        next[i] += down ? -step : step;
        const std::optional<Problem> problem = next[i] > 1 ? With(next) : std::nullopt;
        if (!problem) continue;
        if (!KeepsPrograms(*problem)) {
          const auto padded = step == 1 ? numbers_.With(next, Pitch::kSameAlignment) : problem;
          if (!padded || padded->tensors() == problem->tensors() || !KeepsPrograms(*padded))
            continue;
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

  // Bisects each dimension down to the least that keeps the programs, but stays above 1.
  void Descend() {
    Dims refused(numbers_.dimension_count(), 1);
    for (int round = 0; round < 16; ++round) {
      std::vector<Change> changes;
      for (size_t i = 0; i < refused.size(); ++i) {
        if (free_[i].step == 0) continue;
        const double middle = std::sqrt(static_cast<double>(refused[i] * least_[i]));
        const int64_t value = Snapped(i, round == 0 ? 2 : static_cast<int64_t>(middle) + 1);
        if (round == 0 ? value != least_[i] : value < least_[i]) changes.push_back({i, value});
      }
      Apply(changes, least_, /*learns=*/false);
      for (const auto& [i, value] : changes) {
        if (round == 0 || least_[i] != value) refused[i] = value;
      }
    }
  }

  // Of the dimensions that make up a product's m, n or k, the last takes the lead.
  void LearnRoles(const Problem& least) {
    std::set<Role> led = {Role::kOuter};
    for (size_t i = numbers_.dimension_count(); i-- > 0;) {
      if (free_[i].step == 0) continue;
      Dims next = least_;
      next[i] += 4 * free_[i].step;
      const Role role = RoleOf(numbers_.all()[i].name, least, With(next).value_or(least));
      free_[i].role = role;
      if (role == Role::kOther || led.insert(role).second) free_[i].side = TileSide(variant_, role);
    }
  }

  // Outer dimensions of 1 leave more elements to the others. Kernels often count the product of
  // several dimensions, which takes every remainder only if all but its leader are odd.
  void Thin() {
    std::vector<Change> changes;
    for (size_t i = 0; i < numbers_.dimension_count(); ++i) {
      if (free_[i].role == Role::kOuter && free_[i].step == 1 && least_[i] > 1)
        changes.push_back({i, 1});
    }
    Apply(changes, thin_, /*learns=*/false);
    for (size_t i = 0; i < numbers_.dimension_count(); ++i) {
      if (free_[i].step == 0 || free_[i].side > 0) continue;
      Dims next = thin_;
      next[i] += free_[i].step;
      const Change change = {i, next[i]};
      if (TwosIn(next) < TwosIn(thin_)) Apply({&change, 1}, thin_, /*learns=*/false);
    }
  }

  // The factors of 2 in the number of results and in the number of terms in each.
  int TwosIn(const Dims& values) const {
    const std::optional<Problem> problem = With(values);
    if (!problem || problem->Find(kOutput) == nullptr) return INT32_MAX;
    const int64_t terms = IsProduct(base_) ? FormulaOf(*problem).terms : 1;
    return std::countr_zero<uint64_t>(problem->tensor(kOutput).elements()) +
           std::countr_zero<uint64_t>(terms);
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

  // In a random order, because numbers that rose together would hide a kernel that confuses them.
  Dims NearValues(size_t i) {
    const auto& [kind, name, index] = numbers_.all()[i];
    const int64_t own = least_[i];
    std::pair<int64_t, int64_t> range = {own < 0 ? own - 3 : std::max<int64_t>(own - 3, 0),
                                         own + 3};
    if (kind == Kind::kDimension)
      range = {own, own + (free_[i].role == Role::kOuter ? 3 : kSpecialisedDivisor - 1)};
    // Whole tiles then lie in the padding.
    if (name == "pad" && kind == Kind::kAttribute) range = {0, own + 10};
    if (kind == Kind::kZeroPoint) range = {own - 5, own + 5};
    if (kind == Kind::kTies) range = {0, 2};
    if (kind == Kind::kBroadcast) range = {0, 1};
    Dims values;
    for (int64_t value = range.first; value <= range.second; value += free_[i].step) {
      if (kind != Kind::kZeroPoint || value != 0) values.push_back(value);
    }
    // A causal mask must also leave long rows of keys in view.
    if (name == "past") values.insert(values.end(), {own + 17, own + 70, own + 2 * kLongSum});
    // A count, such as a ranking's k, must pass a work-item's share.
    if (kind == Kind::kAttribute && own > 2 && name != "pad")
      values.insert(values.end(), {2 * own + 1, 4 * own + 3});
    if (kind == Kind::kDimension && values.size() < 3)
      values.push_back(values.back() + free_[i].step);
    Shuffle(values, random_);
    return values;
  }

  // The most telling come first: just past each edge, then short of it and at it, then twice it.
  Dims FarValues(size_t i) const {
    const Dims edges = EdgesOf(variant_, free_[i].role);
    Dims values;
    const auto add = [&](int64_t wanted, bool upwards) {
      const int64_t value = Snapped(i, wanted, upwards);
      if (value >= least_[i] + kSpecialisedDivisor && std::ranges::count(values, value) == 0)
        values.push_back(value);
    };
    for (const int64_t edge : edges) add(edge + 1, /*upwards=*/true);
    // A kernel may have blocks that no parameter names. Those are powers of two.
    if (!IsProduct(base_)) {
      for (const int64_t edge : {kLongSum, int64_t{1024}}) add(edge + 1, /*upwards=*/true);
    }
    for (const int64_t edge : edges) {
      add(edge - 1, /*upwards=*/false);
      add(edge, /*upwards=*/true);
    }
    if (!IsProduct(base_)) add(2048 + 1, /*upwards=*/true);
    for (const int64_t edge : edges) add(2 * edge + 1, /*upwards=*/true);
    return values;
  }

  // Takes one of the first few of `pending` that the operator accepts within `most` elements.
  bool Draw(size_t i, Dims& pending, int64_t most, Dims& values) {
    std::erase_if(pending, [&](int64_t value) { return !free_[i].Allows(value); });
    const bool sizes = numbers_.all()[i].kind <= Kind::kAttribute;
    for (size_t j = 0; j < std::min<size_t>(pending.size(), 3); ++j) {
      Dims next = values;
      next[i] = pending[j];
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

  // Puts a whole tile before the partial one. In a large tile, the end moves from strip to strip.
  void AddWholeTile(size_t i, size_t turn, Dims& values) {
    const int64_t side = free_[i].side;
    if (values[i] > side) return;
    const int64_t strips = CeilDiv(side, kSpecialisedDivisor);
    const int64_t strip = static_cast<int64_t>(turn + i * (turn / 8 + 1)) % strips;
    Dims wanted = {values[i] + (strips + strip) * kSpecialisedDivisor,
                   values[i] + kSpecialisedDivisor};
    Draw(i, wanted, kRoomForEdges * budget_, values);
  }

  // The numbers share a case's elements, so they take turns at choosing first.
  std::vector<size_t> Order(Size size) {
    std::vector<size_t> order(free_.size());
    std::iota(order.begin(), order.end(), 0);
    Shuffle(order, random_);
    std::ranges::stable_sort(order, {}, [&](size_t i) {
      const int64_t waiting = size == Size::kEdge
                                  ? std::ssize(free_[i].far)
                                  : std::ssize(free_[i].near) * std::min<int64_t>(free_[i].step, 4);
      return std::pair(std::max(numbers_.all()[i].kind, Kind::kAttribute), -waiting / 4);
    });
    std::erase_if(order, [&](size_t i) { return free_[i].step == 0; });
    return order;
  }

  void DrawNear(size_t i, int64_t most, Dims& values) {
    if (free_[i].near.empty()) free_[i].near = NearValues(i);
    Draw(i, free_[i].near, most, values);
  }

  void AddDrawn(size_t turn, Size size) {
    const Dims& start = size == Size::kSmall || turn % 4 == 3 ? least_ : thin_;
    Dims values = start;
    ones_ = CountOnes(*With(start));
    std::vector<size_t> first;
    std::vector<size_t> rest;
    for (const size_t i : Order(size)) {
      bool drawn = size == Size::kTail && free_[i].side > 0;
      if (drawn) DrawNear(i, budget_, values);
      if (size == Size::kEdge) {
        const bool alone = values == start;
        drawn = Draw(i, free_[i].far, (alone ? kRoomForEdges : 2) * budget_, values);
        if (!drawn && alone && !free_[i].far.empty()) free_[i].far.pop_back();
      }
      (drawn ? first : rest).push_back(i);
    }
    if (size == Size::kTail) {
      for (const size_t i : first) AddWholeTile(i, turn, values);
    }
    const int64_t so_far = CostOf(With(values).value_or(base_));
    const int64_t most = std::max(budget_, std::min(3 * so_far, so_far + 2 * budget_));
    const bool stays_odd = size == Size::kTail && &start == &thin_ && IsProduct(base_);
    const int twos = stays_odd ? TwosIn(values) : 0;
    for (const size_t i : rest) {
      const Kind kind = numbers_.all()[i].kind;
      const int64_t before = values[i];
      // A third of the cases stay as dense as they were written.
      if (kind != Kind::kGap || turn % 3 != 1) DrawNear(i, most, values);
      if (stays_odd && kind <= Kind::kAttribute && values[i] != before && TwosIn(values) > twos)
        free_[i].near.push_back(std::exchange(values[i], before));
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
    const auto dimensions = static_cast<int64_t>(numbers_.dimension_count());
    Dims ones = least_;
    for (int64_t i = 0; i < dimensions; ++i) ones[i] = free_[i].step == 1 ? 1 : ones[i];
    Add(ones);
    for (int64_t i = 0; i < dimensions; ++i) {
      Dims empty = least_;
      empty[i] = 0;
      Add(empty);
    }
    if (variant_.family.ends_with("mma")) AddBusy(compute_units);
  }

  // Copies on a GPU that is idle land before a missing wait could show. Here each compute unit has
  // several tiles, and each tile goes round the pipeline.
  void AddBusy(int compute_units) {
    const int64_t stages = VariantTile::Of(variant_).stages;
    std::vector<Change> changes;
    std::optional<Change> many;
    for (size_t i = 0; i < numbers_.dimension_count(); ++i) {
      const Freedom& freedom = free_[i];
      const std::string& name = numbers_.all()[i].name;
      const auto past = [&](int64_t edge) { return Change{i, Snapped(i, edge + 1)}; };
      if (freedom.step > 0 && name == "batch" && !IsProduct(base_))
        many = past(kBusyTiles * compute_units);
      if (freedom.side == 0) continue;
      if (freedom.role == Role::kRows)
        many = past(kBusyTiles * compute_units * freedom.side * thin_[i] / RowsOf(*With(thin_)));
      const bool steps = freedom.role == Role::kDepth || name == "keys";
      changes.push_back(past(steps ? (stages + 1) * freedom.side : freedom.side / 2));
    }
    // The reference is too slow to tell whether the large case is vacuous, so one tile stands in.
    Dims values = thin_;
    Apply(changes, values, /*learns=*/false);
    if (!many || !IsNonVacuous(*With(values))) return;
    Apply({&*many, 1}, values, /*learns=*/false);
    if (Problem busy = *With(values); ElementsOf(busy) <= kMostBusyElements)
      found_.push_back(std::move(busy));
  }

  const DryRun& dry_run_;
  const Problem& base_;
  Variant variant_;
  ProgramSet programs_;
  Numbers numbers_;
  Dims least_;  // The values that each case starts from. They keep the programs.
  Dims thin_;   // The same, with outer dimensions of 1 where those keep the programs.
  std::vector<Freedom> free_;
  Random& random_;
  Pitch pitch_ = Pitch::kTight;
  int64_t budget_ = 0;
  int64_t ones_ = 0;  // In the values that the case in hand started from.
  std::set<Dims> seen_;
  std::vector<Problem> found_;
};

// The problem with its extents of 0 and 1 made longer, as far as that keeps its programs. A kernel
// cannot tell the stride of such an axis, so a longer one may need another layout.
Problem Lengthened(Problem problem, const Variant& variant, const ProgramSet& programs,
                   const DryRun& dry_run) {
  const Dimensions dimensions(problem);
  Dims extents = dimensions.extents();
  for (size_t i = 0; i < extents.size(); ++i) {
    for (const int64_t length : {2, 3, 4, 16}) {
      if (extents[i] > 1) break;
      Dims next = extents;
      next[i] = length;
      std::vector<std::optional<Problem>> trials = {dimensions.Resized(next)};
      if (trials[0] && length == 3) {
        trials.push_back(IfOk(Placed(*trials[0], Placement::kScattered)));
        TensorInfos tensors = trials[0]->tensors();
        if (tensors.contains("a")) Place(Placement::kColumnMajor, /*row_axes=*/1, tensors.at("a"));
        trials.push_back(IfOk(Problem::Create(problem.op(), std::move(tensors))));
      }
      const auto kept = std::ranges::find_if(trials, [&](const std::optional<Problem>& trial) {
        return trial && dry_run.ProgramsOf(*trial, variant).value_or(ProgramSet()).sources ==
                            programs.sources;
      });
      if (kept != trials.end()) std::tie(problem, extents) = std::pair(**kept, next);
    }
  }
  return problem;
}

// The problem with as many extents as can be at `remainder` modulo 4, while it keeps one of its
// programs. A kernel that takes any size may run beside one that is written for an alignment.
Problem Realigned(Problem problem, int64_t remainder, const Variant& variant,
                  const ProgramSet& programs, const DryRun& dry_run) {
  const Dimensions dimensions(problem);
  Dims extents = dimensions.extents();
  const auto known = [&](const auto& source) { return programs.sources.contains(source.first); };
  for (size_t i = 0; i < extents.size(); ++i) {
    const int64_t units = extents[i] / dimensions.step(i);
    Dims next = extents;
    next[i] += dimensions.step(i) * ((remainder - units) & 3);
    const std::optional<Problem> trial = units > 1 ? dimensions.Resized(next) : std::nullopt;
    if (trial && std::ranges::any_of(
                     dry_run.ProgramsOf(*trial, variant).value_or(ProgramSet()).sources, known))
      std::tie(problem, extents) = std::pair(*trial, next);
  }
  return problem;
}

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
    const Variant& variant = variants[0];
    const std::optional<ProgramSet> programs = dry_run.ProgramsOf(base.problem, variant);
    if (!programs || grown.Include(*programs)) continue;
    std::vector<Problem> starts = {base.problem};
    if (tier != Tier::kQuick) starts[0] = Lengthened(base.problem, variant, *programs, dry_run);
    for (const int64_t remainder : {3, 2, 0}) {
      if (tier == Tier::kQuick || programs->sources.size() == 1) break;
      starts.push_back(Realigned(starts[0], remainder, variant, *programs, dry_run));
      // Each start costs programs, and the variants with parameters are many.
      if (!variant.parameters.empty()) break;
    }
    for (const Problem& start : starts) {
      ProgramSet own = *dry_run.ProgramsOf(start, variant);
      if (grown.Include(own)) continue;
      for (Problem& problem : Grower(dry_run, start, variant, own, random)
                                  .Grow(kCaseCounts[static_cast<int>(tier)], device.compute_units,
                                        /*thorough=*/tier != Tier::kQuick)) {
        if (lines.insert(FormatProblem(problem)).second)
          batch.push_back({std::move(problem), variants[batch.size() % variants.size()]});
      }
      grown.sources.merge(own.sources);
    }
    if (tier == Tier::kQuick) break;
  }
  return batch;
}

}  // namespace tessera::conformance

#include "conformance/generate/expand/resized_cases.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "cl/abi/kernel_source.h"
#include "conformance/check/variant_tile.h"
#include "conformance/generate/case_traits.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/generate/expand/perturbed_cases.h"
#include "conformance/generate/expand/tail_cases.h"
#include "conformance/inputs/formula.h"
#include "conformance/inputs/random.h"

namespace tessera::conformance {
namespace {

constexpr int64_t kRoomForLongOnes = 4;  // Times the elements of a random case.
constexpr int64_t kLongProgram = 12000;

// The extents at which the variant's work passes to another vector, work-item, step or group.
Dims EdgesOf(const Variant& variant, bool product) {
  constexpr int64_t kWarpRows = 16;
  const VariantTile tile = VariantTile::Of(variant);
  const auto get = [&](const char* key) { return ParameterOf(variant, key); };
  Dims edges = {
      4, 16, tile.m, tile.n, tile.k, tile.group_m, tile.group_n, tile.height, tile.k * tile.stages};
  if (!product) {
    edges.insert(edges.end(),
                 {8, 64, 256, get("width"), get("lanes") * get("width"), get("tile"), get("rows"),
                  get("keys"), get("keys") * get("stages"), get("warps") * kWarpRows});
  }
  std::erase_if(edges, [](int64_t edge) { return edge < 2; });
  return edges;
}

// The properties that kernels are commonly specialised to. Problems that agree in these are likely
// to share programs, which is much quicker to tell than by generating their sources.
Dims SpecializationsOf(const Problem& problem) {
  Dims specializations;
  for (const auto& [slot, info] : problem.tensors()) {
    const TensorType type = TensorType::Of(info, Access::kRead);
    specializations.insert(specializations.end(), {type.alignment, type.unit_axis});
    for (const int64_t extent : info.shape)
      specializations.push_back(extent < 2 ? -extent : std::gcd(extent, kSpecialisedDivisor));
  }
  return specializations;
}

// Finds other sizes of one case that run the same programs.
class SizeSearch {
 public:
  SizeSearch(const DryRun& dry_run, const Case& base, ProgramSet programs, Random& random)
      : dry_run_(dry_run),
        base_(base.problem),
        variant_(*base.variant),
        programs_(std::move(programs)),
        resizer_(base_),
        edges_(EdgesOf(variant_, IsProduct(base_))),
        elements_(std::max(ElementBudgetFor(variant_), ElementsOf(base_))),
        random_(random),
        seen_({resizer_.extents()}) {}

  // A random walk, which changes one extent at a time and checks the programs at each step.
  std::vector<Problem> Walk(size_t count) {
    AddLongOnes(Stretched(2), count, [&](size_t /*i*/, const Dims&, const Problem& problem) {
      return KeepsPrograms(problem) && IsNonVacuous(problem);
    });
    Dims extents = resizer_.extents();
    std::set<Dims> good_specializations = {SpecializationsOf(base_)};
    std::vector<Range> ranges(extents.size(), {2, Farthest()});
    // An extent is tried with any alignment until the programs prove to depend on it. From then on
    // it takes only the alignments of the values that were kept.
    Dims patience(extents.size(), 2);
    std::vector<Dims> kept;
    for (const int64_t extent : extents) kept.push_back({extent});
    for (size_t tries = 0; found_.size() < count && tries < 12 * count && !extents.empty();
         ++tries) {
      const size_t i = tries % extents.size();
      const bool alike = patience[i] <= 0;
      Dims next = extents;
      next[i] = Draw(Pick(kept[i], random_), alike, ranges[i]);
      std::optional<Problem> problem = Candidate(next, elements_);
      if (!problem) continue;
      const bool usual = good_specializations.contains(SpecializationsOf(*problem));
      // Alignments that were each kept before may still combine into a new specialisation.
      if (alike && !usual && patience[i] < -2) continue;
      if (KeepsPrograms(*problem) && IsNonVacuous(*problem)) {
        if (!usual) {
          ++patience[i];
          kept[i].push_back(next[i]);
          good_specializations.insert(SpecializationsOf(*problem));
        }
        extents = next;
        found_.push_back(*std::move(problem));
      } else if (!usual) {
        --patience[i];
      } else if (next[i] > extents[i]) {
        ranges[i].high = next[i] - 1;
      } else {
        ranges[i].low = next[i] + 1;
      }
    }
    return std::move(found_);
  }

  // A product's kernels take too long to generate for Walk. So only the ends of each extent's range
  // are checked, and sizes between them with the same alignment are trusted.
  std::vector<Problem> Scatter(size_t count) {
    const Dims& extents = resizer_.extents();
    const Dims lows = Stretched(2);
    const Dims highs = Stretched(Farthest());
    const Dims specializations = SpecializationsOf(base_);
    AddWholeTile(lows, highs);
    AddLongOnes(lows, count, [&](size_t i, const Dims& next, const Problem& problem) {
      return next[i] <= highs[i] && SpecializationsOf(problem) == specializations;
    });
    for (size_t tries = 0; found_.size() < count && tries < 30 * count; ++tries) {
      Dims next = extents;
      for (size_t i = 0; i < next.size(); ++i)
        next[i] = Draw(extents[i], /*alike=*/true, {lows[i], highs[i]});
      std::optional<Problem> problem = Candidate(next, elements_);
      if (problem && SpecializationsOf(*problem) == specializations)
        found_.push_back(*std::move(problem));
    }
    return std::move(found_);
  }

  std::vector<Problem> Tails() {
    // The programs must be exactly the same, or some of them would not run these sizes.
    const auto keeps = [&](const Problem& problem) {
      const std::optional<ProgramSet> programs = dry_run_.ProgramsOf(problem, variant_);
      return programs && programs->sources == programs_.sources && HasFewLaunches(*programs);
    };
    Dims least = Stretched(2);
    if (!keeps(resizer_.Resized(base_, least).value_or(base_))) least = resizer_.extents();
    const Problem tied = WithTies(base_).value_or(base_);
    const Problem small = resizer_.Resized(tied, least).value_or(tied);
    const bool ties = tied.tensors() != base_.tensors() && keeps(small) && IsNonVacuous(small);
    return WithEveryTail(ties ? tied : base_, resizer_, least, 2 * elements_, keeps, random_);
  }

 private:
  struct Range {
    int64_t low;
    int64_t high;
  };

  int64_t Farthest() const { return 4 * std::ranges::max(edges_) + kSpecialisedDivisor; }

  // A case's elements are divided among its extents, so few random ones reach the far end of a
  // tile. Here each extent in turn is long, just short of a power of two, and the others are at
  // their least.
  template <typename Serves>
  void AddLongOnes(const Dims& lows, size_t count, const Serves& serves) {
    const auto longest =
        static_cast<int64_t>(2 * std::bit_ceil<uint64_t>(std::ranges::max(edges_)));
    for (size_t i = 0; i < lows.size() && found_.size() < count; ++i) {
      Dims next = lows;
      for (int64_t end = longest, refusals = 0; end > 2 * lows[i] && refusals < 3; end /= 2) {
        next[i] = NearestWithSameAlignment(lows[i], end - 1, /*upwards=*/false);
        std::optional<Problem> problem = Candidate(next, kRoomForLongOnes * elements_);
        if (!problem) continue;
        if (serves(i, next, *problem)) {
          found_.push_back(*std::move(problem));
          break;
        }
        ++refusals;
      }
    }
  }

  // Adds a product whose output fills a whole tile.
  void AddWholeTile(const Dims& lows, const Dims& highs) {
    if (base_.tensor(kOutput).rank() < 2) return;
    const VariantTile tile = VariantTile::Of(variant_);
    const auto reach = [&](const Dims& extents, int axis) -> int64_t {
      const std::optional<Problem> problem = resizer_.Resized(base_, extents);
      return problem ? problem->tensor(kOutput).dim(axis) : 0;
    };
    Dims extents = lows;
    for (const auto& [axis, side] : {std::pair(-2, tile.m), std::pair(-1, tile.n)}) {
      for (size_t i = 0; i < extents.size() && reach(extents, axis) < side; ++i) {
        Dims next = extents;
        next[i] = NearestWithSameAlignment(lows[i], side, /*upwards=*/true);
        if (reach(next, axis) >= side) extents = next;
      }
    }
    std::optional<Problem> problem = Candidate(extents, kRoomForLongOnes * elements_);
    if (!problem) return;
    const bool trusted = std::ranges::equal(extents, highs, std::less_equal()) &&
                         SpecializationsOf(*problem) == SpecializationsOf(base_);
    if (trusted || KeepsPrograms(*problem)) found_.push_back(*std::move(problem));
  }

  // Mostly below, at or above one, two or three times an edge.
  int64_t Draw(int64_t extent, bool alike, const Range& range) {
    for (int tries = 0; tries < 8; ++tries) {
      const int64_t side = random_.Between(-1, 1);
      int64_t value =
          random_.Between(0, 2) == 0
              ? LogUniform(range.high, random_)
              : Pick(edges_, random_) * std::max<int64_t>(random_.Between(0, 3), 1) + side;
      if (alike) value = NearestWithSameAlignment(extent, value, /*upwards=*/side >= 0);
      if (value >= range.low && value <= range.high) return value;
    }
    return extent;
  }

  std::optional<Problem> Candidate(const Dims& extents, int64_t most) {
    if (!seen_.insert(extents).second) return std::nullopt;
    std::optional<Problem> problem = resizer_.Resized(base_, extents);
    return problem && !IsEmpty(*problem) && ElementsOf(*problem) <= most ? std::move(problem)
                                                                         : std::nullopt;
  }

  // Each launch costs more than a small case's arithmetic.
  bool HasFewLaunches(const ProgramSet& programs) const {
    return programs.launches <= 2 * programs_.launches + 4;
  }

  bool KeepsPrograms(const Problem& problem) const {
    const std::optional<ProgramSet> programs = dry_run_.ProgramsOf(problem, variant_);
    return programs && programs_.Include(*programs) && HasFewLaunches(*programs);
  }

  // The extents, moved to `end` all at once, or else as many of them as keep the programs.
  Dims Stretched(int64_t end) {
    const bool up = end > 2;
    const Dims specializations = SpecializationsOf(base_);
    const auto moved = [&](Dims extents, size_t i, int64_t steps) {
      const int64_t own = resizer_.extents()[i];
      const int64_t value =
          NearestWithSameAlignment(own, end + 2 * steps * std::gcd(own, kSpecialisedDivisor), up);
      extents[i] = up ? std::max(own, value) : std::min(own, value);
      return extents;
    };
    const auto keeps = [&](const Dims& extents) {
      const Problem problem = resizer_.Resized(base_, extents).value_or(base_);
      return KeepsPrograms(problem) && (up || IsNonVacuous(problem));
    };
    // Moves an extent as far as the specialisations stay the same, which is quick to tell.
    const auto step = [&](const Dims& extents, size_t i) {
      for (int64_t steps = 0; steps < 8; ++steps) {
        Dims next = moved(extents, i, steps);
        const std::optional<Problem> problem = resizer_.Resized(base_, next);
        if (problem && SpecializationsOf(*problem) == specializations) return next;
      }
      return extents;
    };
    Dims all = resizer_.extents();
    // The smallest extents are mostly a convolution's taps, which kernels unroll, so those stay.
    const auto stays = [&](size_t i) {
      const TensorInfo* dst = base_.Find(kOutput);
      return resizer_.extents()[i] <= 3 && dst != nullptr && dst->rank() > 3;
    };
    for (size_t i = 0; i < all.size(); ++i) all = stays(i) ? all : step(all, i);
    if (all == resizer_.extents() || keeps(all)) return all;
    Dims some = resizer_.extents();
    for (size_t i = 0; i < some.size(); ++i) {
      const Dims next = stays(i) ? some : step(some, i);
      if (next != some && keeps(next)) some = next;
    }
    return some;
  }

  const DryRun& dry_run_;
  const Problem& base_;
  const Variant& variant_;
  ProgramSet programs_;
  Resizer resizer_;
  Dims edges_;
  int64_t elements_;
  Random& random_;
  std::set<Dims> seen_;
  std::vector<Problem> found_;
};

// None if only a large problem has these programs.
std::optional<Case> SmallCase(const Case& c, const ProgramSet& programs, const DryRun& dry_run) {
  const int64_t elements = ElementBudgetFor(*c.variant);
  Problem small = ScaledDown(c.problem, elements);
  if (ElementsOf(small) > 4 * elements) return std::nullopt;
  if (small.tensors() != c.problem.tensors()) {
    const std::optional<ProgramSet> own = dry_run.ProgramsOf(small, *c.variant);
    if (own && programs.Include(*own) && IsNonVacuous(small))
      return Case{std::move(small), c.variant};
  }
  return ElementsOf(c.problem) <= 4 * elements ? std::optional(c) : std::nullopt;
}

}  // namespace

void AddResizedCases(Batch& batch, const DeviceInfo& device, const BatchSizes& sizes,
                     Random& random) {
  const Case first = BestToResize(batch);
  const bool product = IsProduct(first.problem);
  if (IsEmpty(first.problem) ||
      std::ssize(batch) >= (product ? sizes.of_long_kernels : sizes.of_short_kernels))
    return;

  const DryRun dry_run(first.problem.op(), device);
  std::vector<Variant> variants;
  for (const Case& c : batch) {
    if (c.variant && c.problem.tensors() == first.problem.tensors()) variants.push_back(*c.variant);
  }
  if (variants.empty()) variants.push_back(dry_run.ChoiceFor(first.problem));
  const std::optional<ProgramSet> programs = dry_run.ProgramsOf(first.problem, variants[0]);
  if (!programs) return;
  const int64_t count = (product || programs->bytes() > kLongProgram ? sizes.of_long_kernels
                                                                     : sizes.of_short_kernels) -
                        std::ssize(batch);
  if (count <= 0) return;
  const std::optional<Case> base = SmallCase({first.problem, variants[0]}, *programs, dry_run);
  if (!base) return;

  SizeSearch search(dry_run, *base, *programs, random);
  for (Problem& problem : product ? search.Scatter(count) : search.Walk(count)) {
    const bool known = std::ranges::any_of(
        batch, [&](const Case& c) { return c.problem.tensors() == problem.tensors(); });
    if (!known) batch.push_back({std::move(problem), variants[batch.size() % variants.size()]});
  }
}

void AddTailCases(Batch& batch, size_t written, const DeviceInfo& device, Random& random) {
  Batch bases(batch.begin(), batch.begin() + static_cast<int64_t>(written));
  std::ranges::stable_sort(bases, {}, [](const Case& c) { return CountOnes(c.problem); });
  const DryRun dry_run(batch.front().problem.op(), device);
  ProgramSet covered;
  for (Case& c : bases) {
    if (IsEmpty(c.problem)) continue;
    if (!c.variant) c.variant = dry_run.ChoiceFor(c.problem);
    std::optional<ProgramSet> programs = dry_run.ProgramsOf(c.problem, *c.variant);
    if (!programs || covered.Include(*programs)) continue;
    const std::optional<Case> base = SmallCase(c, *programs, dry_run);
    if (!base) continue;
    for (Problem& problem : SizeSearch(dry_run, *base, *programs, random).Tails())
      batch.push_back({std::move(problem), c.variant});
    covered.sources.merge(programs->sources);
  }
}

}  // namespace tessera::conformance

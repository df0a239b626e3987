#include "conformance/groups/candidates.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <random>

namespace tessera::conformance {
namespace {

using enum Feature::Kind;
using enum Condition::Test;

constexpr int64_t kSampledCases = 4000;  // Of each outcome.
constexpr std::array<int64_t, 8> kDivisors = {2, 3, 4, 8, 16, 32, 64, 128};

double Entropy(Tally tally) {
  if (tally.failed <= 0 || tally.passed <= 0) return 0;
  return -tally.failed * std::log(tally.rate()) - tally.passed * std::log(1 - tally.rate());
}

// Of conditions that fit equally well, the one that a driver's engineer would name first is
// cheapest. Sizes cost most, since among their many tests one often fits by chance.
double Oddness(Feature::Kind kind, Condition::Test test) {
  constexpr double kOfKind[] = {0, 0.1, 0.3, 0.6, 2.5, 0.5, 0.8, 1.5, 2.5, 3};
  constexpr double kOfTest[] = {0, 0, 0.8, 0.3, 0.5, 0.7, 0.3};
  const bool names_one_size = kind >= kDimension && test == kIs;
  return kOfKind[static_cast<int>(kind)] + kOfTest[static_cast<int>(test)] +
         (names_one_size ? 0.4 : 0);
}

class Proposer {
 public:
  Proposer(const FeatureTable& table, const CaseSet& failures, const CaseSet& passes, Tally whole,
           bool keep_all)
      : table_(table), whole_(whole), keep_all_(keep_all), tallies_(table.facts().size()) {
    Count(failures, &Tally::failed);
    Count(passes, &Tally::passed);
  }

  std::vector<Candidate> Best(size_t count) {
    for (const auto& [feature, all_facts] : table_.features()) {
      std::vector<uint32_t> facts;
      Tally total;
      for (const uint32_t fact : all_facts) {
        if (tallies_[fact].failed + tallies_[fact].passed == 0) continue;
        facts.push_back(fact);
        total = total + tallies_[fact];
      }
      if (total.failed > 0) TryFeature(facts, total);
    }
    std::ranges::stable_sort(offers_, std::greater(), &Offer::score);
    offers_.resize(std::min(count, offers_.size()));
    std::vector<Candidate> candidates;
    for (const Offer& offer : offers_) {
      const Feature& fact = table_.facts()[offer.fact];
      candidates.push_back({{fact, offer.test, offer.number, {fact.text}},
                            std::log(1 + tried_ / 3) + Oddness(fact.kind, offer.test)});
    }
    return candidates;
  }

 private:
  struct Offer {
    uint32_t fact = 0;
    Condition::Test test = kHas;
    int64_t number = 0;
    double score = 0;
  };

  // A regular sample could fall in step with a sweep's lists.
  void Count(const CaseSet& cases, double Tally::* outcome) {
    const int64_t weight = 1 + cases.Count() / kSampledCases;
    std::minstd_rand random(1);
    cases.ForEach([&](size_t c) {
      if (random() % weight != 0) return;
      sampled_.*outcome += weight;
      for (const uint32_t fact : table_.FactsOf(c)) tallies_[fact].*outcome += weight;
    });
  }

  void TryFeature(const std::vector<uint32_t>& facts, Tally total) {
    first_offer_ = offers_.size();
    const Feature::Kind kind = table_.facts()[facts.front()].kind;
    if (table_.facts()[facts.front()].is_phrase() || kind == kFamily)
      return Try(facts.front(), kHas, 0, total);
    // A setting that has one value only says which operators have it, which is no way to name them.
    if (facts.size() == 1 && kind > kType) return;
    for (const uint32_t fact : facts) {
      Try(fact, kIs, 0, tallies_[fact]);
      if (kind < kDimension && facts.size() > 2) Try(fact, kIsNot, 0, total - tallies_[fact]);
    }
    // Texts come before numbers.
    if (facts.size() < 2 || !table_.facts()[facts.front()].number) return;
    Tally below;
    for (size_t i = 0; i + 1 < facts.size(); ++i) {
      below = below + tallies_[facts[i]];
      Try(facts[i], kOver, Number(facts[i]), total - below);
      Try(facts[i], kAtMost, Number(facts[i]), below);
    }
    if (kind == kSetting) return;
    for (const int64_t divisor : kDivisors) {
      Tally multiples;
      for (const uint32_t fact : facts) {
        if (Number(fact) % divisor == 0) multiples = multiples + tallies_[fact];
      }
      if (multiples.failed + multiples.passed == 0 ||
          multiples.failed + multiples.passed == total.failed + total.passed)
        continue;
      Try(facts.front(), kMultiple, divisor, multiples);
      Try(facts.front(), kNoMultiple, divisor, total - multiples);
    }
  }

  int64_t Number(uint32_t fact) const { return *table_.facts()[fact].number; }

  // Keeps the best offer of each test of a feature, so that the candidates differ.
  void Try(uint32_t fact, Condition::Test test, int64_t number, Tally part) {
    if (part.failed == 0 || part.passed == sampled_.passed) return;
    ++tried_;
    if (keep_all_ && part.failed < sampled_.failed) return;
    part = {std::min(part.failed, whole_.failed), std::min(part.passed, whole_.passed)};
    const double score = Gain(part, whole_) - Oddness(table_.facts()[fact].kind, test);
    const auto rival = std::find_if(offers_.begin() + first_offer_, offers_.end(),
                                    [&](const Offer& offer) { return offer.test == test; });
    if (rival == offers_.end()) {
      offers_.push_back({fact, test, number, score});
    } else if (score > rival->score) {
      *rival = {fact, test, number, score};
    }
  }

  const FeatureTable& table_;
  const Tally whole_;
  const bool keep_all_;
  std::vector<Tally> tallies_;  // By fact.
  Tally sampled_;
  std::vector<Offer> offers_;
  size_t first_offer_ = 0;  // Of the feature that is being tried.
  double tried_ = 1;
};

}  // namespace

double Gain(Tally part, Tally whole) {
  if (part.failed == 0 || part.rate() <= whole.rate()) return 0;
  return Entropy(whole) - Entropy(part) - Entropy(whole - part);
}

std::vector<Candidate> ProposeConditions(const FeatureTable& table, const CaseSet& failures,
                                         const CaseSet& passes, Tally whole, bool keep_all,
                                         size_t count) {
  return Proposer(table, failures, passes, whole, keep_all).Best(count);
}

}  // namespace tessera::conformance

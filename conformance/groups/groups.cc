#include "conformance/groups/groups.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "conformance/groups/feature_table.h"
#include "conformance/groups/rule_search.h"

namespace tessera::conformance {
namespace {

using enum Feature::Kind;
using enum Condition::Test;

constexpr size_t kMostRules = 24;  // For each kind of failure.
// Failures that no rule fits are told apart by operator, if they are of so few.
constexpr size_t kMostLoneOperators = 8;

// The one condition in which two rules differ, if both test a feature for a value there.
std::optional<std::pair<size_t, size_t>> OnlyDifference(const Rule& a, const Rule& b) {
  const auto unshared = [](const Rule& rule, const Rule& other) {
    std::vector<size_t> places;
    for (size_t i = 0; i < rule.size(); ++i) {
      const Condition& c = rule[i];
      const auto same = [&](const Condition& d) {
        return d.IsAbout(c.feature) && d.test == c.test && d.number == c.number &&
               ((c.test != kIs && c.test != kIsNot) || d.texts == c.texts);
      };
      if (std::ranges::none_of(other, same)) places.push_back(i);
    }
    return places;
  };
  const std::vector<size_t> of_a = unshared(a, b);
  const std::vector<size_t> of_b = unshared(b, a);
  if (of_a.size() != 1 || of_b.size() != 1) return std::nullopt;
  const Condition& x = a[of_a[0]];
  const Condition& y = b[of_b[0]];
  if (x.test != kIs || y.test != kIs || !x.IsAbout(y.feature)) return std::nullopt;
  return std::pair(of_a[0], of_b[0]);
}

// One rule for two, such as "of conv2d or depthwise_conv2d, with w past 4". They must share more
// than an operator or a type, as two faults may well do that by chance.
std::optional<Rule> Joined(Rule a, const Rule& b) {
  const auto difference = OnlyDifference(a, b);
  if (!difference) return std::nullopt;
  Condition& differing = a[difference->first];
  const auto is_telling = [&](const Condition& c) {
    return &c != &differing && (c.feature.kind > kType || differing.feature.kind == kType);
  };
  if (std::ranges::none_of(a, is_telling)) return std::nullopt;
  const std::vector<std::string>& more = b[difference->second].texts;
  differing.texts.insert(differing.texts.end(), more.begin(), more.end());
  std::ranges::sort(differing.texts);
  return a;
}

class Grouper {
 public:
  // In the table, the failures come first.
  Grouper(std::span<const Result* const> failures, const FeatureTable& table)
      : results_(failures), table_(table), failures_(table.cases()), passes_(table.cases()) {
    for (size_t c = 0; c < table.cases(); ++c)
      (c < failures.size() ? failures_ : passes_).Insert(c);
  }

  std::vector<FailureGroup> Run() {
    std::map<Cause, CaseSet> by_cause;
    for (size_t c = 0; c < results_.size(); ++c)
      by_cause.try_emplace(results_[c]->cause, table_.cases()).first->second.Insert(c);
    CaseSet unexplained(table_.cases());
    for (const auto& [cause, failures] : by_cause) {
      // Where nothing passes, the kinds of failure can still be told from each other.
      const CaseSet others = passes_.Count() > 0 ? passes_ : failures_ - failures;
      unexplained = unexplained | Cover(cause, failures, others);
    }
    std::ranges::stable_sort(found_, std::greater(),
                             [](const Found& found) { return found.members.Count(); });
    if (unexplained.Count() > 0)
      found_.push_back({.matching = CaseSet(table_.cases()), .members = unexplained});
    std::vector<FailureGroup> groups;
    for (const Found& found : found_) groups.push_back(GroupOf(found));
    return groups;
  }

 private:
  struct Found {
    std::optional<Rule> rule;
    Cause cause = Cause::kWrong;
    CaseSet matching;
    CaseSet members;
  };

  // Returns the failures that are left without a rule.
  CaseSet Cover(Cause cause, CaseSet open, const CaseSet& others) {
    const auto add = [&](const Rule& rule, const CaseSet& among) {
      const CaseSet matching = table_.Matching(rule);
      const CaseSet members = matching & among;
      Add({rule, cause, matching, members});
      open = open - members;
    };
    for (size_t rules = 0; rules < kMostRules && open.Count() > 0; ++rules) {
      const std::optional<Rule> rule = RuleSearch(table_, open, others).ForOneFault();
      if (!rule) break;
      add(*rule, open);
    }
    std::set<std::string> operators;
    open.ForEach([&](size_t c) { operators.insert(table_.facts()[table_.FactsOf(c)[0]].text); });
    if (operators.size() > kMostLoneOperators) return open;
    for (const std::string& name : operators) {
      const Rule of_operator = {{{kOperator}, kIs, 0, {name}}};
      const CaseSet failures = open & table_.Matching(of_operator);
      add(RuleSearch(table_, failures, others).ForAll(of_operator), failures);
    }
    return open;
  }

  double RateOf(const Found& found) const {
    return Tally{static_cast<double>(found.members.Count()),
                 static_cast<double>((found.matching & passes_).Count())}
        .rate();
  }

  // The rule for both, if they seem to be one fault.
  std::optional<Rule> CommonRule(const Found& earlier, const Found& later) const {
    const auto holds = [](const Found& outer, const Found& inner) {
      return 10 * (inner.members - outer.matching).Count() <= inner.members.Count();
    };
    if (earlier.cause != later.cause) {
      // One fault may show in several ways.
      if (!holds(earlier, later) || !holds(later, earlier)) return std::nullopt;
      if ((later.members - earlier.matching).Count() == 0) return earlier.rule;
    } else if (std::optional<Rule> joined = Joined(*earlier.rule, *later.rule)) {
      return joined;
    }
    // A fault that strikes more often in some of its cases gives a narrow rule, and then a wide
    // one.
    const bool widens = (earlier.members - later.matching).Count() == 0;
    return widens && 4 * RateOf(later) >= RateOf(earlier) ? later.rule : std::nullopt;
  }

  void Add(Found found) {
    for (auto earlier = found_.begin(); earlier != found_.end(); ++earlier) {
      if (const std::optional<Rule> rule = CommonRule(*earlier, found)) {
        found = {rule, found.cause, table_.Matching(*rule), found.members | earlier->members};
        found_.erase(earlier);
        return Add(std::move(found));
      }
    }
    found_.push_back(std::move(found));
  }

  FailureGroup GroupOf(const Found& found) const {
    FailureGroup group = {.rule = found.rule,
                          .matched_failures = (found.matching & failures_).Count(),
                          .matched_passes = (found.matching & passes_).Count()};
    CaseSet shared(table_.cases());
    for (const Found& other : found_) {
      if (&other != &found) shared = std::move(shared) | other.matching;
    }
    std::vector<size_t> members;
    found.members.ForEach([&](size_t c) { members.push_back(c); });
    std::ranges::stable_sort(members, {}, [&](size_t c) {
      const Result& result = *results_[c];
      return std::tuple(result.shrunk_line.empty() && result.saved_in.empty(), shared.Contains(c),
                        result.line.size());
    });
    for (const size_t c : members) {
      group.failures.push_back(results_[c]);
      group.causes.insert(results_[c]->cause);
    }
    return group;
  }

  const std::span<const Result* const> results_;  // Of the failures.
  const FeatureTable& table_;
  CaseSet failures_;
  CaseSet passes_;
  std::vector<Found> found_;
};

}  // namespace

std::string FailureGroup::Cases() const {
  if (!rule)
    return absl::StrCat(failures.size(), failures.size() == 1 ? " case" : " cases",
                        " that no rule fits");
  if (exact())
    return (matched_failures == 1 ? "the only case" : "every case") + WordsOf(*rule, false);
  return absl::StrCat(matched_failures, " of the ", matched_failures + matched_passes, " cases",
                      WordsOf(*rule, /*plural=*/true));
}

std::string FailureGroup::Operators() const {
  constexpr size_t kMostNamed = 8;
  std::map<std::string, int64_t> counts;
  for (const Result* failure : failures) ++counts[failure->op];
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> names;
  for (const auto& [op, count] : std::span(sorted).first(std::min(sorted.size(), kMostNamed)))
    names.push_back(absl::StrCat(op, " (", count, ")"));
  if (sorted.size() > kMostNamed)
    names.push_back(absl::StrCat(sorted.size() - kMostNamed, " more"));
  return absl::StrJoin(names, ", ");
}

std::string FailureGroup::Symptom() const {
  constexpr const char* kSymptoms[] = {"no verdict", "wrong values", "an error", "a crash",
                                       "a hang"};
  return absl::StrJoin(causes, " or ", [&](std::string* out, Cause cause) {
    *out += kSymptoms[static_cast<int>(cause)];
  });
}

std::string FailureGroup::Text() const {
  std::string text = absl::StrCat(Symptom(), " in ", Cases());
  if (!rule) return text;
  const int64_t elsewhere = matched_failures - std::ssize(failures);
  return absl::StrCat(text, " (", matched_failures, " failed, ", matched_passes, " passed",
                      elsewhere > 0 ? absl::StrCat("; ", elsewhere, " in other groups") : "", ")");
}

std::vector<FailureGroup> GroupFailures(std::span<const Result* const> failures,
                                        std::span<const Result* const> passes) {
  if (failures.empty()) return {};
  std::vector<absl::string_view> lines;
  for (const auto& results : {failures, passes}) {
    for (const Result* result : results) lines.push_back(result->line);
  }
  const FeatureTable table(lines);
  return Grouper(failures, table).Run();
}

std::vector<FailureGroup> GroupFailures(std::span<const Result* const> results) {
  std::vector<const Result*> failures;
  std::vector<const Result*> passes;
  for (const Result* result : results) {
    if (result->line.empty()) continue;
    if (result->outcome == Outcome::kPassed) passes.push_back(result);
    if (result->outcome == Outcome::kFailed && result->known_failure.empty())
      failures.push_back(result);
  }
  return GroupFailures(failures, passes);
}

}  // namespace tessera::conformance

#include "conformance/groups/rule.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tessera::conformance {
namespace {

using enum Feature::Kind;
using enum Condition::Test;

// "a", "a and b", or "a, b and c".
std::string Listed(std::span<const std::string> items, const char* last_joint) {
  if (items.size() < 2) return absl::StrJoin(items, "");
  return absl::StrCat(absl::StrJoin(items.first(items.size() - 1), ", "), " ", last_joint, " ",
                      items.back());
}

std::string Singular(const std::string& phrase) {
  const size_t space = phrase.find(' ');
  const std::string verb = phrase.substr(0, space);
  return (verb == "have" ? "has" : verb + "s") + phrase.substr(space);
}

std::string Comparison(const Condition& condition) {
  const Feature& feature = condition.feature;
  const std::string subject = (feature.kind == kParameter ? "the variant's " : "") + feature.name;
  const std::string texts = Listed(condition.texts, "or");
  switch (condition.test) {
    case kHas:
      return absl::StrCat("the variant ", feature.name);
    case kIs:
      return absl::StrCat(subject, feature.kind == kMeasure ? " equal to " : "=", texts);
    case kIsNot:
      return absl::StrCat(subject, " other than ", texts);
    case kOver:
      return absl::StrCat(subject, " past ", condition.number);
    case kAtMost:
      return absl::StrCat(subject, " up to ", condition.number);
    case kMultiple:
      return subject +
             (condition.number == 2 ? " even" : absl::StrCat(" a multiple of ", condition.number));
    case kNoMultiple:
      return subject + (condition.number == 2
                            ? " odd"
                            : absl::StrCat(" not a multiple of ", condition.number));
  }
  return "";
}

// Any one of them says the condition.
std::vector<std::string> WordPatterns(const Condition& condition) {
  const auto& [kind, name, text, number] = condition.feature;
  std::vector<std::string> patterns;
  if (condition.feature.is_phrase() && !text.empty()) return {text};
  if (kind == kFamily) {
    for (const char* before : {"variant=", "variant=*."}) {
      for (const char* after : {"", ":*", ".*"}) patterns.push_back(before + name + after);
    }
  }
  // Lines leave a default out, so this says "other than the default".
  if (kind == kSetting && condition.test == kIsNot) return {name + "=*"};
  if (condition.test != kIs || kind == kMeasure) return patterns;
  for (const std::string& value : condition.texts) {
    if (kind != kParameter) {
      patterns.push_back(kind == kOperator ? value : absl::StrCat(name, "=", value));
      continue;
    }
    for (const char* before : {"variant=*:", "variant=*,"}) {
      for (const char* after : {"", ",*"})
        patterns.push_back(absl::StrCat(before, name, "=", value, after));
    }
  }
  return patterns;
}

Rule Sorted(Rule rule) {
  std::ranges::sort(rule, {}, [](const Condition& c) {
    return std::tie(c.feature.kind, c.feature.name, c.test, c.number);
  });
  return rule;
}

}  // namespace

bool Condition::IsMetBy(const Feature& other) const {
  if (!IsAbout(other)) return false;
  if (test == kHas) return true;
  if (test == kIs || test == kIsNot)
    return (std::ranges::find(texts, other.text) != texts.end()) == (test == kIs);
  if (!other.number) return false;
  if (test == kOver || test == kAtMost) return (*other.number > number) == (test == kOver);
  return (*other.number % number == 0) == (test == kMultiple);
}

bool Matches(const Rule& rule, std::span<const Feature> features) {
  return std::ranges::all_of(rule, [&](const Condition& condition) {
    return std::ranges::any_of(features, [&](const Feature& f) { return condition.IsMetBy(f); });
  });
}

std::string WordsOf(Rule rule, bool plural) {
  std::string words;
  std::vector<std::string> traits;
  std::vector<std::string> comparisons;
  for (const Condition& condition : Sorted(std::move(rule))) {
    const Feature& feature = condition.feature;
    if (feature.kind == kOperator || feature.kind == kType) {
      absl::StrAppend(&words, condition.test == kIsNot ? " not" : "",
                      feature.kind == kType ? " in " : " of ", Listed(condition.texts, "or"));
    } else if (feature.is_phrase()) {
      traits.push_back(plural ? feature.name : Singular(feature.name));
    } else {
      comparisons.push_back(Comparison(condition));
    }
  }
  if (!traits.empty()) absl::StrAppend(&words, " that ", Listed(traits, "and"));
  if (!comparisons.empty())
    absl::StrAppend(&words, traits.empty() ? "" : ",", " with ", Listed(comparisons, "and"));
  return words;
}

std::vector<std::string> PatternsOf(const Rule& rule) {
  const Rule sorted = Sorted(rule);
  const bool names_operator = !sorted.empty() && sorted.front().feature.kind == kOperator;
  std::vector<std::string> patterns = {names_operator ? "" : "*"};
  for (const Condition& condition : sorted) {
    std::vector<std::string> longer;
    for (const std::string& start : patterns) {
      for (const std::string& word : WordPatterns(condition))
        longer.push_back(absl::StrCat(start, start.empty() ? "" : " ", word));
    }
    patterns = std::move(longer);
  }
  return patterns;
}

}  // namespace tessera::conformance

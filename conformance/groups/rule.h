// A rule is a few conditions on a case's features, all of which must hold. It can be said in words:
//
//   const Rule rule = {{{Feature::Kind::kTrait, "read an image"}},
//                      {{Feature::Kind::kDimension, "w"}, Condition::Test::kOver, 4}};
//   "every case" + WordsOf(rule, /*plural=*/false);  // "every case that reads an image, with w
//   past 4"
//
// A case that lacks a feature meets no condition on it.

#ifndef TESSERA_CONFORMANCE_GROUPS_RULE_H_
#define TESSERA_CONFORMANCE_GROUPS_RULE_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "conformance/groups/features.h"

namespace tessera::conformance {

struct Condition {
  enum class Test { kHas, kIs, kIsNot, kOver, kAtMost, kMultiple, kNoMultiple };

  bool IsAbout(const Feature& other) const {
    return other.kind == feature.kind && other.name == feature.name;
  }
  bool IsMetBy(const Feature& other) const;

  Feature feature;  // Gives the kind and the name.
  Test test = Test::kHas;
  int64_t number = 0;              // The threshold or the divisor.
  std::vector<std::string> texts;  // For kIs and kIsNot.
};

using Rule = std::vector<Condition>;

bool Matches(const Rule& rule, std::span<const Feature> features);

// What follows "case", or "cases", to say the rule. It starts with a space unless it is empty.
std::string WordsOf(Rule rule, bool plural);

// Patterns of a known-failures file that come near to the rule, or none if that format cannot say
// one of its conditions. Lines leave defaults out, so try the patterns before you rely on them.
std::vector<std::string> PatternsOf(const Rule& rule);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GROUPS_RULE_H_

// The features of many cases, indexed so that a rule can be tried on all of them at once.
//
//   const FeatureTable table(lines);
//   const CaseSet matched = table.Matching(rule);
//   (matched & failures).Count();
//
// A case is known by its position in `lines`. Each distinct feature with its value is stored once,
// and is called a fact.

#ifndef TESSERA_CONFORMANCE_GROUPS_FEATURE_TABLE_H_
#define TESSERA_CONFORMANCE_GROUPS_FEATURE_TABLE_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "conformance/groups/features.h"
#include "conformance/groups/rule.h"

namespace tessera::conformance {

// A set of a table's cases, with a bit for each.
class CaseSet {
 public:
  explicit CaseSet(size_t cases = 0) : words_((cases + 63) / 64) {}

  void Insert(size_t c) { words_[c / 64] |= uint64_t{1} << (c % 64); }
  bool Contains(size_t c) const { return (words_[c / 64] >> (c % 64) & 1) != 0; }
  int64_t Count() const;

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t rest = words_[i]; rest != 0; rest &= rest - 1)
        visit(64 * i + std::countr_zero(rest));
    }
  }

  friend CaseSet operator&(CaseSet a, const CaseSet& b);
  friend CaseSet operator|(CaseSet a, const CaseSet& b);
  friend CaseSet operator-(CaseSet a, const CaseSet& b);
  friend bool operator==(const CaseSet&, const CaseSet&) = default;

 private:
  std::vector<uint64_t> words_;
};

class FeatureTable {
 public:
  explicit FeatureTable(std::span<const absl::string_view> lines);

  size_t cases() const { return facts_of_.size(); }
  const std::vector<Feature>& facts() const { return facts_; }
  const std::vector<uint32_t>& FactsOf(size_t c) const { return facts_of_[c]; }

  // The facts of each feature, with numbers in ascending order.
  using Features = std::map<std::pair<Feature::Kind, std::string>, std::vector<uint32_t>>;
  const Features& features() const { return features_; }

  CaseSet Matching(const Condition& condition) const;
  CaseSet Matching(const Rule& rule) const;

 private:
  std::vector<Feature> facts_;
  std::vector<std::vector<uint32_t>> facts_of_;    // By case.
  std::vector<std::vector<uint32_t>> cases_with_;  // By fact.
  Features features_;
  CaseSet all_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GROUPS_FEATURE_TABLE_H_

#include "conformance/groups/feature_table.h"

#include <algorithm>
#include <cstdint>  // Abseil's hash map needs it first, from GCC 15 on.
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "core/threads.h"

namespace tessera::conformance {

int64_t CaseSet::Count() const {
  int64_t count = 0;
  for (const uint64_t word : words_) count += word == 0 ? 0 : std::popcount(word);
  return count;
}

CaseSet operator&(CaseSet a, const CaseSet& b) {
  for (size_t i = 0; i < a.words_.size(); ++i) a.words_[i] &= b.words_[i];
  return a;
}

CaseSet operator|(CaseSet a, const CaseSet& b) {
  for (size_t i = 0; i < a.words_.size(); ++i) a.words_[i] |= b.words_[i];
  return a;
}

CaseSet operator-(CaseSet a, const CaseSet& b) {
  for (size_t i = 0; i < a.words_.size(); ++i) a.words_[i] &= ~b.words_[i];
  return a;
}

FeatureTable::FeatureTable(std::span<const absl::string_view> lines) : all_(lines.size()) {
  // Until they are indexed, a case's features take several kilobytes.
  constexpr size_t kCasesAtOnce = 2048;
  absl::flat_hash_map<std::string, uint32_t> indices;
  std::string key;
  for (size_t first = 0; first < lines.size(); first += kCasesAtOnce) {
    const auto features_of = [&](size_t i) { return FeaturesOf(lines[first + i]); };
    for (std::vector<Feature>& features :
         ParallelMap(std::min(kCasesAtOnce, lines.size() - first), features_of)) {
      const auto c = static_cast<uint32_t>(facts_of_.size());
      all_.Insert(c);
      facts_of_.emplace_back().reserve(features.size());
      for (Feature& feature : features) {
        key.assign(1, static_cast<char>(feature.kind)).append(feature.name).append("=");
        const auto [found, is_new] = indices.try_emplace(key.append(feature.text), facts_.size());
        if (is_new) {
          features_[{feature.kind, feature.name}].push_back(found->second);
          facts_.push_back(std::move(feature));
          cases_with_.emplace_back();
        }
        facts_of_[c].push_back(found->second);
        cases_with_[found->second].push_back(c);
      }
    }
  }
  for (auto& [feature, facts] : features_) {
    std::ranges::sort(facts, {},
                      [&](uint32_t i) { return std::tie(facts_[i].number, facts_[i].text); });
  }
}

CaseSet FeatureTable::Matching(const Condition& condition) const {
  CaseSet matching(cases());
  const auto found = features_.find({condition.feature.kind, condition.feature.name});
  if (found == features_.end()) return matching;
  for (const uint32_t fact : found->second) {
    if (!condition.IsMetBy(facts_[fact])) continue;
    for (const uint32_t c : cases_with_[fact]) matching.Insert(c);
  }
  return matching;
}

CaseSet FeatureTable::Matching(const Rule& rule) const {
  CaseSet matching = all_;
  for (const Condition& condition : rule) matching = std::move(matching) & Matching(condition);
  return matching;
}

}  // namespace tessera::conformance

// Learns one rule that tells failures from passes, by a beam search over conditions.
//
//   const RuleSearch search(table, failures, passes);
//   if (const std::optional<Rule> rule = search.ForOneFault()) Print(WordsOf(*rule, true));
//
// The rule that explains most may blur several faults, so it is narrowed for as long as the
// evidence is beyond chance. Failures that come and go at random keep a wide rule that is not
// exact.

#ifndef TESSERA_CONFORMANCE_GROUPS_RULE_SEARCH_H_
#define TESSERA_CONFORMANCE_GROUPS_RULE_SEARCH_H_

#include <optional>

#include "conformance/groups/candidates.h"
#include "conformance/groups/feature_table.h"
#include "conformance/groups/rule.h"

namespace tessera::conformance {

class RuleSearch {
 public:
  // Cases that are in neither set do not count. The table must outlive the search.
  RuleSearch(const FeatureTable& table, CaseSet failures, CaseSet passes);

  // A rule for some of the failures. Nothing if none fits better than chance.
  std::optional<Rule> ForOneFault() const;
  // A rule for all of them: what they share and passes lack, however little that is.
  Rule ForAll(const Rule& start = {}) const;

 private:
  // A rule, and the cases that it matches.
  struct Node {
    Rule rule;
    CaseSet failures;
    CaseSet passes;
    Tally tally;
    double cost = 0;
    double score = 0;  // Its gain over where the search began, less its cost.
  };

  Node NodeOf(const Rule& rule) const;
  Node Child(const Node& parent, const Candidate& candidate, Tally whole) const;
  std::optional<Node> BestWithin(const Node& start, bool keep_all) const;
  bool SplitsCleanly(Node whole, Node part) const;
  Node Tightened(Node node) const;
  Rule Tidied(Node node) const;

  const FeatureTable& table_;
  Node root_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GROUPS_RULE_SEARCH_H_

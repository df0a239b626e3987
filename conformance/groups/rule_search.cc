#include "conformance/groups/rule_search.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace tessera::conformance {
namespace {

constexpr size_t kBeamWidth = 4;
constexpr size_t kBranches = 6;
constexpr size_t kMostConditions = 5;
// A rule whose cases fail this often is one fault, unless it splits cleanly into a few parts.
constexpr double kMostlyFailing = 0.6;
constexpr int kMostParts = 3;

Tally TallyOf(const CaseSet& failures, const CaseSet& passes) {
  return {static_cast<double>(failures.Count()), static_cast<double>(passes.Count())};
}

}  // namespace

RuleSearch::RuleSearch(const FeatureTable& table, CaseSet failures, CaseSet passes)
    : table_(table), root_{.failures = std::move(failures), .passes = std::move(passes)} {
  root_.tally = TallyOf(root_.failures, root_.passes);
}

RuleSearch::Node RuleSearch::NodeOf(const Rule& rule) const {
  const CaseSet matching = table_.Matching(rule);
  Node node = {rule, root_.failures & matching, root_.passes & matching};
  node.tally = TallyOf(node.failures, node.passes);
  return node;
}

RuleSearch::Node RuleSearch::Child(const Node& parent, const Candidate& candidate,
                                   Tally whole) const {
  const CaseSet matching = table_.Matching(candidate.condition);
  Node child = {parent.rule, parent.failures & matching, parent.passes & matching};
  child.rule.push_back(candidate.condition);
  child.tally = TallyOf(child.failures, child.passes);
  child.cost = parent.cost + candidate.cost;
  child.score = Gain(child.tally, whole) - child.cost;
  return child;
}

// The best narrower rule, judged among the cases of `start` alone. With `keep_all` it matches all
// their failures, and one that matches no pass is best whatever it costs.
std::optional<RuleSearch::Node> RuleSearch::BestWithin(const Node& start, bool keep_all) const {
  const auto rank = [&](const Node& node) {
    return std::pair(keep_all && node.tally.passed == 0, node.score);
  };
  std::optional<Node> best;
  std::vector<Node> beam = {start};
  beam.front().cost = 0;
  for (size_t size = start.rule.size(); size < kMostConditions && !beam.empty(); ++size) {
    std::vector<Node> children;
    for (const Node& parent : beam) {
      // Not even a child that lost all passes and no failure would be the best.
      const double hope = Gain({parent.tally.failed, 0}, start.tally) - parent.cost;
      if (parent.tally.passed == 0 || (best && std::pair(keep_all, hope) <= rank(*best))) continue;
      for (const Candidate& candidate : ProposeConditions(table_, parent.failures, parent.passes,
                                                          start.tally, keep_all, kBranches)) {
        Node child = Child(parent, candidate, start.tally);
        if (child.tally.failed >= (keep_all ? start.tally.failed : 1))
          children.push_back(std::move(child));
      }
    }
    std::ranges::stable_sort(children, std::greater(), rank);
    beam.clear();
    for (Node& child : children) {
      const auto repeats = [&](const Node& other) {
        return other.failures == child.failures && other.passes == child.passes;
      };
      if (beam.size() < kBeamWidth && std::ranges::none_of(beam, repeats))
        beam.push_back(std::move(child));
    }
    if (!beam.empty() && (!best || rank(beam.front()) > rank(*best))) best = beam.front();
  }
  return best;
}

// Whether `part` and a few more rules hold nearly all failures of `whole`, and few of its passes.
bool RuleSearch::SplitsCleanly(Node whole, Node part) const {
  const Tally before = whole.tally;
  for (int parts = 1; part.score > 0 && part.tally.passed <= 0.05 * before.passed; ++parts) {
    whole.failures = std::move(whole.failures) - part.failures;
    whole.tally = TallyOf(whole.failures, whole.passes);
    if (whole.tally.failed <= 0.01 * before.failed) return true;
    std::optional<Node> next;
    if (parts < kMostParts) next = BestWithin(whole, /*keep_all=*/false);
    if (!next) return false;
    part = *std::move(next);
  }
  return false;
}

// A small sweep has little evidence for any condition. But those that lose no failure cannot split
// a fault, so they are added if they make the rule exact, and it stays short.
RuleSearch::Node RuleSearch::Tightened(Node node) const {
  constexpr size_t kMostUnproven = 2;
  std::optional<Node> tighter = BestWithin(node, /*keep_all=*/true);
  const bool is_better =
      tighter && (tighter->score > 0 || (tighter->tally.passed == 0 &&
                                         tighter->rule.size() <= node.rule.size() + kMostUnproven));
  return is_better ? *std::move(tighter) : std::move(node);
}

// The first conditions were chosen before the later ones were known. So each is dropped if the
// others suffice, or else chosen again.
Rule RuleSearch::Tidied(Node node) const {
  for (size_t i = node.rule.size(); i-- > 0;) {
    Rule others = node.rule;
    others.erase(others.begin() + i);
    Node wider = NodeOf(others);
    if (wider.tally.passed == node.tally.passed) {
      node = std::move(wider);
      continue;
    }
    for (const Candidate& candidate : ProposeConditions(table_, wider.failures, wider.passes,
                                                        wider.tally, /*keep_all=*/false, 1)) {
      Node other = Child(wider, candidate, wider.tally);
      if (other.tally.passed > node.tally.passed || (node.failures - other.failures).Count() > 0)
        continue;
      node = std::move(other);
      std::rotate(node.rule.begin() + i, node.rule.end() - 1, node.rule.end());
    }
  }
  return node.rule;
}

std::optional<Rule> RuleSearch::ForOneFault() const {
  Node node = root_;
  while (node.tally.passed > 0) {
    std::optional<Node> part = BestWithin(node, /*keep_all=*/false);
    if (!part || part->score <= 0) break;
    const bool keeps_all = part->tally.failed == node.tally.failed;
    if (!keeps_all && node.tally.rate() >= kMostlyFailing && !SplitsCleanly(node, *part)) break;
    node = *std::move(part);
  }
  node = Tightened(std::move(node));
  if (!node.rule.empty() || node.tally.rate() >= kMostlyFailing) return Tidied(std::move(node));
  // In a small sweep, settle for an exact rule of a good share of the failures.
  const std::optional<Node> part = BestWithin(root_, /*keep_all=*/false);
  if (!part || 4 * part->tally.failed < root_.tally.failed) return std::nullopt;
  node = Tightened(*part);
  if (node.tally.passed > 0 || node.tally.failed < 2) return std::nullopt;
  return Tidied(std::move(node));
}

Rule RuleSearch::ForAll(const Rule& start) const { return Tidied(Tightened(NodeOf(start))); }

}  // namespace tessera::conformance

// Proposes conditions that tell some failures from some passes, and scores them.
//
// A condition's gain is the log-likelihood that it adds: how much better the outcomes are explained
// by two rates of failure, inside it and outside, than by one. Its cost is the gain that the best
// of so many conditions would have by chance. Both are in nats, as in minimum description length.

#ifndef TESSERA_CONFORMANCE_GROUPS_CANDIDATES_H_
#define TESSERA_CONFORMANCE_GROUPS_CANDIDATES_H_

#include <cstddef>
#include <vector>

#include "conformance/groups/feature_table.h"
#include "conformance/groups/rule.h"

namespace tessera::conformance {

struct Tally {
  double rate() const { return failed / (failed + passed); }  // Of failure.
  Tally operator+(Tally other) const { return {failed + other.failed, passed + other.passed}; }
  Tally operator-(Tally other) const { return {failed - other.failed, passed - other.passed}; }

  double failed = 0;
  double passed = 0;
};

// Zero unless `part` fails more often than `whole`.
double Gain(Tally part, Tally whole);

struct Candidate {
  Condition condition;
  double cost = 0;
};

// The `count` most promising conditions, the best first. Large sets are judged by a sample.
// `whole` is what their gains are measured against. With `keep_all`, each holds for every failure.
std::vector<Candidate> ProposeConditions(const FeatureTable& table, const CaseSet& failures,
                                         const CaseSet& passes, Tally whole, bool keep_all,
                                         size_t count);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GROUPS_CANDIDATES_H_

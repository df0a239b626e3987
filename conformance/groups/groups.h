// Groups a sweep's failures by what they share and passing cases lack, so that each fault is looked
// into once.
//
//   for (const FailureGroup& group : GroupFailures(failures, passes))
//     std::cout << group.Text();
//   // "wrong values in every case that reads an image, with w past 4 (212 failed, 0 passed)"
//
// Rules are learnt one at a time, each for failures that the earlier ones leave (sequential
// covering), and apart for each kind of failure. A rule describes the cases that ran. It is a lead,
// and no proof of a cause.

#ifndef TESSERA_CONFORMANCE_GROUPS_GROUPS_H_
#define TESSERA_CONFORMANCE_GROUPS_GROUPS_H_

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "conformance/check/result.h"
#include "conformance/groups/rule.h"

namespace tessera::conformance {

// It points to results, which must outlive it.
struct FailureGroup {
  bool exact() const { return rule && matched_passes == 0; }
  const Result& example() const { return *failures.front(); }
  // Such as "every case of gemm in f16", or "31 of the 80 cases of gemm in f16".
  std::string Cases() const;
  std::string Operators() const;  // Such as "conv2d (120), gemm (92)".
  std::string Symptom() const;    // Such as "wrong values or a crash".
  std::string Text() const;       // Both, and the counts.

  std::optional<Rule> rule;  // None for the failures that no rule fits.
  std::set<Cause> causes;
  // Each failure is in one group. The best examples come first: those that were shrunk, then those
  // that no other group's rule matches, and then the plainest.
  std::vector<const Result*> failures;
  // What the rule matches, which may include failures of other groups.
  int64_t matched_failures = 0;
  int64_t matched_passes = 0;
};

// The largest group is first, and one without a rule is last.
std::vector<FailureGroup> GroupFailures(std::span<const Result* const> failures,
                                        std::span<const Result* const> passes);
// The same for a run's results. It leaves out known failures, and results that are of no case.
std::vector<FailureGroup> GroupFailures(std::span<const Result* const> results);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GROUPS_GROUPS_H_

// The ledger of a sweep: the cases that have been listed, and the results that have come. It keeps
// the journal in step with both.
//
//   Ledger ledger(/*described=*/{}, /*batches=*/{});
//   TESSERA_RETURN_IF_ERROR(ledger.List(7, DescribedCasesOfBatch(7)));
//   for (const Task& task : ledger.Unchecked(7))
//     TESSERA_RETURN_IF_ERROR(ledger.Record(task.index, Checked(task.described)));
//   std::vector<conformance::Result> results = ledger.TakeChecked();
//
// Workers list batches in any order, but the results come out in the order of the batches' numbers.
// It is for one thread at a time.

#ifndef TESSERA_CONFORMANCE_RUNNER_LEDGER_H_
#define TESSERA_CONFORMANCE_RUNNER_LEDGER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "conformance/check/parallel_check.h"
#include "conformance/check/result.h"
#include "conformance/runner/journal.h"
#include "conformance/runner/pool.h"

namespace tessera::runner {

class Ledger {
 public:
  // With the cases that are known from the start. Their batches have the first numbers.
  Ledger(std::vector<conformance::Result> described,
         std::span<const conformance::BatchRange> batches);

  // Call at most one of these, first. Resume returns the number of damaged lines.
  absl::Status Start(Journal journal);
  absl::StatusOr<int> Resume(Journal journal, double timeout_seconds);
  std::optional<Journal>& journal() { return journal_; }

  bool IsListed(size_t batch) const { return batches_.contains(batch); }
  size_t listed_batches() const { return batches_.size(); }
  absl::Status List(size_t batch, std::vector<conformance::Result> described);
  // Of a listed batch.
  std::vector<Task> Unchecked(size_t batch) const;
  int64_t CountUnchecked() const;

  absl::Status Record(size_t index, conformance::Result result);
  void ForEachChecked(absl::FunctionRef<void(const conformance::Result&)> visit) const;

  // Ends the sweep. After it only Amend may be called, with a position in what this returned.
  std::vector<conformance::Result> TakeChecked();
  absl::Status Amend(size_t position, const conformance::Result& result);

 private:
  std::vector<size_t> CheckedIndices() const;

  std::vector<conformance::Result> results_;
  std::vector<bool> checked_;
  ListedBatches batches_;
  std::optional<Journal> journal_;
  std::vector<size_t> taken_;  // The indices of what TakeChecked returned.
};

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_LEDGER_H_

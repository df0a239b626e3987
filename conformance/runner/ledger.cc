#include "conformance/runner/ledger.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "conformance/runner/protocol.h"
#include "core/status.h"

namespace tessera::runner {

using conformance::Result;

Ledger::Ledger(std::vector<Result> described, std::span<const conformance::BatchRange> batches)
    : results_(std::move(described)), checked_(results_.size()) {
  for (const conformance::BatchRange& batch : batches) batches_.emplace(batches_.size(), batch);
}

absl::Status Ledger::Start(Journal journal) { return journal_.emplace(std::move(journal)).Start(); }

absl::StatusOr<int> Ledger::Resume(Journal journal, double timeout_seconds) {
  TESSERA_ASSIGN_OR_RETURN(Journal::Resumed resumed,
                           journal_.emplace(std::move(journal)).Resume(results_, timeout_seconds));
  checked_ = std::move(resumed.checked);
  batches_.merge(resumed.batches);
  return resumed.damaged_lines;
}

absl::Status Ledger::List(size_t batch, std::vector<Result> described) {
  const size_t first = results_.size();
  if (journal_) TESSERA_RETURN_IF_ERROR(journal_->Append(FormatListing(batch, first, described)));
  std::ranges::move(described, std::back_inserter(results_));
  checked_.resize(results_.size());
  batches_[batch] = {first, results_.size()};
  return absl::OkStatus();
}

std::vector<Task> Ledger::Unchecked(size_t batch) const {
  std::vector<Task> tasks;
  const auto [begin, end] = batches_.at(batch);
  for (size_t i = begin; i < end; ++i) {
    if (!checked_[i]) tasks.push_back({i, results_[i]});
  }
  return tasks;
}

int64_t Ledger::CountUnchecked() const {
  int64_t unchecked = 0;
  for (const auto& [number, batch] : batches_) {
    for (size_t i = batch.begin; i < batch.end; ++i) unchecked += checked_[i] ? 0 : 1;
  }
  return unchecked;
}

absl::Status Ledger::Record(size_t index, Result result) {
  const Result described = std::exchange(results_[index], std::move(result));
  checked_[index] = true;
  return journal_ ? journal_->Append(FormatRecord(index, described.line, results_[index]))
                  : absl::OkStatus();
}

std::vector<size_t> Ledger::CheckedIndices() const {
  std::vector<size_t> indices;
  for (const auto& [number, batch] : batches_) {
    for (size_t i = batch.begin; i < batch.end; ++i) {
      if (checked_[i]) indices.push_back(i);
    }
  }
  return indices;
}

void Ledger::ForEachChecked(absl::FunctionRef<void(const Result&)> visit) const {
  for (const size_t i : CheckedIndices()) visit(results_[i]);
}

std::vector<Result> Ledger::TakeChecked() {
  taken_ = CheckedIndices();
  std::vector<Result> all = std::exchange(results_, {});
  std::vector<Result> checked;
  checked.reserve(taken_.size());
  for (const size_t i : taken_) checked.push_back(std::move(all[i]));
  return checked;
}

absl::Status Ledger::Amend(size_t position, const Result& result) {
  return journal_ ? journal_->Append(FormatRecord(taken_[position], "", result)) : absl::OkStatus();
}

}  // namespace tessera::runner

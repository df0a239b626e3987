// Results on disk as they come, so that a run can go on after it was killed.
//
// The first line says which run it is, and each other is a record or a listing. A later record of a
// case replaces an earlier one.

#ifndef TESSERA_CONFORMANCE_RUNNER_JOURNAL_H_
#define TESSERA_CONFORMANCE_RUNNER_JOURNAL_H_

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "conformance/check/parallel_check.h"
#include "conformance/check/result.h"
#include "conformance/runner/file_descriptor.h"

namespace tessera::runner {

// Names and values that must all be the same for a run to go on from a journal.
using RunIdentity = std::vector<std::pair<std::string, std::string>>;

// The indices of each batch's cases, by its number.
using ListedBatches = std::map<size_t, conformance::BatchRange>;

class Journal {
 public:
  // The caller must keep other runs out of the directory.
  Journal(const std::string& directory, RunIdentity identity)
      : path_(directory + "/journal.jsonl"), identity_(std::move(identity)) {}

  // Call one of these two first. Start keeps any earlier journal under another name, and
  // refuses to go on if a file of either name is no journal.
  absl::Status Start();
  struct Resumed {
    std::vector<bool> checked;  // For each result.
    int damaged_lines = 0;      // Not counting a torn last line.
    ListedBatches batches;
  };
  // Appends the cases of its listings, and fills in the results that it has, except hangs that were
  // given less time than `timeout_seconds`. Where there is no journal, it starts one.
  absl::StatusOr<Resumed> Resume(std::vector<conformance::Result>& results, double timeout_seconds);

  absl::Status Append(const std::string& record);
  // For a run that checked nothing: puts back the journal that Start set aside, if it did.
  void RestoreEarlier();

 private:
  absl::Status OpenAt(size_t size);
  absl::Status CheckHeader(absl::string_view line) const;

  std::string path_;
  RunIdentity identity_;
  FileDescriptor file_;
  bool set_aside_ = false;
};

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_JOURNAL_H_

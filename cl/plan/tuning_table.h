// The best known variants, keyed by device, driver and problem, and the file that holds them.
// Problems that differ only in what cannot change the ranking, such as an aligned offset, share a
// key. For kernels of your own, the key also has their Implementation's name.
//
// The file is UTF-8 with one JSON object on each line: {"tessera_tuning":1}, which gives the
// version, and then the entries. So a damaged line costs only its own entry, and files can be
// merged by joining them, where the later entry wins. Const methods are safe from any thread.

#ifndef TESSERA_CL_PLAN_TUNING_TABLE_H_
#define TESSERA_CL_PLAN_TUNING_TABLE_H_

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "cl/abi/recipe.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera {

struct TuningEntry {
  // With the key of `problem` on `device`. Without an implementation, here and below, the kernels
  // are Tessera's.
  static TuningEntry For(const DeviceInfo& device, const Problem& problem, Variant variant,
                         const Implementation* implementation = nullptr);

  std::string device;
  std::string driver;
  std::string problem;  // A case line, and for your kernels " implementation=NAME" after it.
  Variant variant;
  double median_us = 0;
  double heuristic_us = 0;  // Of the heuristic's choice, in the same search.

  friend bool operator==(const TuningEntry&, const TuningEntry&) = default;
};

class TuningTable {
 public:
  // Fail on text that is not a tuning file, or is of a newer version. Empty text is an empty table,
  // and a missing file is NotFound.
  static absl::StatusOr<TuningTable> Parse(absl::string_view text);
  static absl::StatusOr<TuningTable> Load(const std::string& path);

  std::string Format() const;
  // Adds the entries to those in the file, replacing any with the same key. All else in it is kept,
  // damaged lines included, and a file that Load refuses is left alone, as is one that would
  // grow past the 64 MiB that Load reads. The file is replaced in one
  // step under a lock, so it survives an interrupt and other writers: save after each result.
  absl::Status Save(const std::string& path) const;

  // Replaces any entry with the same key.
  void Set(TuningEntry entry);
  // Of two entries with the same key, keeps the faster.
  void Merge(const TuningTable& other);

  // Null if there is none.
  const TuningEntry* Find(const DeviceInfo& device, const Problem& problem,
                          const Implementation* implementation = nullptr) const;
  // An entry for this device and problem that was measured under another driver, or null.
  const TuningEntry* FindStale(const DeviceInfo& device, const Problem& problem,
                               const Implementation* implementation = nullptr) const;
  // Internal: the entry whose sizes are nearest, among those that beat the heuristic, or null.
  const TuningEntry* FindNearby(const DeviceInfo& device, const Problem& problem,
                                const Implementation* implementation = nullptr) const;
  // In the order of their keys.
  std::vector<TuningEntry> entries() const;
  // One for each line that could not be read.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  using Key = std::tuple<std::string, std::string, std::string>;  // Device, problem, driver.

  std::map<Key, TuningEntry> entries_;
  std::vector<std::string> damaged_lines_;
  std::vector<std::string> warnings_;
};

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_TUNING_TABLE_H_

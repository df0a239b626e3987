#include "conformance/result.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/math.h"

namespace tessera::conformance {

absl::string_view NameOf(Outcome outcome) {
  if (outcome == Outcome::kPassed) return "passed";
  return outcome == Outcome::kFailed ? "failed" : "skipped";
}

int64_t HeatMap::cells_per_row() const { return CeilDiv(columns, block_columns); }

std::string ReproCommand(const Result& result, uint64_t seed) {
  return absl::StrCat("tessera conform --seed ", seed, " '",
                      absl::StrReplaceAll(result.line, {{"'", R"('\'')"}}), "'");
}

std::string Blame(std::span<const Result> results) {
  const auto first = std::ranges::find(results, Outcome::kFailed, &Result::outcome);
  if (first == results.end()) return "";
  if (first->line.empty()) {
    return "No kernel failed, but an output did: compiling changed the graph's meaning, or the "
           "model magnifies rounding errors.";
  }
  return absl::StrCat("The first kernel to go wrong is that of ", first->name, ": ", first->line);
}

Summary Summary::Of(std::span<const Result> results) {
  Summary summary;
  for (const Result& result : results) summary.Add(result);
  return summary;
}

void Summary::Add(Outcome outcome) {
  passed += outcome == Outcome::kPassed;
  failed += outcome == Outcome::kFailed;
  skipped += outcome == Outcome::kSkipped;
}

void Summary::Add(const Result& result) {
  Add(result.outcome);
  if (result.known_failure.empty()) return;
  known_failures += result.outcome == Outcome::kFailed;
  unexpected_passes += result.outcome == Outcome::kPassed;
}

std::string Summary::Line() const {
  return absl::StrCat(passed, " passed, ", failed, " failed, ", skipped, " skipped");
}

}  // namespace tessera::conformance

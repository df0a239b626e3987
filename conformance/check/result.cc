#include "conformance/check/result.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

std::string ShellQuote(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

}  // namespace

absl::string_view NameOf(Outcome outcome) {
  if (outcome == Outcome::kPassed) return "passed";
  return outcome == Outcome::kFailed ? "failed" : "skipped";
}

absl::string_view NameOf(Cause cause) {
  constexpr const char* kNames[] = {"unfit", "wrong", "error", "crash", "hang"};
  return kNames[static_cast<int>(cause)];
}

int64_t HeatMap::cells_per_row() const { return CeilDiv(columns, block_columns); }

std::string ShellWords(std::span<const std::string> words) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.,", c);
  };
  return absl::StrJoin(words, " ", [&](std::string* text, const std::string& word) {
    *text += !word.empty() && std::ranges::all_of(word, is_plain) ? word : ShellQuote(word);
  });
}

std::string& CommandName() {
  static std::string name = "tessera";
  return name;
}

std::string ReproPrefix(uint64_t seed, std::span<const std::string> flags,
                        const std::string& program) {
  return absl::StrCat(ShellWords({&program, 1}), " conform --seed ", seed, flags.empty() ? "" : " ",
                      ShellWords(flags));
}

std::string ReproCommand(const Result& result, uint64_t seed, std::span<const std::string> flags,
                         const std::string& program) {
  return absl::StrCat(ReproPrefix(seed, flags, program), " ", ShellQuote(result.line));
}

std::string Blame(std::span<const Result> results) {
  const auto first = std::ranges::find(results, Outcome::kFailed, &Result::outcome);
  if (first == results.end()) return "";
  if (first->line.empty()) {
    return "No kernel failed, but an output did: compiling changed the graph's meaning, or the "
           "model overflows f16 or magnifies rounding errors.";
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

#include "conformance/check/known_failures.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

constexpr char kVersionKey[] = "tessera_known_failures";
constexpr char kVersion[] = "1";

// Only * and ? are special, as the names of devices hold brackets.
std::string Pattern(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"[", "\\["}});
}

bool Matches(const std::string& pattern, absl::string_view text) {
  return fnmatch(pattern.c_str(), std::string(absl::StripAsciiWhitespace(text)).c_str(),
                 FNM_CASEFOLD) == 0;
}

bool MatchesAny(const std::string& pattern, const std::vector<std::string>& texts) {
  return std::ranges::any_of(texts,
                             [&](const std::string& text) { return Matches(pattern, text); });
}

std::vector<std::string> WordsOf(absl::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

absl::StatusOr<std::vector<Operator>> OperatorsLike(absl::string_view word,
                                                    std::span<const Operator> operators) {
  std::vector<Operator> like;
  std::vector<std::string> names;
  for (const Operator& op : operators) {
    names.push_back(op.name());
    if (Matches(Pattern(word), op.name())) like.push_back(op);
  }
  if (like.empty()) return UnknownName("operator", word, names);
  return like;
}

// One of `operators` must have the word's key. Only the parser of case lines knows their keys.
absl::Status CheckKey(absl::string_view word, std::span<const Operator> operators) {
  if (!absl::StrContains(word, '=')) return InvalidArgument(Quote(word), " is not KEY=VALUE");
  const std::string key = absl::AsciiStrToLower(word.substr(0, word.find('=')));
  if (key.find_first_of("*?") != std::string::npos) return absl::OkStatus();
  absl::Status most_helpful;
  for (const Operator& op : operators) {
    const absl::Status status =
        ParseCase(absl::StrCat(op.name(), " ", key, "="), operators).status();
    if (!absl::StrContains(status.message(), "unknown key")) return absl::OkStatus();
    if (most_helpful.ok() || absl::StrContains(status.message(), "did you mean"))
      most_helpful = status;
  }
  return most_helpful;
}

}  // namespace

class KnownFailures::Parser {
 public:
  Parser(const DeviceInfo& device, std::span<const Operator> operators, KnownFailures& known)
      : device_(device), operators_(operators), known_(known) {}

  absl::Status AddLine(absl::string_view line) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    const std::string key = absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.first));
    TESSERA_RETURN_IF_ERROR(last_key_.empty()
                                ? CheckVersion(key, absl::StripAsciiWhitespace(parts.second))
                                : Add(key, absl::StripAsciiWhitespace(parts.second)));
    last_key_ = key;
    return absl::OkStatus();
  }

  absl::Status Finish() const {
    if (last_key_.empty()) return CheckVersion("", "");
    if (last_key_ == "reason") return InvalidArgument("this reason has no 'case:' after it");
    return absl::OkStatus();
  }

 private:
  static absl::Status CheckVersion(absl::string_view key, absl::string_view value) {
    if (key != kVersionKey)
      return InvalidArgument("the file must start with '", kVersionKey, ": ", kVersion, "'");
    if (value == kVersion) return absl::OkStatus();
    return InvalidArgument("the format's version is ", Quote(value), ", but this build reads ",
                           kVersion);
  }

  absl::Status Add(const std::string& key, absl::string_view value) {
    TESSERA_RETURN_IF_ERROR(
        FindName("key", key, {"device", "driver", "reason", "case", "line"}).status());
    if (value.empty()) return InvalidArgument("'", key, ":' needs a value");
    if (key != "device" && last_key_ == kVersionKey)
      return InvalidArgument("'device:' must come first; 'device: *' is every device");
    const bool is_entry = key == "case" || key == "line";
    if (!is_entry && last_key_ == "reason")
      return InvalidArgument("the reason before this line has no 'case:' after it");
    if (is_entry && reason_.empty()) return InvalidArgument("a case needs a 'reason:' before it");
    if (key == "case") return AddCase(value);
    if (key == "line") {
      if (applies_) known_.lines_.try_emplace(Canonical(value), reason_);
    } else if (key == "device") {
      applies_ = Matches(Pattern(value), device_.name);
      reason_.clear();
    } else if (key == "driver") {
      if (last_key_ != "device") return InvalidArgument("'driver:' must directly follow 'device:'");
      applies_ &= Matches(Pattern(value), device_.driver_version);
    } else {
      reason_ = std::string(value);
    }
    return absl::OkStatus();
  }

  absl::Status AddCase(absl::string_view value) {
    Entry entry = {.reason = reason_};
    const std::vector<std::string> words = WordsOf(value);
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Operator> named,
                             OperatorsLike(words.front(), operators_));
    for (const std::string& word : words) {
      if (!entry.words.empty()) TESSERA_RETURN_IF_ERROR(CheckKey(word, named));
      entry.words.push_back(Pattern(word));
    }
    if (applies_) known_.entries_.push_back(std::move(entry));
    return absl::OkStatus();
  }

  const DeviceInfo& device_;
  const std::span<const Operator> operators_;
  KnownFailures& known_;
  std::string last_key_;
  bool applies_ = false;
  std::string reason_;
};

absl::StatusOr<KnownFailures> KnownFailures::Parse(absl::string_view text, const DeviceInfo& device,
                                                   std::span<const Operator> operators) {
  KnownFailures known;
  Parser parser(device, operators, known);
  const std::string lines =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}});
  int number = 0;
  std::string where = "line 1";
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    where = absl::StrCat("line ", number);
    TESSERA_RETURN_IF_ERROR(WithContext(where, parser.AddLine(line)));
  }
  TESSERA_RETURN_IF_ERROR(WithContext(where, parser.Finish()));
  return known;
}

std::string KnownFailures::Canonical(absl::string_view line) {
  std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  std::ranges::sort(words);
  return absl::StrJoin(words, " ");
}

std::string KnownFailures::ReasonFor(absl::string_view line) const {
  if (!lines_.empty()) {
    if (const auto found = lines_.find(Canonical(line)); found != lines_.end())
      return found->second;
  }
  if (entries_.empty()) return "";
  const std::vector<std::string> words = WordsOf(line);
  const auto is_there = [&](const std::string& pattern) { return MatchesAny(pattern, words); };
  for (const Entry& entry : entries_) {
    if (!words.empty() && Matches(entry.words.front(), words.front()) &&
        std::all_of(entry.words.begin() + 1, entry.words.end(), is_there))
      return entry.reason;
  }
  return "";
}

void KnownFailures::Mark(std::span<Result> results) const {
  for (Result& result : results)
    result.known_failure = result.outcome == Outcome::kSkipped ? "" : ReasonFor(result.line);
}

}  // namespace tessera::conformance

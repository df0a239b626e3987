#include "conformance/report/skips.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/ascii.h"

namespace tessera::conformance {

std::string SkipReasonOf(absl::string_view message) {
  const auto is_in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  std::string reason;
  while (!message.empty()) {
    const auto length = std::ranges::find_if_not(message, is_in_word) - message.begin();
    const absl::string_view word = message.substr(0, std::max<size_t>(length, 1));
    message.remove_prefix(word.size());
    if (!absl::ascii_isdigit(word[0]) || word.find_first_not_of("0123456789x") != word.npos) {
      reason.append(word.data(), word.size());
    } else if (reason.ends_with("N.") || reason.ends_with("N,")) {
      reason.pop_back();  // A fraction or a list is one number.
    } else {
      reason += 'N';
    }
  }
  return reason;
}

std::vector<SkipCount> CountSkips(std::span<const Result* const> results) {
  std::map<std::string, SkipCount> by_reason;
  for (const Result* result : results) {
    if (result->outcome != Outcome::kSkipped) continue;
    auto& [reason, count] =
        *by_reason.try_emplace(SkipReasonOf(result->message), SkipCount{result->message}).first;
    if (count.reason != result->message) count.reason = reason;
    ++count.cases;
  }
  std::vector<SkipCount> counts;
  counts.reserve(by_reason.size());
  for (const auto& [reason, count] : by_reason) counts.push_back(count);
  std::ranges::stable_sort(counts, std::greater(), &SkipCount::cases);
  return counts;
}

}  // namespace tessera::conformance

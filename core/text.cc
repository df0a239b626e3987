#include "core/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <numeric>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr size_t kLongestQuote = 64;

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

template <typename T>
absl::StatusOr<T> ParseNumber(absl::string_view text, absl::string_view kind) {
  T value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc::result_out_of_range) {
    return InvalidArgument(Quote(text), " is out of range for ", kind);
  }
  if (error != std::errc() || stop != end) return InvalidArgument(Quote(text), " is not ", kind);
  return value;
}

template <typename T>
std::string Shortest(T value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string Listed(const std::vector<std::string>& names) {
  constexpr size_t kMost = 100;
  if (names.size() <= kMost) return absl::StrJoin(names, ", ");
  return absl::StrCat(absl::StrJoin(names.begin(), names.begin() + kMost, ", "), ", ...");
}

}  // namespace

std::string Quote(absl::string_view text) {
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kLongestQuote)),
                      text.size() > kLongestQuote ? "...'" : "'");
}

absl::Status UnknownName(absl::string_view kind, absl::string_view name,
                         const std::vector<std::string>& known) {
  const std::string typed = absl::AsciiStrToLower(name.substr(0, kLongestQuote));
  // Up to half of the letters may be wrong, and never more than three.
  size_t least = std::min<size_t>(typed.size() / 2, 3) + 1;
  std::vector<std::string> nearest;
  for (const std::string& candidate : known) {
    const size_t distance = EditDistance(typed, candidate);
    if (distance < least) {
      least = distance;
      nearest = {Quote(candidate)};
    } else if (distance == least && !nearest.empty()) {
      nearest.push_back(Quote(candidate));
    }
  }
  const std::string hint = nearest.empty()
                               ? absl::StrCat("expected one of ", Listed(known))
                               : absl::StrCat("did you mean ", absl::StrJoin(nearest, " or "), "?");
  return InvalidArgument("unknown ", kind, " ", Quote(name), "; ", hint);
}

absl::StatusOr<int> FindName(absl::string_view kind, absl::string_view name,
                             const std::vector<std::string>& known) {
  const auto found = std::find(known.begin(), known.end(), name);
  if (found == known.end()) return UnknownName(kind, name, known);
  return static_cast<int>(found - known.begin());
}

absl::StatusOr<int64_t> ParseInt64(absl::string_view text) {
  return ParseNumber<int64_t>(text, "a 64-bit integer");
}

absl::StatusOr<int32_t> ParseInt32(absl::string_view text) {
  return ParseNumber<int32_t>(text, "a 32-bit integer");
}

absl::StatusOr<float> ParseFloat(absl::string_view text) {
  return ParseNumber<float>(text, "an f32 number");
}

absl::StatusOr<double> ParseDouble(absl::string_view text) {
  return ParseNumber<double>(text, "a number");
}

std::string FormatFloat(float value) { return Shortest(value); }
std::string FormatDouble(double value) { return Shortest(value); }

}  // namespace tessera

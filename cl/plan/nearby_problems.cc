#include "cl/plan/nearby_problems.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace tessera {
namespace {

using Parts = std::vector<absl::string_view>;

std::optional<double> RatioOfNumbers(absl::string_view a, absl::string_view b) {
  constexpr double kMostRatio = 1.5;
  if (a == b) return 1;
  double x = 0;
  double y = 0;
  if (!absl::SimpleAtod(a, &x) || !absl::SimpleAtod(b, &y) || !(x * y > 0)) return std::nullopt;
  const double ratio = std::max(x / y, y / x);
  return ratio <= kMostRatio ? std::optional(ratio) : std::nullopt;
}

template <typename Ratio>
std::optional<double> ProductOf(const Parts& a, const Parts& b, const Ratio& ratio) {
  if (a.size() != b.size()) return std::nullopt;
  double product = 1;
  for (size_t i = 0; i < a.size(); ++i) {
    const std::optional<double> factor = ratio(a[i], b[i]);
    if (!factor.has_value()) return std::nullopt;
    product *= *factor;
  }
  return product;
}

}  // namespace

std::optional<double> SizeRatio(const Problem& problem, absl::string_view line,
                                absl::string_view other) {
  const auto ratio_of_words = [&](absl::string_view a,
                                  absl::string_view b) -> std::optional<double> {
    if (a == b) return 1;
    using Word = std::pair<absl::string_view, absl::string_view>;
    const auto [key, value] = Word(absl::StrSplit(a, '='));
    const auto [other_key, other_value] = Word(absl::StrSplit(b, '='));
    const bool sizes = problem.Find(key) != nullptr || absl::EndsWith(key, "_strides");
    if (key != other_key || !sizes) return std::nullopt;
    const absl::ByAnyChar separators("x,");
    return ProductOf(absl::StrSplit(value, separators), absl::StrSplit(other_value, separators),
                     RatioOfNumbers);
  };
  return ProductOf(absl::StrSplit(line, ' '), absl::StrSplit(other, ' '), ratio_of_words);
}

}  // namespace tessera

#include "conformance/sweep/arithmetic.h"

#include <algorithm>
#include <cstdint>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

constexpr char kSigns[] = "+-*/%()";
constexpr size_t kLongestItem = 256;  // This also limits the parser's depth.
constexpr size_t kMostItems = 64;

// Recursive descent over one item. The first error sticks.
struct Calculator {
  bool Take(char sign) {
    if (rest.empty() || rest.front() != sign) return false;
    rest.remove_prefix(1);
    return true;
  }

  int64_t Checked(absl::int128 value) {
    if (value == static_cast<int64_t>(value)) return static_cast<int64_t>(value);
    status.Update(absl::FailedPreconditionError(Quote(item) + " overflows"));
    return 0;
  }

  int64_t Sum() {
    for (absl::int128 sum = Product();; sum = Checked(sum)) {
      const int sign = Take('+') ? 1 : Take('-') ? -1 : 0;
      if (sign == 0) return Checked(sum);
      sum += sign * absl::int128(Product());
    }
  }

  int64_t Product() {
    for (absl::int128 product = Factor();; product = Checked(product)) {
      const char sign = Take('*') ? '*' : Take('/') ? '/' : Take('%') ? '%' : ' ';
      if (sign == ' ') return Checked(product);
      const int64_t factor = Factor();
      if (sign == '*' || factor == 0) {
        if (sign != '*')
          status.Update(absl::FailedPreconditionError(Quote(item) + " divides by 0"));
        product *= factor;
      } else {
        product = sign == '/' ? product / factor : product % factor;
      }
    }
  }

  int64_t Factor() {
    if (Take('-')) return Checked(-absl::int128(Factor()));
    if (Take('(')) {
      const int64_t value = Sum();
      if (!Take(')')) status.Update(InvalidArgument(Quote(item), " lacks a ')'"));
      return value;
    }
    const absl::string_view word = rest.substr(0, rest.find_first_of(kSigns));
    rest.remove_prefix(word.size());
    if (word.empty() || !absl::ascii_isalpha(word.front())) {
      const absl::StatusOr<int64_t> number = ParseInt64(word.empty() ? item : word);
      status.Update(number.status());
      return number.value_or(0);
    }
    const absl::StatusOr<Dims> value = lookup(word);
    if (value.ok() && value->size() == 1) return value->front();
    status.Update(value.ok() ? InvalidArgument(word, " is a shape, not a number") : value.status());
    return 0;
  }

  absl::string_view item;
  Lookup lookup;
  absl::string_view rest = item;
  absl::Status status;
};

}  // namespace

absl::StatusOr<int64_t> EvaluateNumber(absl::string_view text, Lookup lookup) {
  if (text.size() > kLongestItem) return InvalidArgument(Quote(text), " is too long");
  Calculator calculator = {text, lookup};
  const int64_t value = calculator.Sum();
  TESSERA_RETURN_IF_ERROR(calculator.status);
  if (!calculator.rest.empty()) return InvalidArgument(Quote(text), " is not arithmetic");
  return value;
}

absl::StatusOr<Dims> Evaluate(absl::string_view text, Lookup lookup) {
  Dims values;
  if (text == "scalar") return values;
  for (const absl::string_view item : absl::StrSplit(text, absl::ByAnyChar("x,"))) {
    if (values.size() >= kMostItems) return InvalidArgument(Quote(text), " is too long");
    if (!item.empty() && absl::ascii_isalpha(item[0]) && item.find_first_of(kSigns) > item.size()) {
      TESSERA_ASSIGN_OR_RETURN(const Dims shape, lookup(item));
      values.insert(values.end(), shape.begin(), shape.end());
      continue;
    }
    TESSERA_ASSIGN_OR_RETURN(values.emplace_back(), EvaluateNumber(item, lookup));
  }
  return values;
}

absl::StatusOr<Dims> Evaluate(absl::string_view text, const Names& names) {
  return Evaluate(text, [&](absl::string_view name) -> absl::StatusOr<Dims> {
    const auto found = names.find(name);
    if (found == names.end()) return absl::NotFoundError(name);
    return found->second;
  });
}

bool Mentions(absl::string_view text, absl::string_view name) {
  const auto words = absl::StrSplit(text, absl::ByAnyChar("x,+-*/%()~|"));
  return std::find(words.begin(), words.end(), name) != words.end();
}

}  // namespace tessera::conformance

#include "core/ops/variant.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

absl::Status CheckName(absl::string_view name) {
  const auto legal = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  if (!name.empty() && std::all_of(name.begin(), name.end(), legal)) return absl::OkStatus();
  return InvalidArgument(Quote(name), " is not a name of letters, digits and underscores");
}

absl::Status Read(absl::string_view text, Variant& variant) {
  const size_t colon = text.find(':');
  const absl::string_view family = text.substr(0, colon);
  for (const absl::string_view part : absl::StrSplit(family, '.')) {
    TESSERA_RETURN_IF_ERROR(CheckName(part));
  }
  variant.family.assign(family.begin(), family.end());
  if (colon == absl::string_view::npos) return absl::OkStatus();
  for (const absl::string_view parameter : absl::StrSplit(text.substr(colon + 1), ',')) {
    const size_t equals = parameter.find('=');
    if (equals == absl::string_view::npos) {
      return InvalidArgument(Quote(parameter), " is not KEY=INTEGER");
    }
    const absl::string_view key = parameter.substr(0, equals);
    TESSERA_RETURN_IF_ERROR(CheckName(key));
    TESSERA_ASSIGN_OR_RETURN(const int value, ParseInt32(parameter.substr(equals + 1)));
    if (!variant.parameters.emplace(key, value).second) {
      return InvalidArgument(Quote(key), " is given twice");
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string FormatVariant(const Variant& variant) {
  std::string text = variant.family;
  absl::string_view separator = ":";
  for (const auto& [key, value] : variant.parameters) {
    absl::StrAppend(&text, std::exchange(separator, ","), key, "=", value);
  }
  return text;
}

absl::StatusOr<Variant> ParseVariant(absl::string_view text) {
  Variant variant;
  TESSERA_RETURN_IF_ERROR(WithContext("variant " + Quote(text), Read(text, variant)));
  return variant;
}

}  // namespace tessera

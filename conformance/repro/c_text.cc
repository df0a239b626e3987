#include "conformance/repro/c_text.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/host_tensor.h"
#include "core/text.h"

namespace tessera::repro {
namespace {

constexpr size_t kLineWidth = 90;

// Two question marks could start a trigraph.
std::string WithoutTrigraphs(absl::string_view text, char between) {
  std::string result;
  for (const char c : text) {
    if (c == '?' && result.ends_with('?')) result += between;
    result += c;
  }
  return result;
}

std::string WithPoint(const std::string& number) {
  return number.find_first_of(".e") == std::string::npos ? number + ".0" : number;
}

}  // namespace

std::string StringLiteral(absl::string_view text) {
  return absl::StrCat("\"", WithoutTrigraphs(absl::CEscape(text), '\\'), "\"");
}

std::string StringLiteralLines(absl::string_view text, absl::string_view indent) {
  std::string lines;
  do {
    const absl::string_view line = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
    absl::StrAppend(&lines, "\n", indent, StringLiteral(line));
    text.remove_prefix(line.size());
  } while (!text.empty());
  return lines;
}

std::string Comment(absl::string_view text) {
  std::string comment;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    // A backslash could join the next line to the comment.
    std::string plain(line);
    std::ranges::replace_if(
        plain, [](char c) { return c == '\\' || !absl::ascii_isprint(c); }, '_');
    const std::vector<std::string> words = absl::StrSplit(WithoutTrigraphs(plain, ' '), ' ');
    absl::StrAppend(&comment, line.empty() ? "//" : "// ", JoinInLines(words, "", "//   "), "\n");
  }
  return comment;
}

std::string Identifier(absl::string_view text) {
  std::string name(text);
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name.empty() || !absl::ascii_isalpha(name[0]) ? "x" + name : name;
}

std::string DoubleLiteral(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value > 0 ? "INFINITY" : "-INFINITY";
  const bool small_integer = std::abs(value) < 1e9 && (value != 0 || !std::signbit(value));
  return small_integer ? FormatDouble(value) : WithPoint(FormatDouble(value));
}

std::string ArrayLiteral(DataType type, std::span<const std::byte> bytes) {
  const int size = SizeOf(type);
  HostTensor values(type, {std::ssize(bytes) / size});
  std::ranges::copy(bytes, values.bytes().begin());
  bool as_numbers = type == DataType::kF32 || (!IsFloat(type) && size < 8);
  for (int64_t i = 0; i < values.elements(); ++i) as_numbers &= std::isfinite(values.Get(i));
  std::vector<std::string> items;
  for (int64_t i = 0; i < values.elements(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * size], size);
    if (as_numbers && IsFloat(type)) {
      items.push_back(WithPoint(FormatFloat(static_cast<float>(values.Get(i)))) + "f");
    } else if (as_numbers && IsSigned(type)) {
      items.push_back(absl::StrCat(static_cast<int64_t>(values.Get(i))));
    } else {
      items.push_back(as_numbers ? absl::StrCat(bits) : absl::StrCat("0x", absl::Hex(bits)));
    }
  }
  const std::string element =
      as_numbers && IsFloat(type)
          ? "float"
          : absl::StrCat(as_numbers && IsSigned(type) ? "int" : "uint", 8 * size, "_t");
  return absl::StrCat("(const ", element, "[]){", as_numbers ? "" : "  // The bits of ",
                      as_numbers ? "" : NameOf(type), "\n    ", JoinInLines(items, ",", "    "),
                      "}");
}

std::string JoinInLines(std::span<const std::string> items, absl::string_view separator,
                        absl::string_view indent) {
  std::string text;
  size_t line_start = 0;
  for (const std::string& item : items) {
    if (&item != items.data()) {
      const bool full = text.size() - line_start + item.size() > kLineWidth;
      absl::StrAppend(&text, separator, full ? "\n" : " ", full ? indent : "");
      if (full) line_start = text.size();
    }
    text += item;
  }
  return text;
}

}  // namespace tessera::repro

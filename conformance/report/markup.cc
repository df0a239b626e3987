#include "conformance/report/markup.h"

#include "absl/strings/str_replace.h"
#include "conformance/report/result_json.h"

namespace tessera::conformance {
namespace {

// XML has no way to write most control characters or two noncharacters, not even escaped.
std::string XmlText(absl::string_view bytes) {
  constexpr char kReplacement[] = "\uFFFD";
  std::string text;
  bool ascii = true;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    ascii = ascii && byte < 0x80;
    if (byte >= ' ' || c == '\t' || c == '\n' || c == '\r') {
      text += c;
    } else {
      text += kReplacement;
    }
  }
  if (ascii) return text;
  return absl::StrReplaceAll(ValidUtf8(text), {{"\uFFFE", kReplacement}, {"\uFFFF", kReplacement}});
}

}  // namespace

// Parsers would turn bare white space into spaces.
std::string Escaped(absl::string_view bytes) {
  return absl::StrReplaceAll(XmlText(bytes), {{"&", "&amp;"},
                                              {"<", "&lt;"},
                                              {">", "&gt;"},
                                              {"\"", "&quot;"},
                                              {"\t", "&#9;"},
                                              {"\n", "&#10;"},
                                              {"\r", "&#13;"}});
}

}  // namespace tessera::conformance

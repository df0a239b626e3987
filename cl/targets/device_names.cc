#include "cl/targets/device_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tessera {

NameWords::NameWords(absl::string_view text)
    : words_(absl::StrSplit(absl::AsciiStrToLower(text), absl::ByAnyChar(" -_(),./:[]"),
                            absl::SkipEmpty())) {}

bool NameWords::HasAny(std::initializer_list<absl::string_view> wanted) const {
  return std::find_first_of(words_.begin(), words_.end(), wanted.begin(), wanted.end()) !=
         words_.end();
}

bool NameWords::HasModel(absl::string_view prefix) const {
  return std::any_of(words_.begin(), words_.end(), [&](const std::string& word) {
    return absl::StartsWith(word, prefix) && absl::ascii_isdigit(word[prefix.size()]);
  });
}

DeviceNames::DeviceNames(const DeviceInfo& device)
    : vendor(device.vendor),
      name(device.name),
      all(absl::StrCat(device.name, " ", device.vendor, " ", device.version)) {}

}  // namespace tessera

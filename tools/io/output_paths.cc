#include "tools/io/output_paths.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxStemBytes = 200;  // File systems allow names of 255.

std::string SafeStem(const std::string& name) {
  std::string stem = name.substr(0, kMaxStemBytes);
  std::ranges::replace_if(
      stem, [](char c) { return !absl::ascii_isalnum(c) && !absl::StrContains("._-", c); }, '_');
  // Such a file would be hidden, or look like a flag.
  if (stem.empty() || stem[0] == '.' || stem[0] == '-') stem.insert(0, "_");
  return stem;
}

}  // namespace

bool SameFile(const std::string& a, const std::string& b) {
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  return fs::equivalent(a, b, error) || (resolved(a) == resolved(b) && !error);
}

std::vector<std::string> OutputPaths(std::span<const std::string> names,
                                     const std::string& directory, const std::string& extension,
                                     std::span<const std::string> keep) {
  std::vector<std::string> paths(names.size());
  std::set<std::string> taken;
  const auto claim = [&](size_t i, const std::string& stem) {
    const std::string path = fs::path(directory) / absl::StrCat(stem, ".", extension);
    std::error_code error;
    if (fs::is_symlink(path, error) ||
        std::ranges::any_of(keep, [&](const std::string& other) { return SameFile(path, other); }))
      return;
    if (taken.insert(absl::AsciiStrToLower(stem)).second) paths[i] = path;
  };
  // Safe names go first, so that no other output takes their files.
  for (size_t i = 0; i < names.size(); ++i) {
    if (SafeStem(names[i]) == names[i]) claim(i, names[i]);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string stem = SafeStem(names[i]);
    for (int copy = 1; paths[i].empty(); ++copy)
      claim(i, copy == 1 ? stem : absl::StrCat(stem, "_", copy));
  }
  return paths;
}

}  // namespace tessera

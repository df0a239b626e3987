#include "conformance/runner/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cl/runtime/files.h"
#include "conformance/runner/protocol.h"
#include "core/status.h"
#include "core/text.h"
#include "nlohmann/json.hpp"

namespace tessera::runner {
namespace {

using Json = nlohmann::json;

constexpr char kVersionKey[] = "tessera_journal";
constexpr int kVersion = 1;
constexpr char kOldSuffix[] = ".old";
constexpr size_t kMostHeaderBytes = 4096;

std::string HeaderOf(const RunIdentity& identity) {
  Json json = {{kVersionKey, kVersion}};
  for (const auto& [name, value] : identity) json[name] = value;
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

absl::Status LastError(absl::string_view action, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path));
}

std::string StartOf(const std::string& path) {
  std::string start(kMostHeaderBytes, '\0');
  start.resize(
      std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  return start;
}

// Of any version, or nothing where the file is absent. It reads only the first line, as another
// kind of file may be of any size. A kill may have cut that line short.
absl::Status CheckIsJournal(const std::string& path, const std::string& own_header) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, error);
  if (!std::filesystem::exists(status)) return absl::OkStatus();
  if (std::filesystem::is_regular_file(status)) {
    std::string line = StartOf(path);
    if (access(path.c_str(), R_OK) == 0 && own_header.starts_with(line)) return absl::OkStatus();
    line = line.substr(0, line.find('\n'));
    if (Json::parse(line, nullptr, /*allow_exceptions=*/false).contains(kVersionKey))
      return absl::OkStatus();
  }
  return InvalidArgument(path, " is no journal of Tessera's, and the run would replace it; move ",
                         "it, or give --report another directory");
}

}  // namespace

absl::Status Journal::Start() {
  TESSERA_RETURN_IF_ERROR(CheckIsJournal(path_, HeaderOf(identity_)));
  // One with no record must not displace an earlier one that has some.
  if (absl::StrContains(absl::StripSuffix(StartOf(path_), "\n"), '\n')) {
    const std::string old = path_ + kOldSuffix;
    TESSERA_RETURN_IF_ERROR(CheckIsJournal(old, HeaderOf(identity_)));
    if (std::rename(path_.c_str(), old.c_str()) != 0) return LastError("rename", path_);
    set_aside_ = true;
  }
  return OpenAt(0);
}

void Journal::RestoreEarlier() {
  if (std::exchange(set_aside_, false)) std::rename((path_ + kOldSuffix).c_str(), path_.c_str());
}

absl::Status Journal::OpenAt(size_t size) {
  file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file_.valid() || ftruncate(file_.get(), static_cast<off_t>(size)) != 0)
    return LastError("write", path_);
  return size == 0 ? Append(HeaderOf(identity_)) : absl::OkStatus();
}

absl::Status Journal::CheckHeader(absl::string_view line) const {
  const Json found = Json::parse(line.begin(), line.end(), nullptr, /*allow_exceptions=*/false);
  if (!found.contains(kVersionKey) || found[kVersionKey] != kVersion)
    return InvalidArgument("its format is not version ", kVersion, ", which this build reads");
  const Json wanted = Json::parse(HeaderOf(identity_));
  for (const auto& [name, value] : identity_) {
    if (found.contains(name) && found[name] == wanted[name]) continue;
    const std::string theirs =
        found.contains(name) && found[name].is_string() ? found[name].get<std::string>() : "";
    return InvalidArgument("it is of another run: its ", name, " is ", Quote(theirs), ", not ",
                           Quote(value), "; leave out --resume to start afresh");
  }
  return absl::OkStatus();
}

absl::StatusOr<Journal::Resumed> Journal::Resume(std::vector<conformance::Result>& results,
                                                 double timeout_seconds) {
  Resumed resumed = {.checked = std::vector<bool>(results.size())};
  TESSERA_RETURN_IF_ERROR(CheckIsJournal(path_, HeaderOf(identity_)));
  absl::StatusOr<std::string> text = ReadFile(path_);
  if (!text.ok() && !absl::IsNotFound(text.status())) return text.status();
  if (!text.ok() || HeaderOf(identity_).starts_with(*text)) {
    TESSERA_RETURN_IF_ERROR(OpenAt(0));
    return resumed;
  }
  const absl::string_view header = absl::string_view(*text).substr(0, text->find('\n'));
  TESSERA_RETURN_IF_ERROR(WithContext("cannot resume from " + path_, CheckHeader(header)));
  // What follows the last newline was cut off by a kill.
  const size_t whole = text->rfind('\n') + 1;
  for (const absl::string_view line : absl::StrSplit(
           absl::string_view(*text).substr(0, whole).substr(std::min(whole, header.size())), '\n',
           absl::SkipWhitespace())) {
    // A damaged listing leaves a hole among the indices, which no batch holds.
    if (std::optional<Listing> listing = ParseListing(line);
        listing && listing->first >= results.size() && listing->first <= results.size() + whole) {
      results.resize(listing->first);
      std::ranges::move(listing->described, std::back_inserter(results));
      resumed.batches[listing->batch] = {listing->first, results.size()};
      resumed.checked.resize(results.size());
      continue;
    }
    if (IsShorterHang(line, timeout_seconds)) continue;
    const absl::StatusOr<size_t> index = ApplyRecord(line, results);
    if (index.ok()) resumed.checked[*index] = true;
    resumed.damaged_lines += index.ok() ? 0 : 1;
  }
  TESSERA_RETURN_IF_ERROR(OpenAt(whole));
  return resumed;
}

absl::Status Journal::Append(const std::string& record) {
  const std::string line = record + "\n";
  for (absl::string_view rest = line; !rest.empty();) {
    const ssize_t count = write(file_.get(), rest.data(), rest.size());
    if (count < 0) return LastError("write", path_);
    rest.remove_prefix(count);
  }
  return absl::OkStatus();
}

}  // namespace tessera::runner

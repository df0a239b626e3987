#include "conformance/report/files.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/runtime/files.h"
#include "conformance/report/column.h"
#include "conformance/report/json.h"
#include "conformance/report/junit.h"
#include "conformance/report/page.h"
#include "core/status.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

namespace fs = std::filesystem;

absl::Status CreateDirectory(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (!error) return absl::OkStatus();
  return InvalidArgument("cannot create the directory ", directory.string(), ": ", error.message());
}

// The plain files under `saved_in`, named from there. A report may come from anybody, so a folder
// that leads out of the report's directory holds none.
std::vector<std::string> SavedFiles(const fs::path& directory, const std::string& saved_in) {
  std::error_code error;
  const fs::path folder = fs::canonical(directory / saved_in, error);
  const fs::path inside = folder.lexically_relative(fs::canonical(directory, error));
  if (inside.empty() || inside == "." || inside != fs::path(saved_in).lexically_normal() ||
      *inside.begin() == "..")
    return {};
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    if (fs::is_regular_file(entry->symlink_status(error)))
      files.push_back(entry->path().lexically_relative(folder));
  }
  std::ranges::sort(files);
  return files;
}

absl::Status CopyFile(const fs::path& from, const fs::path& to) {
  TESSERA_RETURN_IF_ERROR(CreateDirectory(to.parent_path()));
  std::error_code error;
  if (fs::equivalent(from, to, error)) return absl::OkStatus();
  // An earlier copy of a read-only file could not be overwritten.
  fs::remove(to, error);
  if (fs::copy_file(from, to, error)) return absl::OkStatus();
  return InvalidArgument("cannot copy ", from.string(), " to ", to.string(), ": ", error.message());
}

// Those with a name that matches the pattern. Links do not count.
std::vector<fs::path> Entries(const fs::path& folder, fs::file_type type,
                              const std::string& pattern) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->symlink_status(error).type() == type &&
        fnmatch(pattern.c_str(), entry->path().filename().c_str(), 0) == 0)
      entries.push_back(entry->path());
  }
  return entries;
}

// Only what has the names that a run or a merge gives, so that users keep their own files. A folder
// goes only once it is empty.
void RemoveStaleFailures(const fs::path& parent, const std::set<fs::path>& kept) {
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(parent, error))) return;
  std::string hash;
  for (int digit = 0; digit < 8; ++digit) hash += "[0-9a-f]";
  for (const fs::path& column : Entries(parent, fs::file_type::directory, hash))
    RemoveStaleFailures(column, kept);
  for (const fs::path& folder : Entries(parent, fs::file_type::directory, "*_" + hash)) {
    if (kept.contains(folder)) continue;
    for (const char* pattern : {"case.txt", "kernel_*.cl", "*.npy"}) {
      for (const fs::path& file : Entries(folder, fs::file_type::regular, pattern))
        fs::remove(file, error);
    }
    fs::remove(folder, error);
  }
  fs::remove(parent, error);
}

std::set<fs::path> SavedFolders(std::span<const Column> columns, const fs::path& directory) {
  std::set<fs::path> folders;
  for (const Column& column : columns) {
    for (const Report* run : column.runs) {
      for (const Result& result : run->results) {
        if (!result.saved_in.empty()) folders.insert(directory / result.saved_in);
      }
    }
  }
  return folders;
}

}  // namespace

absl::StatusOr<int64_t> CopySavedFiles(Report& run, const std::string& directory) {
  const fs::path source = fs::path(run.path).replace_filename(".");
  // The same case can fail on two devices, so each column has a folder.
  const std::string key = ColumnKey(run);
  const fs::path column_folder =
      absl::StrCat("failures/", absl::Hex(XXH32(key.data(), key.size(), 0), absl::kZeroPad8));
  int64_t absent = 0;
  for (Result& result : run.results) {
    if (result.saved_in.empty()) continue;
    const std::vector<std::string> files = SavedFiles(source, result.saved_in);
    const fs::path folder = column_folder / fs::path(result.saved_in).lexically_normal().filename();
    for (const std::string& file : files)
      TESSERA_RETURN_IF_ERROR(CopyFile(source / result.saved_in / file, directory / folder / file));
    absent += files.empty();
    result.saved_in = files.empty() ? "" : folder.string();
  }
  return absent;
}

absl::Status WriteColumns(std::span<const Column> columns, const std::string& directory) {
  const fs::path path(directory);
  TESSERA_RETURN_IF_ERROR(CreateDirectory(path));
  TESSERA_RETURN_IF_ERROR(
      ReplaceFile(path / "report.json", ReportJson(columns), /*durable=*/false));
  TESSERA_RETURN_IF_ERROR(ReplaceFile(path / "junit.xml", ReportJunit(columns), /*durable=*/false));
  const auto saved_files = [&](const std::string& saved_in) { return SavedFiles(path, saved_in); };
  TESSERA_RETURN_IF_ERROR(
      ReplaceFile(path / "index.html", ReportPage(columns, saved_files), /*durable=*/false));
  RemoveStaleFailures(path / "failures", SavedFolders(columns, path));
  return absl::OkStatus();
}

absl::Status WriteReport(const Report& report, const std::string& directory) {
  const Column column = Column::Of(report);
  return WriteColumns({&column, 1}, directory);
}

}  // namespace tessera::conformance

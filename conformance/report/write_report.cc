#include "conformance/report/write_report.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/report/column.h"
#include "conformance/report/json.h"
#include "conformance/report/junit.h"
#include "conformance/report/overwrite_guard.h"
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
    if (fs::is_regular_file(entry->symlink_status(error)) && !IsSealFile(entry->path()))
      files.push_back(entry->path().lexically_relative(folder));
  }
  std::ranges::sort(files);
  return files;
}

absl::Status CopyFile(const fs::path& from, const fs::path& to) {
  TESSERA_RETURN_IF_ERROR(CreateDirectory(to.parent_path()));
  std::error_code error;
  // A copy of a read-only file could not be sealed.
  if (fs::copy_file(from, to, error))
    fs::permissions(to, fs::perms::owner_write, fs::perm_options::add, error);
  if (!error) return absl::OkStatus();
  return InvalidArgument("cannot copy ", from.string(), " to ", to.string(), ": ", error.message());
}

fs::path DirectoryOf(const Report& run) { return fs::path(run.path).replace_filename("."); }

// Returns the name of the copy, which is empty if there are no files.
absl::StatusOr<std::string> CopyFailure(const Report& run, const std::string& saved_in,
                                        const ReportFolder& folder) {
  const std::vector<std::string> files = SavedFiles(DirectoryOf(run), saved_in);
  if (files.empty()) return "";
  // The same case can fail on two devices, so each column has a folder.
  const std::string key = ColumnKey(run);
  std::string name =
      absl::StrCat("failures/", absl::Hex(XXH32(key.data(), key.size(), 0), absl::kZeroPad8), "/",
                   fs::path(saved_in).lexically_normal().filename().string());
  const fs::path source = DirectoryOf(run) / saved_in;
  if (std::error_code error; fs::equivalent(source, fs::path(folder.path) / name, error))
    return name;
  return folder.SaveFailure(name, [&](const std::string& directory) -> absl::Status {
    for (const std::string& file : files)
      TESSERA_RETURN_IF_ERROR(CopyFile(source / file, fs::path(directory) / file));
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> CopySavedFiles(std::span<Report> runs, ReportFolder folder) {
  // In a merge into one of its own sources, no copy may take the place of what is yet to be copied.
  for (const Report& run : runs) {
    for (const Result& result : run.results) {
      if (!result.saved_in.empty()) folder.inputs.push_back(DirectoryOf(run) / result.saved_in);
    }
  }
  std::vector<int64_t> absent(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    for (Result& result : runs[i].results) {
      if (result.saved_in.empty()) continue;
      TESSERA_ASSIGN_OR_RETURN(result.saved_in, CopyFailure(runs[i], result.saved_in, folder));
      absent[i] += result.saved_in.empty();
    }
  }
  return absent;
}

absl::Status WriteColumns(std::span<const Column> columns, const ReportFolder& folder) {
  TESSERA_RETURN_IF_ERROR(CreateDirectory(folder.path));
  TESSERA_RETURN_IF_ERROR(folder.CheckReplaceable());
  TESSERA_RETURN_IF_ERROR(folder.Replace(kReportJson, ReportJson(columns)));
  TESSERA_RETURN_IF_ERROR(folder.Replace(kReportJunit, ReportJunit(columns)));
  const auto saved_files = [&](const std::string& name) { return SavedFiles(folder.path, name); };
  TESSERA_RETURN_IF_ERROR(folder.Replace(kReportPage, ReportPage(columns, saved_files)));

  std::set<std::string> saved;
  for (const Column& column : columns) {
    for (const Report* run : column.runs) {
      // It may be yet to meet the earlier failures.
      if (run->unchecked > 0) return absl::OkStatus();
      for (const Result& result : run->results) saved.insert(result.saved_in);
    }
  }
  folder.RemoveFailuresExcept(saved);
  return absl::OkStatus();
}

absl::Status WriteReport(const Report& report, const ReportFolder& folder) {
  Column column = Column::Of(report);
  column.FindGroups();
  return WriteColumns({&column, 1}, folder);
}

}  // namespace tessera::conformance

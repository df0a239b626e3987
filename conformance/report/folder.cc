#include "conformance/report/folder.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "cl/runtime/files.h"
#include "conformance/report/overwrite_guard.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

namespace fs = std::filesystem;

constexpr ReportFile kReportFiles[] = {kReportJson, kReportJunit, kReportPage};

// Links do not count, as they may lead anywhere.
std::vector<fs::path> Entries(const fs::path& directory, fs::file_type type) {
  std::vector<fs::path> entries;
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(directory, error))) return entries;
  for (fs::directory_iterator entry(directory, error), end; entry != end; entry.increment(error)) {
    if (entry->symlink_status(error).type() == type) entries.push_back(entry->path());
  }
  return entries;
}

bool HoldsAny(const fs::path& directory, const std::vector<std::string>& paths) {
  std::error_code error;
  const std::string start = fs::canonical(directory, error) / "";
  return !error && std::ranges::any_of(paths, [&](const std::string& path) {
    return (fs::canonical(path, error) / "").string().starts_with(start);
  });
}

void SealAll(const fs::path& root, const std::string& name) {
  for (const fs::path& file : Entries(root / name, fs::file_type::regular)) Seal(file, name);
  for (const fs::path& inner : Entries(root / name, fs::file_type::directory))
    SealAll(root, name / inner.filename());
}

// Returns whether there were any. A directory goes only if this empties it.
bool RemoveSealed(const fs::path& root, const std::string& name,
                  const std::set<std::string>& kept) {
  if (kept.contains(name)) return false;
  bool removed = false;
  std::error_code error;
  for (const fs::path& file : Entries(root / name, fs::file_type::regular)) {
    if (!IsSealed(file, name)) continue;
    Unseal(file);
    removed |= fs::remove(file, error);
  }
  for (const fs::path& inner : Entries(root / name, fs::file_type::directory))
    removed |= RemoveSealed(root, name / inner.filename(), kept);
  if (removed) fs::remove(root / name, error);
  return removed;
}

}  // namespace

absl::Status ReportFolder::CheckReplaceable() const {
  for (const auto& [name, signature] : kReportFiles) {
    if (const fs::path file = fs::path(path) / name; !path.empty() && !MayReplace(file, signature))
      return InvalidArgument(file.string(), " is not as Tessera wrote it, and the report would ",
                             "replace it; move it, or give --report another directory");
  }
  return absl::OkStatus();
}

bool ReportFolder::HoldsReport() const {
  std::error_code error;
  return fs::exists(fs::path(path) / kReportJson.name, error);
}

absl::Status ReportFolder::Replace(const ReportFile& file, absl::string_view contents) const {
  const fs::path target = fs::path(path) / file.name;
  Unseal(target);
  TESSERA_RETURN_IF_ERROR(ReplaceFile(target, contents, /*durable=*/false));
  Seal(target);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReportFolder::SaveFailure(
    const std::string& name,
    absl::FunctionRef<absl::Status(const std::string& directory)> save) const {
  for (int copy = 1;; ++copy) {
    std::string chosen = copy == 1 ? name : absl::StrCat(name, "_", copy);
    const fs::path directory = fs::path(path) / chosen;
    if (!HoldsAny(directory, inputs)) RemoveSealed(path, chosen, {});
    std::error_code error;
    if (fs::exists(fs::symlink_status(directory, error))) continue;
    const bool created = fs::create_directories(directory, error);
    if (error) return InvalidArgument("cannot create ", directory.string(), ": ", error.message());
    if (!created) continue;  // Another thread has just taken it.
    const absl::Status saved = save(directory);
    SealAll(path, chosen);
    TESSERA_RETURN_IF_ERROR(saved);
    return chosen;
  }
}

void ReportFolder::RemoveFailuresExcept(const std::set<std::string>& names) const {
  if (!keeps_failures && !HoldsAny(fs::path(path) / "failures", inputs))
    RemoveSealed(path, "failures", names);
}

}  // namespace tessera::conformance

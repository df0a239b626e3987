// The folder of a report, which may also hold a user's own files and the run's own inputs. Nothing
// in it is replaced or removed unless Tessera wrote it: see overwrite_guard.h.

#ifndef TESSERA_CONFORMANCE_REPORT_FOLDER_H_
#define TESSERA_CONFORMANCE_REPORT_FOLDER_H_

#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tessera::conformance {

struct ReportFile {
  const char* name;
  absl::string_view signature;  // How every release has begun it.
};

inline constexpr ReportFile kReportJson = {"report.json", R"({"tessera_report":)"};
inline constexpr ReportFile kReportJunit = {"junit.xml", R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="tessera">
)"};
inline constexpr ReportFile kReportPage = {"index.html", R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Tessera conformance</title>
)"};

struct ReportFolder {
  // Fails if one of a report's three files is there and is not Tessera's. Call it before any work.
  absl::Status CheckReplaceable() const;
  bool HoldsReport() const;
  // In one step. The caller has called CheckReplaceable.
  absl::Status Replace(const ReportFile& file, absl::string_view contents) const;

  // Gives `save` an empty directory, and seals what it writes there, even if it then fails. The
  // directory is `name`, such as "failures/gemm_0123abcd", and replaces what an earlier run saved
  // there. If it holds anything else, or an input, a number is added to the name. Returns the name
  // that was used.
  absl::StatusOr<std::string> SaveFailure(
      const std::string& name,
      absl::FunctionRef<absl::Status(const std::string& directory)> save) const;
  // Removes what SaveFailure has saved under other names. A run that reads one of the saved
  // failures removes none, as its user is working through them.
  void RemoveFailuresExcept(const std::set<std::string>& names) const;

  std::string path;                 // Empty if there is to be no report.
  std::vector<std::string> inputs;  // The files and directories that the run reads.
  bool keeps_failures = false;      // For a run that cannot tell whether earlier ones are gone.
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_FOLDER_H_

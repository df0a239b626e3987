#include "tools/console.h"

#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_format.h"

namespace tessera {

void Print(absl::string_view line) {
  ShowProgress("");
  absl::PrintF("%s\n", line);
  std::fflush(stdout);
}

void PrintError(absl::string_view message) {
  ShowProgress("");
  absl::FPrintF(stderr, "tessera: %s\n", message);
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) PrintError("warning: " + warning);
}

void PrintRelayed(absl::string_view text) {
  ShowProgress("");
  absl::FPrintF(stderr, "%s", text);
}

bool ShowsProgress() { return isatty(STDERR_FILENO) != 0; }

void ShowProgress(absl::string_view text) {
  // Cut short because a line that wraps cannot be erased.
  if (ShowsProgress()) absl::FPrintF(stderr, "\r\x1b[K%.79s", text);
}

}  // namespace tessera

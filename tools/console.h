// The command's output. Results go to stdout, and warnings and progress to stderr.

#ifndef TESSERA_TOOLS_CONSOLE_H_
#define TESSERA_TOOLS_CONSOLE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace tessera {

// These write whole lines at once, in place of any progress.
void Print(absl::string_view line);
void PrintError(absl::string_view message);
void PrintWarnings(const std::vector<std::string>& warnings);

// Passes on to stderr what another process wrote.
void PrintRelayed(absl::string_view text);

bool ShowsProgress();
// Shown only on a terminal, until the next output.
void ShowProgress(absl::string_view text);

}  // namespace tessera

#endif  // TESSERA_TOOLS_CONSOLE_H_

// The command's output. Results go to stdout, and warnings and progress to stderr.

#ifndef TESSERA_TOOLS_IO_CONSOLE_H_
#define TESSERA_TOOLS_IO_CONSOLE_H_

#include <cstddef>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/string_view.h"

namespace tessera {

inline constexpr char kOutOfMemory[] = "the host ran out of memory";

// "1 case" or "2 cases".
std::string CountOf(size_t count, absl::string_view one, absl::string_view several);

// These write whole lines at once, in place of any progress.
void Print(absl::string_view line);
void PrintError(absl::string_view message);
void PrintWarnings(const std::vector<std::string>& warnings);

// Passes on to stderr what another process wrote.
void PrintRelayed(absl::string_view text);

// Whether stderr is a terminal that can erase a line.
bool ShowsProgress();
// Shown only on such a terminal, until the next output.
void ShowProgress(absl::string_view text);

// A progress line for long work. While it lives, a terminal shows its text and a clock, which runs
// even when the work is one long call. Only one may live at a time.
class ProgressLine {
 public:
  // `detail` gives more text, and is called from another thread.
  explicit ProgressLine(std::string text, std::function<std::string()> detail = nullptr);
  ~ProgressLine();

  // From any thread.
  void Set(std::string text);

 private:
  void Show();

  const double start_;
  const std::function<std::string()> detail_;
  std::mutex mutex_;
  std::string text_;
  std::jthread clock_;
};

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_CONSOLE_H_

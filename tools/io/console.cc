#include "tools/io/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "conformance/runner/process.h"
#include "conformance/runner/progress.h"

namespace tessera {
namespace {

void WriteOverProgress(FILE* stream, absl::string_view text) {
  flockfile(stderr);  // So that no other thread's progress comes between the two.
  ShowProgress("");
  absl::FPrintF(stream, "%s", text);
  std::fflush(stream);
  funlockfile(stderr);
}

size_t TerminalColumns() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string CountOf(size_t count, absl::string_view one, absl::string_view several) {
  return absl::StrCat(count, " ", count == 1 ? one : several);
}

void Print(absl::string_view line) { WriteOverProgress(stdout, absl::StrCat(line, "\n")); }

void PrintError(absl::string_view message) {
  WriteOverProgress(stderr, absl::StrCat("tessera: ", message, "\n"));
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) PrintError("warning: " + warning);
}

void PrintRelayed(absl::string_view text) { WriteOverProgress(stderr, text); }

bool ShowsProgress() {
  return isatty(STDERR_FILENO) != 0 && absl::NullSafeStringView(std::getenv("TERM")) != "dumb";
}

void ShowProgress(absl::string_view text) {
  if (!ShowsProgress()) return;
  // A line that wraps cannot be erased, and the names in it may hold any bytes.
  std::string line(text.substr(0, TerminalColumns() - 1));
  std::ranges::replace_if(line, [](char c) { return !absl::ascii_isprint(c); }, '?');
  absl::FPrintF(stderr, "%s", "\r\x1b[K" + line);
}

ProgressLine::ProgressLine(std::string text, std::function<std::string()> detail)
    : start_(runner::Seconds()), detail_(std::move(detail)) {
  Set(std::move(text));
  if (!ShowsProgress()) return;
  clock_ = std::jthread([this](const std::stop_token& stop) {
    std::condition_variable_any wake;
    std::unique_lock lock(mutex_);
    const auto stopped = [&] { return stop.stop_requested(); };
    while (!wake.wait_for(lock, stop, std::chrono::milliseconds(500), stopped)) Show();
  });
}

ProgressLine::~ProgressLine() {
  clock_ = {};
  ShowProgress("");
}

void ProgressLine::Set(std::string text) {
  const std::lock_guard lock(mutex_);
  text_ = std::move(text);
  Show();
}

void ProgressLine::Show() {
  ShowProgress(absl::StrCat(runner::FormatClock(runner::Seconds() - start_), " ", text_,
                            detail_ ? detail_() : ""));
}

}  // namespace tessera

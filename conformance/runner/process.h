// A child process that exchanges lines of text with its parent. Its death, or a timeout, comes back
// as an error status with the end of its output.

#ifndef TESSERA_CONFORMANCE_RUNNER_PROCESS_H_
#define TESSERA_CONFORMANCE_RUNNER_PROCESS_H_

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "conformance/runner/file_descriptor.h"

namespace tessera::runner {

// Since some fixed moment.
inline double Seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// This process's variables, as NAME=VALUE. Take them before OpenCL starts: Khronos's loader splits
// its list of drivers in place, after which a child would see only the first.
std::vector<std::string> Environment();

// False if the other end is gone.
bool SendLine(int socket, absl::string_view line);

class Process {
 public:
  // `on_output` gets whole lines of the child's stdout and stderr. Waits end when `cancelled`.
  Process(std::function<void(absl::string_view)> on_output, std::function<bool()> cancelled)
      : on_output_(std::move(on_output)), cancelled_(std::move(cancelled)) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { Kill(); }

  bool running() const { return id_ > 0; }

  // The child has its channel as descriptor kChannel. It gets a process group of its own, so that
  // Ctrl-C reaches only the parent.
  absl::Status Start(std::vector<std::string> command, std::vector<std::string> environment);

  void Send(absl::string_view line);

  // After any error the child is gone. The error is Aborted if it died, DeadlineExceeded or
  // Cancelled. The first two quote the end of its output.
  absl::StatusOr<std::string> Receive(double timeout_seconds);

  // Closes the channel, and expects the child to exit with 0.
  absl::Status Finish(double timeout_seconds);

  // With any children of its own. Returns the wait status, unless the child is stuck in the kernel.
  std::optional<int> Kill();

 private:
  // Until the channel has a whole line, or has ended.
  absl::Status Await(double timeout_seconds);
  bool ReadOutput();
  std::string WithLastWords(absl::string_view what) const;
  absl::Status Death(std::optional<int> status) const;

  std::function<void(absl::string_view)> on_output_;
  std::function<bool()> cancelled_;
  pid_t id_ = 0;
  FileDescriptor channel_;
  FileDescriptor output_;
  std::string received_;
  std::string unrelayed_;
  std::string last_words_;  // Since the last Send.
};

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_PROCESS_H_

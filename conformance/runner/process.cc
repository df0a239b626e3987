#include "conformance/runner/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "conformance/runner/protocol.h"
#include "core/status.h"

namespace tessera::runner {
namespace {

constexpr size_t kLastWordsBytes = 2000;
constexpr size_t kChunkBytes = 1 << 16;  // All that a pipe holds.
constexpr int kPollMilliseconds = 100;
constexpr double kDyingSeconds = 30;

// False at the end of the file.
bool ReadSome(const FileDescriptor& from, std::string& text) {
  std::array<char, kChunkBytes> chunk;
  const ssize_t count = read(from.get(), chunk.data(), chunk.size());
  if (count > 0) text.append(chunk.data(), count);
  return count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN));
}

// With a null pointer at the end.
std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

}  // namespace

std::vector<std::string> Environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  return variables;
}

bool SendLine(int socket, absl::string_view line) {
  const std::string text = absl::StrCat(line, "\n");
  for (absl::string_view rest = text; !rest.empty();) {
    const ssize_t count = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) rest.remove_prefix(count);
  }
  return true;
}

absl::Status Process::Start(std::vector<std::string> command,
                            std::vector<std::string> environment) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return absl::ErrnoToStatus(errno, "socketpair");
  channel_ = FileDescriptor(ends[0]);
  const FileDescriptor its_channel(ends[1]);
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "pipe");
  output_ = FileDescriptor(ends[0]);
  const FileDescriptor its_output(ends[1]);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  received_.clear();
  last_words_.clear();

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, its_output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, its_output.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, its_channel.get(), kChannel);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t id = 0;
  const int error = posix_spawn(&id, command[0].c_str(), &files, &attributes,
                                Pointers(command).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return absl::ErrnoToStatus(error, command[0]);
  id_ = id;
  return absl::OkStatus();
}

void Process::Send(absl::string_view line) {
  last_words_.clear();
  // If the child is gone, the next Receive says how.
  SendLine(channel_.get(), line);
}

bool Process::ReadOutput() {
  std::string text;
  const bool open = ReadSome(output_, text);
  last_words_ += text;
  if (last_words_.size() > kLastWordsBytes)
    last_words_.erase(0, last_words_.size() - kLastWordsBytes);
  unrelayed_ += text;
  if (!unrelayed_.empty() && (!open || !running() || unrelayed_.size() > kChunkBytes) &&
      unrelayed_.back() != '\n')
    unrelayed_ += '\n';
  const size_t whole = unrelayed_.rfind('\n') + 1;
  if (whole > 0 && on_output_) on_output_(absl::string_view(unrelayed_).substr(0, whole));
  unrelayed_.erase(0, whole);
  return open;
}

absl::Status Process::Await(double timeout_seconds) {
  const double deadline = Seconds() + timeout_seconds;
  std::array<pollfd, 2> waits = {{{channel_.get(), POLLIN}, {output_.get(), POLLIN}}};
  while (received_.find('\n') == std::string::npos) {
    // The clock is read before the poll, so an answer that came while this process was suspended
    // still counts.
    const bool late = Seconds() > deadline;
    const int ready = poll(waits.data(), waits.size(), late ? 0 : kPollMilliseconds);
    if (cancelled_ && cancelled_()) {
      Kill();
      return absl::CancelledError("interrupted");
    }
    if (ready > 0 && waits[1].revents != 0 && !ReadOutput()) waits[1].fd = -1;
    if (ready > 0 && waits[0].revents != 0) {
      if (!ReadSome(channel_, received_)) break;
    } else if (late) {
      Kill();
      return absl::DeadlineExceededError(WithLastWords(
          absl::StrCat("the worker gave no answer in ", timeout_seconds, " s, and was killed")));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Process::Receive(double timeout_seconds) {
  TESSERA_RETURN_IF_ERROR(Await(timeout_seconds));
  const size_t end = received_.find('\n');
  if (end == std::string::npos) return Death(Kill());
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

absl::Status Process::Finish(double timeout_seconds) {
  if (!running()) return absl::OkStatus();
  last_words_.clear();
  shutdown(channel_.get(), SHUT_WR);
  TESSERA_RETURN_IF_ERROR(Await(timeout_seconds));
  // The channel ends only once the exit status is settled, so the kill cannot change that.
  const std::optional<int> status = Kill();
  return status == 0 ? absl::OkStatus() : Death(status);
}

std::optional<int> Process::Kill() {
  if (!running()) return std::nullopt;
  const pid_t id = std::exchange(id_, 0);
  kill(-id, SIGKILL);
  int status = 0;
  pid_t reaped = 0;
  for (const double deadline = Seconds() + kDyingSeconds;
       (reaped = waitpid(id, &status, WNOHANG)) == 0 && Seconds() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  ReadOutput();
  return reaped == id ? std::optional(status) : std::nullopt;
}

std::string Process::WithLastWords(absl::string_view what) const {
  const absl::string_view words = absl::StripAsciiWhitespace(last_words_);
  return absl::StrCat(what, words.empty() ? "" : "; its last words: ", words);
}

absl::Status Process::Death(std::optional<int> status) const {
  std::string how = "closed its channel";
  if (status && WIFSIGNALED(*status)) {
    how =
        absl::StrCat("died of signal ", WTERMSIG(*status), " (", strsignal(WTERMSIG(*status)), ")");
  } else if (status) {
    how = absl::StrCat("exited with status ", WEXITSTATUS(*status));
  }
  return absl::AbortedError(WithLastWords("the worker " + how));
}

}  // namespace tessera::runner

#include "tools/run_command.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "conformance/check/result.h"
#include "core/status.h"
#include "tools/commands/flags/flags.h"
#include "tools/commands/shared/interrupt.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

// For an exception that nothing caught, on any thread. A lack of memory or of threads is no fault
// of Tessera's, and so no crash. This must not allocate.
[[noreturn]] void OnTerminate() {
  const auto leave = [](const char* cause, const char* detail) {
    std::fprintf(stderr, "%stessera: %s%s\n", ShowsProgress() ? "\r\x1b[K" : "", cause, detail);
    std::_Exit(static_cast<int>(ExitStatus::kBadInput));
  };
  try {
    if (std::current_exception() != nullptr) std::rethrow_exception(std::current_exception());
  } catch (const std::bad_alloc&) {
    leave(kOutOfMemory, "");
  } catch (const std::length_error&) {
    leave(kOutOfMemory, "");
  } catch (const std::system_error& error) {
    leave("the system refused: ", error.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tessera: internal error: %s\n", error.what());
  }
  std::abort();
}

// Catching the exception unwinds the stack, which removes locks, drafts and caches.
absl::StatusOr<ExitStatus> Main(int argc, char** argv,
                                std::vector<conformance::Registration> registrations) try {
  // Only this program can repeat the failure of a user's operator or kernel.
  if (!registrations.empty() && argc > 0) conformance::CommandName() = argv[0];
  for (conformance::Registration& registration : registrations)
    TESSERA_RETURN_IF_ERROR(conformance::Register(std::move(registration)));
  TESSERA_ASSIGN_OR_RETURN(const Command command, ParseCommand(argc, argv));
  // `bazel run` starts programs in a directory of its own, but paths are relative to the user's.
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  if (directory != nullptr && chdir(directory) != 0)
    return InvalidArgument("cannot enter BUILD_WORKING_DIRECTORY, ", directory);
  return command();
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError(kOutOfMemory);
}

}  // namespace

int RunCommand(int argc, char** argv, std::vector<conformance::Registration> registrations) {
  std::set_terminate(OnTerminate);
  const absl::StatusOr<ExitStatus> status = Main(argc, argv, std::move(registrations));
  if (!status.ok()) PrintError(status.status().message());
  DieIfInterrupted();
  return static_cast<int>(status.value_or(ExitStatus::kBadInput));
}

}  // namespace tessera

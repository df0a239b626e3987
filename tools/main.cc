#include <unistd.h>

#include <cstdlib>

#include "core/status.h"
#include "tools/console.h"
#include "tools/flags.h"
#include "tools/interrupt.h"

namespace tessera {
namespace {

absl::StatusOr<ExitStatus> Main(int argc, char** argv) {
  TESSERA_ASSIGN_OR_RETURN(const Command command, ParseCommand(argc, argv));
  // `bazel run` starts programs in a directory of its own, but paths are relative to the user's.
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  if (directory != nullptr && chdir(directory) != 0)
    return InvalidArgument("cannot enter BUILD_WORKING_DIRECTORY, ", directory);
  return command();
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) {
  const absl::StatusOr<tessera::ExitStatus> status = tessera::Main(argc, argv);
  if (!status.ok()) tessera::PrintError(status.status().message());
  tessera::DieIfInterrupted();
  return static_cast<int>(status.value_or(tessera::ExitStatus::kBadInput));
}

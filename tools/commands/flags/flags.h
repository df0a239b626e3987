// The command line of `tessera`: its subcommands and their flags, which are a stable interface.

#ifndef TESSERA_TOOLS_COMMANDS_FLAGS_FLAGS_H_
#define TESSERA_TOOLS_COMMANDS_FLAGS_FLAGS_H_

#include <functional>

#include "absl/status/statusor.h"
#include "tools/commands/commands.h"

namespace tessera {

using Command = std::function<absl::StatusOr<ExitStatus>()>;

// What the arguments ask for, which may be to print the help or the version.
absl::StatusOr<Command> ParseCommand(int argc, char** argv);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_FLAGS_FLAGS_H_

// How a subcommand ends.

#ifndef TESSERA_TOOLS_COMMANDS_EXIT_STATUS_H_
#define TESSERA_TOOLS_COMMANDS_EXIT_STATUS_H_

namespace tessera {

enum class ExitStatus { kSuccess = 0, kMismatch = 1, kBadInput = 2 };

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_EXIT_STATUS_H_

// The entry point of the `tessera` command, and of users' tools that are built on it.

#ifndef TESSERA_TOOLS_RUN_COMMAND_H_
#define TESSERA_TOOLS_RUN_COMMAND_H_

#include <vector>

#include "conformance/user/registration.h"

namespace tessera {

// Registers each, runs the subcommand that the arguments name, and returns the exit status. Call it
// from main before any other use of OpenCL. `conform` starts the program again for each worker.
int RunCommand(int argc, char** argv, std::vector<conformance::Registration> registrations = {});

}  // namespace tessera

#endif  // TESSERA_TOOLS_RUN_COMMAND_H_

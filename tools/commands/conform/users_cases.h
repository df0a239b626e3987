// The parts of `tessera conform` that serve a user's own tensors and kernels. commands.h declares
// two more.

#ifndef TESSERA_TOOLS_COMMANDS_CONFORM_USERS_CASES_H_
#define TESSERA_TOOLS_COMMANDS_CONFORM_USERS_CASES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tools/commands/commands.h"
#include "tools/commands/conform/worklist.h"

namespace tessera {

// Fails if the file of --kernel has a mistake that would leave an operator's suite with no case.
absl::Status CheckKernelSuitsOperators(const std::vector<std::string>& names);

// Fails if a user's kernel has a mistake or does not build, on some cases from all over the list.
absl::Status TryUsersKernels(const CommonFlags& common, const Worklist& worklist);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_CONFORM_USERS_CASES_H_

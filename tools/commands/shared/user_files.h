// What --kernel, --input and --output mean for a run of cases: its kernels, its workers' flags, its
// repro commands and its journal.

#ifndef TESSERA_TOOLS_COMMANDS_SHARED_USER_FILES_H_
#define TESSERA_TOOLS_COMMANDS_SHARED_USER_FILES_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cl/runtime/context.h"
#include "conformance/runner/journal.h"
#include "core/ops/case_line.h"
#include "tools/commands/commands.h"

namespace tessera {

// Makes the file of --kernel, if there is one, the implementation of every operator.
absl::Status UseKernelFile(const CommonFlags& common);

// Those three flags again, as words. A model's inputs are not among them.
std::vector<std::string> UserFileFlags(const CommonFlags& common);

// The files that --input and --output may name.
std::vector<std::string> PathsOfTensorFlags(const CommonFlags& common);

// Changes with the files' contents.
runner::RunIdentity UserFilesIdentity(const CommonFlags& common);

// Whether a user's kernels, from a file or registered, stand in for any of Tessera's.
bool HasUsersKernels();

// Writes and builds the first few programs that users' kernels have for these cases. So a mistake
// or a compiler's log is shown once, and not for each case.
absl::Status CheckUsersKernelsBuild(const Context& context, std::span<const Case> cases);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_SHARED_USER_FILES_H_

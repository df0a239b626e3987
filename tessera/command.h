// The `tessera` command as a library, for a tool that also knows your operators and kernels:
//
//   int main(int argc, char** argv) { return tessera::RunCommand(argc, argv, {MyOperator()}); }

#ifndef TESSERA_TESSERA_COMMAND_H_
#define TESSERA_TESSERA_COMMAND_H_

// IWYU pragma: begin_exports
#include "tessera/conformance.h"
#include "tools/run_command.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_COMMAND_H_

// Writes a reproducer: a C program that repeats what a check asked of OpenCL, and judges the
// results as the check did. It needs only a C compiler and the OpenCL loader.
//
//   // Writes out/repro.c. Then: cc out/repro.c -lOpenCL && ./a.out
//   TESSERA_ASSIGN_OR_RETURN(const Result result,
//                            CheckAndWriteRepro(context, c, implementation, {}, {"out"}));
//
// The calls are recorded as the runtime makes them, so no operator needs code here. The file is
// saved before each call that the driver may crash or hang in, and so is there if the process dies.

#ifndef TESSERA_CONFORMANCE_REPRO_REPRO_H_
#define TESSERA_CONFORMANCE_REPRO_REPRO_H_

#include <string>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/runtime/context.h"
#include "conformance/check/check.h"
#include "conformance/check/result.h"
#include "core/ops/case_line.h"

namespace tessera::repro {

struct ReproOptions {
  std::string directory;       // It must exist.
  double timeout_seconds = 0;  // After which a call is taken to hang; 0 if never.
};

// The status tells only of the files. A case that passes gets a reproducer too.
absl::StatusOr<conformance::Result> CheckAndWriteRepro(const Context& context, const Case& c,
                                                       const Implementation& implementation,
                                                       conformance::CheckOptions check,
                                                       const ReproOptions& options);

}  // namespace tessera::repro

#endif  // TESSERA_CONFORMANCE_REPRO_REPRO_H_

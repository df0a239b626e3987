// A hand-written OpenCL C file as an Implementation, for any operator whose names it uses.
// docs/guide/own_kernels.md gives the convention.
//
//   TESSERA_ASSIGN_OR_RETURN(const Implementation mine, LoadKernel("gemm.cl"));
//   const Result result = Check(context, c, mine);

#ifndef TESSERA_CONFORMANCE_USER_KERNEL_FILE_H_
#define TESSERA_CONFORMANCE_USER_KERNEL_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"

namespace tessera::conformance {

// Its variants are the combinations of the file's tunable parameters, and its name changes with the
// code. Writing a recipe gives Unimplemented for a case that the kernel cannot take.
absl::StatusOr<Implementation> LoadKernel(const std::string& path);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_USER_KERNEL_FILE_H_

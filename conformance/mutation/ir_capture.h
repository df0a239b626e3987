// Captures the kernel writer's IR, so that mutation testing can change a kernel before it is
// emitted.
//
// The library has no hook for this. The linker sends KernelWriter::Finish's call of
// ir::RemoveUnused through ir_capture.cc, only in programs that depend on this package.

#ifndef TESSERA_CONFORMANCE_MUTATION_IR_CAPTURE_H_
#define TESSERA_CONFORMANCE_MUTATION_IR_CAPTURE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "cl/writer/ir.h"

namespace tessera::mutation {

// Each kernel that `write` finishes on this thread, as the emitter gets it.
std::vector<ir::Function> CaptureKernels(absl::FunctionRef<void()> write);

}  // namespace tessera::mutation

#endif  // TESSERA_CONFORMANCE_MUTATION_IR_CAPTURE_H_

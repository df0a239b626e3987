// Prints the IR as OpenCL C 1.2.

#ifndef TESSERA_CL_WRITER_EMITTER_H_
#define TESSERA_CL_WRITER_EMITTER_H_

#include <string>

#include "cl/writer/ir.h"

namespace tessera::ir {

std::string Emit(const Function& function);

}  // namespace tessera::ir

#endif  // TESSERA_CL_WRITER_EMITTER_H_

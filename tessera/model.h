// ONNX models, and graphs of operators that you build yourself.

#ifndef TESSERA_TESSERA_MODEL_H_
#define TESSERA_TESSERA_MODEL_H_

// IWYU pragma: begin_exports
#include "graph/compile/executable.h"
#include "graph/ir/graph.h"
#include "graph/model/model.h"
#include "tessera/tessera.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_MODEL_H_

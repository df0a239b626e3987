// Winograd's input, filter and output transforms.

#ifndef TESSERA_TESSERA_OPS_WINOGRAD_H_
#define TESSERA_TESSERA_OPS_WINOGRAD_H_

// IWYU pragma: begin_exports
#include "cl/ops/winograd/winograd.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_WINOGRAD_H_

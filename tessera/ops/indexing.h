// Gather and scatter.

#ifndef TESSERA_TESSERA_OPS_INDEXING_H_
#define TESSERA_TESSERA_OPS_INDEXING_H_

// IWYU pragma: begin_exports
#include "cl/ops/indexing/indexing.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_INDEXING_H_

// Random numbers.

#ifndef TESSERA_TESSERA_OPS_RANDOM_H_
#define TESSERA_TESSERA_OPS_RANDOM_H_

// IWYU pragma: begin_exports
#include "cl/ops/random/random.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_RANDOM_H_

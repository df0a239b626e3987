// Permute, slice, pad, concat and the other operators that only move elements.

#ifndef TESSERA_TESSERA_OPS_MOVEMENT_H_
#define TESSERA_TESSERA_OPS_MOVEMENT_H_

// IWYU pragma: begin_exports
#include "cl/ops/movement/movement.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_MOVEMENT_H_

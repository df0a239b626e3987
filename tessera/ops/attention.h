// Fused attention, in the manner of FlashAttention.

#ifndef TESSERA_TESSERA_OPS_ATTENTION_H_
#define TESSERA_TESSERA_OPS_ATTENTION_H_

// IWYU pragma: begin_exports
#include "cl/ops/attention/attention.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_ATTENTION_H_

// RNN, GRU and LSTM.

#ifndef TESSERA_TESSERA_OPS_RECURRENT_H_
#define TESSERA_TESSERA_OPS_RECURRENT_H_

// IWYU pragma: begin_exports
#include "cl/ops/recurrent/recurrent.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_RECURRENT_H_

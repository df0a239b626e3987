// The runtime, and every operator: by its struct, or at run time by its name or case line.

#ifndef TESSERA_TESSERA_TESSERA_H_
#define TESSERA_TESSERA_TESSERA_H_

// IWYU pragma: begin_exports
#include "cl/ops/registry.h"
#include "cl/plan/plan_case.h"
#include "tessera/ops/attention.h"
#include "tessera/ops/conv3d.h"
#include "tessera/ops/convolution.h"
#include "tessera/ops/detection.h"
#include "tessera/ops/elementwise.h"
#include "tessera/ops/fft.h"
#include "tessera/ops/indexing.h"
#include "tessera/ops/matrix.h"
#include "tessera/ops/movement.h"
#include "tessera/ops/normalization.h"
#include "tessera/ops/output_stage.h"
#include "tessera/ops/pack.h"
#include "tessera/ops/pooling.h"
#include "tessera/ops/random.h"
#include "tessera/ops/recurrent.h"
#include "tessera/ops/reduction.h"
#include "tessera/ops/sampling.h"
#include "tessera/ops/winograd.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_TESSERA_H_

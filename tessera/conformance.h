// What each operator must compute, and the harness that holds a device or a kernel to it.

#ifndef TESSERA_TESSERA_CONFORMANCE_H_
#define TESSERA_TESSERA_CONFORMANCE_H_

// IWYU pragma: begin_exports
#include "conformance/check/check.h"
#include "reference/run.h"
#include "tessera/tessera.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_CONFORMANCE_H_

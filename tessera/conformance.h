// Each operator's reference implementation, and the harness that checks a device or a kernel
// against it.

#ifndef TESSERA_TESSERA_CONFORMANCE_H_
#define TESSERA_TESSERA_CONFORMANCE_H_

// IWYU pragma: begin_exports
#include "conformance/check/check.h"
#include "reference/run.h"
#include "tessera/tessera.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_CONFORMANCE_H_

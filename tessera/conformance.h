// Each operator's reference implementation, and the harness that checks a device, a kernel or
// another library against it. Operators of your own can join them.

#ifndef TESSERA_TESSERA_CONFORMANCE_H_
#define TESSERA_TESSERA_CONFORMANCE_H_

// IWYU pragma: begin_exports
#include "conformance/check/check.h"
#include "conformance/check/given_data.h"
#include "conformance/user/kernel_file.h"
#include "conformance/user/registration.h"
#include "reference/run.h"
#include "tessera/tessera.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_CONFORMANCE_H_

// The three sizes of a conformance sweep, and the batches of cases that a sweep is made of.

#ifndef TESSERA_CONFORMANCE_GENERATE_BATCH_H_
#define TESSERA_CONFORMANCE_GENERATE_BATCH_H_

#include <vector>

#include "cl/abi/device_info.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// docs/reference/conformance.md says what each covers.
enum class Tier { kQuick, kDefault, kFull };

// Cases that share their programs. Compiling is the cost of a sweep, so one process runs them all.
using Batch = std::vector<Case>;

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BATCH_H_

// Adds more cases to a batch. A program takes a hundred times as long to build as a small case to
// run, so cases that need no new program are nearly free. And a fault lives in one program, so each
// program gets its own.
//
// Any of a problem's numbers (numbers.h) may be an argument of its kernels. freedom.h learns which
// values keep the programs, size_goals.h says what the cases should show, and a search joins them.

#ifndef TESSERA_CONFORMANCE_GENERATE_GROW_H_
#define TESSERA_CONFORMANCE_GENERATE_GROW_H_

#include "cl/abi/device_info.h"
#include "conformance/generate/batch.h"

namespace tessera::conformance {

// The result depends only on the arguments. If the batch has one problem on several variants, the
// new cases take those in turn.
Batch Grown(Batch batch, const DeviceInfo& device, Tier tier);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_GROW_H_

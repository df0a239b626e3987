// Adds more cases to a batch. A program takes a hundred times as long to build as a small case to
// run, so cases that need no new program are nearly free. And a fault lives in one program, so each
// program gets its own.
//
// Any of a problem's numbers (numbers.h) may be an argument of its kernels. Trial tells which are,
// and in what steps they keep the programs. Those then all vary at once, each in its own order, so
// that no two stay equal and any two may meet at an edge:
//
// - Tail cases count each dimension through every remainder of the longest vector. Whole tiles
//   come before the partial one, so that each unrolled copy of a line runs at each remainder.
// - Small cases have less than a tile, and more than one of everything.
// - Edge cases put each at and beside the variant's tiles, groups and stages, and make it long.
// - Each dimension is also 1, and 0.
// - On real tensor cores, one case keeps the whole GPU busy.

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

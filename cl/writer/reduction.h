// Reductions across the work-items of a group.

#ifndef TESSERA_CL_WRITER_REDUCTION_H_
#define TESSERA_CL_WRITER_REDUCTION_H_

#include <functional>

#include "cl/writer/kernel_writer.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

// Must be commutative and associative, up to rounding.
using Combine = std::function<Tile(const Tile&, const Tile&)>;

// Combines `value`, as a whole tile and in a fixed order, over each aligned run of `lanes`
// work-items, and gives the result to all of them. The kernel must require a local size of n x 1 x
// 1, `lanes` must be a power of two that divides n, and the whole group must get here.
Tile GroupReduce(KernelWriter& w, const Tile& value, int lanes, const Combine& combine);

// The same over `lanes` work-items that lie n / lanes apart, and so across the whole group.
Tile GroupReduceApart(KernelWriter& w, const Tile& value, int lanes, const Combine& combine);
Tile GroupSum(KernelWriter& w, const Tile& value, int lanes);

// The whole group meets, and its earlier accesses to global memory come before its later ones. A
// reduction orders only local memory, so a kernel needs this before it overwrites what it reduced.
void GlobalBarrier(KernelWriter& w);

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_REDUCTION_H_

// Running sums along rows. A row's lanes scan a batch of runs together, and carry its total to the
// next batch. The slices of a split row start from the running sums of their totals.

#ifndef TESSERA_CL_KERNELS_GENERATORS_SCAN_H_
#define TESSERA_CL_KERNELS_GENERATORS_SCAN_H_

#include "cl/kernels/generators/row_kernel.h"
#include "core/ops/reduction.h"

namespace tessera {

// The views of `rows` are src and then dst, which may be src. There is one axis of columns.
RowSchedule ChooseScan(const Rows& rows, const DeviceInfo& device);
void AddScan(RecipeWriter& r, const CumulativeSum& op, const Rows& all, const RowSchedule& s);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_SCAN_H_

// The radix sorts of sort.h that work-groups run in local memory, from the lowest digit up.

#ifndef TESSERA_CL_KERNELS_GENERATORS_SORT_RADIX_H_
#define TESSERA_CL_KERNELS_GENERATORS_SORT_RADIX_H_

#include <cstdint>

#include "cl/kernels/generators/sort_runs.h"

namespace tessera {

// Each work-group sorts a run. The span must be RadixSpan's.
void AddLocalRadixSort(RecipeWriter& r, const RunSort& runs);
int64_t RadixSpan(const DeviceInfo& device, int64_t length, DataType type);

// Sorts whole lines, and returns a temporary of [lines..., length, 2]. The source gives entries.
// Each byte of the keys takes three launches: runs count their digits, the counts are summed along
// the line, and each run sorts itself by the byte, and writes each digit's entries side by side.
TensorView AddWholeRadixSort(RecipeWriter& r, const SortKeys& entries);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_SORT_RADIX_H_

// An epilogue as a kernel of its own, for sums that are already in memory. It is the second kernel
// of split-K, and with no sums it runs elementwise operators.

#ifndef TESSERA_CL_KERNELS_CONTRACTION_EPILOGUE_KERNEL_H_
#define TESSERA_CL_KERNELS_CONTRACTION_EPILOGUE_KERNEL_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/kernels/contraction/epilogue.h"
#include "cl/writer/lowering.h"

namespace tessera::contraction {

// `sums` has `slices` times the output's batches, slice by slice, and those are added in order.
// With no view the sums are zeros. They reach the epilogue as `sum_type`; in an s64, a u32 counts
// as signed. A work-item takes `width` columns.
absl::StatusOr<Launch> WriteEpilogueKernel(const std::string& name,
                                           const writer::Lowering& lowering,
                                           const std::optional<MatrixView>& sums, int64_t slices,
                                           DataType sum_type, const Epilogue& epilogue,
                                           int width = 4);

}  // namespace tessera::contraction

#endif  // TESSERA_CL_KERNELS_CONTRACTION_EPILOGUE_KERNEL_H_

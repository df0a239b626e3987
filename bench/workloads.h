// Workload tables: real layers as CSV, one to a row, turned into case lines.
//
// The header says which kind of table it is; bench/table.h says how it may be written.
//   GEMM         name, batch, m, n, k: C[m, n] = A[m, k] x transpose(B[n, k]), nothing constant.
//   Convolution  name, batch, size (HxW or DxHxW), in_channels, out_channels, kernel, stride, pad,
//                dilation, groups: channels-last, with square or cubic kernels and constant
//                weights. A 2D row with one group for each input channel is depthwise.

#ifndef TESSERA_BENCH_WORKLOADS_H_
#define TESSERA_BENCH_WORKLOADS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/data_type.h"

namespace tessera {

struct Workload {
  std::string name;
  // Unimplemented for a valid row that has no operator in the type asked for.
  absl::StatusOr<std::string> case_line;
};

// `csv` is the table's text. With s8, a GEMM is s8 x s8 to s32, and a convolution is requantized
// to s8. An error names the row, counting the header as spreadsheets do.
absl::StatusOr<std::vector<Workload>> ParseWorkloads(absl::string_view csv, DataType dtype);

}  // namespace tessera

#endif  // TESSERA_BENCH_WORKLOADS_H_

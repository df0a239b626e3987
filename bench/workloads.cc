#include "bench/workloads.h"

#include <iconv.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "bench/table.h"
#include "core/ops/convolution.h"
#include "core/status.h"
#include "core/tensor_info.h"
#include "core/text.h"

namespace tessera {
namespace {

absl::StatusOr<std::string> GemmLine(const TableRow& row, DataType dtype) {
  TESSERA_ASSIGN_OR_RETURN(const int64_t batch, row.Integer("batch"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t m, row.Integer("m"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t n, row.Integer("n"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t k, row.Integer("k"));
  const std::string outer = batch == 1 ? "" : absl::StrCat(batch, "x");
  return absl::StrCat(IsFloat(dtype) ? "gemm" : "quantized_gemm", " dtype=", NameOf(dtype),
                      " transpose_b=1 a=", outer, m, "x", k, " b=", outer, n, "x", k);
}

// The result has the operands' type, as in a network. Its scale keeps a sum of `terms` random
// products in range, so that verifying it compares more than saturated values.
std::string QuantizationWords(DataType dtype, double terms) {
  if (IsFloat(dtype)) return "";
  const auto scale = static_cast<float>(std::ceil(std::sqrt(terms)) * 128);
  return absl::StrCat(" dst_dtype=", NameOf(dtype), " dst_scale=", FormatFloat(scale),
                      dtype == DataType::kU8
                          ? " src_zero_point=128 weights_zero_point=128 dst_zero_point=128"
                          : "");
}

absl::StatusOr<std::string> ConvolutionLine(const TableRow& row, DataType dtype) {
  TESSERA_ASSIGN_OR_RETURN(const int64_t batch, row.Integer("batch"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t in, row.Integer("in_channels"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t out, row.Integer("out_channels"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t kernel, row.Integer("kernel"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t stride, row.Integer("stride"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t pad, row.Integer("pad", /*minimum=*/0));
  TESSERA_ASSIGN_OR_RETURN(const int64_t dilation, row.Integer("dilation"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t groups, row.Integer("groups"));
  const std::string& size_text = row.cells.at("size");
  const absl::StatusOr<Dims> size =
      ParseDims(absl::StrReplaceAll(size_text, {{" ", ""}, {"X", "x"}, {"\u00d7", "x"}}));
  if (!size.ok() || size->size() < 2 || size->size() > 3) {
    return InvalidArgument("size is ", Quote(size_text), ", but must be HxW or DxHxW");
  }

  if (in % groups != 0 || out % groups != 0) {
    return InvalidArgument("groups is ", groups, ", but must divide in_channels, ", in,
                           ", and out_channels, ", out);
  }
  if (std::ranges::count(Conv2d::signature().dtypes, dtype) == 0) {
    return Unimplemented("convolutions do not take ", NameOf(dtype));
  }

  const bool volume = size->size() == 3;
  const bool depthwise = !volume && groups > 1 && groups == in;
  Dims weights(size->size() + 2, kernel);
  weights.front() = depthwise ? 1 : out;
  weights.back() = depthwise ? out : in / groups;
  const double terms = std::pow(kernel, size->size()) * static_cast<double>(in) / groups;
  return absl::StrCat(depthwise ? "depthwise_" : "", volume ? "conv3d" : "conv2d",
                      " dtype=", NameOf(dtype), " src=", batch, "x", FormatDims(*size), "x", in,
                      " weights=", FormatDims(weights), " stride=", stride, " pad=", pad,
                      " dilation=", dilation,
                      depthwise ? " depth_multiplier=" : " groups=", depthwise ? out / in : groups,
                      " weights_constant=1", QuantizationWords(dtype, terms));
}

bool IsUtf8(std::string text) {
  char* bytes = text.data();
  size_t unread = text.size();
  std::string copy = text;
  char* copied = copy.data();
  size_t room = copy.size();
  iconv_t same = iconv_open("UTF-8", "UTF-8");
  iconv(same, &bytes, &unread, &copied, &room);
  iconv_close(same);
  return unread == 0;
}

absl::StatusOr<Workload> WorkloadOf(const std::string& name, absl::StatusOr<std::string> line) {
  if (name.empty()) return InvalidArgument("its name is empty");
  // Reports can only hold UTF-8.
  if (!IsUtf8(name))
    return InvalidArgument("its name, ", Quote(name),
                           ", is not UTF-8; save the sheet as CSV UTF-8");
  if (absl::EqualsIgnoreCase(name, "total")) {
    return InvalidArgument("it looks like the sum of the other rows; remove it, or rename it");
  }
  if (absl::IsInvalidArgument(line.status())) return line.status();
  return Workload{name, std::move(line)};
}

}  // namespace

absl::StatusOr<std::vector<Workload>> ParseWorkloads(absl::string_view csv, DataType dtype) {
  const Cells gemm = {"name", "batch", "m", "n", "k"};
  const Cells convolution = {"name",   "batch",  "size", "in_channels", "out_channels",
                             "kernel", "stride", "pad",  "dilation",    "groups"};
  TESSERA_ASSIGN_OR_RETURN(const Table table, ParseTable(csv, {gemm, convolution}));
  const auto line_of = table.kind == 0 ? GemmLine : ConvolutionLine;
  std::vector<Workload> workloads;
  for (const TableRow& row : table.rows) {
    absl::StatusOr<Workload> workload = WorkloadOf(row.cells.at("name"), line_of(row, dtype));
    TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("row ", row.number), workload.status()));
    workloads.push_back(*std::move(workload));
  }
  return workloads;
}

}  // namespace tessera

#include "bench/workloads.h"

#include <csv.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/tensor_info.h"
#include "core/text.h"

namespace tessera {
namespace {

using Cells = std::vector<std::string>;

// Empty lines are kept, so that rows have the numbers that an editor shows.
absl::StatusOr<std::vector<Cells>> ParseCsv(absl::string_view text) {
  struct Sheet {
    std::vector<Cells> rows = {{}};
    bool after_return = false;
  } sheet;
  const auto add_cell = [](void* data, size_t size, void* state) {
    const absl::string_view cell(static_cast<const char*>(data), size);
    static_cast<Sheet*>(state)->rows.back().emplace_back(absl::StripAsciiWhitespace(cell));
  };
  const auto end_row = [](int terminator, void* state) {
    auto& [rows, after_return] = *static_cast<Sheet*>(state);
    if (!(after_return && terminator == CSV_LF && rows.back().empty())) rows.emplace_back();
    after_return = terminator == CSV_CR;
  };

  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  const bool whole =
      csv_parse(&parser, text.data(), text.size(), add_cell, end_row, &sheet) == text.size() &&
      csv_fini(&parser, add_cell, end_row, &sheet) == 0;
  csv_free(&parser);
  if (!whole) {
    return InvalidArgument("row ", sheet.rows.size(),
                           ": a quote is misplaced, or cells are not separated by commas");
  }
  return std::move(sheet.rows);
}

bool IsBlank(const Cells& cells) {
  return std::all_of(cells.begin(), cells.end(), [](const auto& cell) { return cell.empty(); });
}

// One row's cells, by the names of their columns.
class Row {
 public:
  Row(const Cells& header, const Cells& cells) {
    for (size_t i = 0; i < header.size(); ++i) cells_[header[i]] = i < cells.size() ? cells[i] : "";
  }

  const std::string& Text(const std::string& column) const { return cells_.at(column); }

  absl::StatusOr<int64_t> Integer(const std::string& column, int64_t minimum = 1) const {
    int64_t value = 0;
    if (!absl::SimpleAtoi(Text(column), &value) || value < minimum) {
      return InvalidArgument(column, " is ", Quote(Text(column)),
                             ", but must be a whole number from ", minimum, ", in plain digits");
    }
    return value;
  }

 private:
  std::map<std::string, std::string> cells_;
};

absl::StatusOr<std::string> GemmLine(const Row& row, DataType dtype) {
  TESSERA_ASSIGN_OR_RETURN(const int64_t batch, row.Integer("batch"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t m, row.Integer("m"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t n, row.Integer("n"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t k, row.Integer("k"));
  const std::string outer = batch == 1 ? "" : absl::StrCat(batch, "x");
  return absl::StrCat(IsFloat(dtype) ? "gemm" : "quantized_gemm", " dtype=", NameOf(dtype),
                      " transpose_b=1 a=", outer, m, "x", k, " b=", outer, n, "x", k);
}

absl::StatusOr<std::string> ConvolutionLine(const Row& row, DataType dtype) {
  TESSERA_ASSIGN_OR_RETURN(const int64_t batch, row.Integer("batch"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t in, row.Integer("in_channels"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t out, row.Integer("out_channels"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t kernel, row.Integer("kernel"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t stride, row.Integer("stride"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t pad, row.Integer("pad", /*minimum=*/0));
  TESSERA_ASSIGN_OR_RETURN(const int64_t dilation, row.Integer("dilation"));
  TESSERA_ASSIGN_OR_RETURN(const int64_t groups, row.Integer("groups"));
  const absl::StatusOr<Dims> size = ParseDims(absl::AsciiStrToLower(row.Text("size")));
  if (!size.ok() || size->size() < 2 || size->size() > 3) {
    return InvalidArgument("size is ", Quote(row.Text("size")), ", but must be HxW or DxHxW");
  }

  if (size->size() == 3) return Unimplemented("this build has no 3D convolution");
  if (groups != 1) return Unimplemented("conv2d has no groups, and the row needs ", groups);
  if (dtype != DataType::kF32 && dtype != DataType::kF16) {
    return Unimplemented("conv2d takes f32 and f16, not ", NameOf(dtype));
  }
  return absl::StrCat("conv2d dtype=", NameOf(dtype), " layout=nhwc src=", batch, "x",
                      FormatDims(*size), "x", in,
                      " weights=", FormatDims({out, kernel, kernel, in}), " stride=", stride,
                      " pad=", pad, " dilation=", dilation, " weights_constant=1");
}

struct TableKind {
  Cells columns;
  absl::StatusOr<std::string> (*line)(const Row&, DataType);
};

absl::StatusOr<TableKind> KindOf(const Cells& header) {
  const std::vector<TableKind> kinds = {
      {{"name", "batch", "m", "n", "k"}, GemmLine},
      {{"name", "batch", "size", "in_channels", "out_channels", "kernel", "stride", "pad",
        "dilation", "groups"},
       ConvolutionLine},
  };
  const auto appears_once = [&](const std::string& column) {
    return std::count(header.begin(), header.end(), column) == 1;
  };
  Cells expected;
  for (const TableKind& kind : kinds) {
    if (std::all_of(kind.columns.begin(), kind.columns.end(), appears_once)) return kind;
    expected.push_back(absl::StrJoin(kind.columns, ","));
  }
  return InvalidArgument("the first row is ", Quote(absl::StrJoin(header, ",")),
                         ", but must be a header, separated by commas, that has each of ",
                         absl::StrJoin(expected, " or of "), " once");
}

absl::StatusOr<Workload> ParseRow(const TableKind& kind, const Cells& header, const Cells& cells,
                                  DataType dtype) {
  if (cells.size() > header.size() && !IsBlank(Cells(cells.begin() + header.size(), cells.end()))) {
    return InvalidArgument("it has ", cells.size(), " cells, but the header has ", header.size());
  }
  const Row row(header, cells);
  Workload workload = {row.Text("name"), kind.line(row, dtype)};
  if (workload.name.empty()) return InvalidArgument("its name is empty");
  if (absl::IsInvalidArgument(workload.case_line.status())) return workload.case_line.status();
  return workload;
}

}  // namespace

absl::StatusOr<std::vector<Workload>> ParseWorkloads(absl::string_view csv, DataType dtype) {
  TESSERA_ASSIGN_OR_RETURN(std::vector<Cells> rows, ParseCsv(csv));
  const auto header = std::find_if_not(rows.begin(), rows.end(), IsBlank);
  if (header == rows.end()) return InvalidArgument("the table is empty");
  for (std::string& column : *header) {
    absl::AsciiStrToLower(&column);
    std::replace(column.begin(), column.end(), ' ', '_');
  }
  TESSERA_ASSIGN_OR_RETURN(const TableKind kind, KindOf(*header));

  std::vector<Workload> workloads;
  for (auto cells = header + 1; cells != rows.end(); ++cells) {
    if (IsBlank(*cells)) continue;
    absl::StatusOr<Workload> workload = ParseRow(kind, *header, *cells, dtype);
    TESSERA_RETURN_IF_ERROR(
        WithContext(absl::StrCat("row ", cells - rows.begin() + 1), workload.status()));
    workloads.push_back(*std::move(workload));
  }
  if (workloads.empty()) return InvalidArgument("the table has a header but no rows");
  return workloads;
}

}  // namespace tessera

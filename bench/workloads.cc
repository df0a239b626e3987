#include "bench/workloads.h"

#include <csv.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/ops/convolution.h"
#include "core/status.h"
#include "core/tensor_info.h"
#include "core/text.h"

namespace tessera {
namespace {

using Cells = std::vector<std::string>;

// Empty lines are kept, so that rows have the numbers that an editor shows.
absl::StatusOr<std::vector<Cells>> ParseCsv(absl::string_view text, char delimiter) {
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
  csv_set_delim(&parser, delimiter);
  const bool whole =
      csv_parse(&parser, text.data(), text.size(), add_cell, end_row, &sheet) == text.size() &&
      csv_fini(&parser, add_cell, end_row, &sheet) == 0;
  csv_free(&parser);
  if (!whole) return InvalidArgument("row ", sheet.rows.size(), ": a quote is misplaced");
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

  absl::StatusOr<int64_t> Integer(const std::string& column, int minimum = 1) const {
    const std::string& text = Text(column);
    double value = 0;
    // 4.0 and 4E+00 are 4, but in much of the world 4.000 is four thousand.
    if (!absl::SimpleAtod(text, &value) || absl::EndsWith(text, ".000") || value < minimum ||
        value > 0x1p53 || value != std::floor(value)) {
      return InvalidArgument(column, " is ", Quote(text), ", but must be a whole number from ",
                             minimum, ", in plain digits");
    }
    return static_cast<int64_t>(value);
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

struct TableKind {
  Cells columns;
  absl::StatusOr<std::string> (*line)(const Row&, DataType);
};

std::vector<TableKind> TableKinds() {
  return {
      {{"name", "batch", "m", "n", "k"}, GemmLine},
      {{"name", "batch", "size", "in_channels", "out_channels", "kernel", "stride", "pad",
        "dilation", "groups"},
       ConvolutionLine},
  };
}

Cells AsColumnNames(Cells cells) {
  for (std::string& cell : cells) {
    absl::AsciiStrToLower(&cell);
    std::replace(cell.begin(), cell.end(), ' ', '_');
  }
  return cells;
}

struct Table {
  TableKind kind;
  std::vector<Cells> rows;
  size_t header = 0;  // Rows above it are titles.
};

absl::StatusOr<Table> ParseTable(absl::string_view text, char delimiter) {
  TESSERA_ASSIGN_OR_RETURN(std::vector<Cells> rows, ParseCsv(text, delimiter));
  const auto first = std::find_if_not(rows.begin(), rows.end(), IsBlank);
  if (first == rows.end()) return InvalidArgument("the table is empty");
  Cells expected;
  std::string nearest = absl::StrCat("the first row is ", Quote(absl::StrJoin(*first, ",")));
  size_t most_found = 2;  // Both kinds have a name and a batch.
  for (const TableKind& kind : TableKinds()) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const Cells names = AsColumnNames(rows[i]);
      Cells faulty = kind.columns;
      const size_t found = std::erase_if(faulty, [&](const std::string& column) {
        return std::ranges::count(names, column) == 1;
      });
      if (faulty.empty()) return Table{kind, std::move(rows), i};
      if (found <= most_found) continue;
      most_found = found;
      nearest = absl::StrCat("row ", i + 1, " lacks or repeats ", absl::StrJoin(faulty, ","));
    }
    expected.push_back(absl::StrJoin(kind.columns, ","));
  }
  return InvalidArgument("no row is a header: ", nearest, ", and a header has each of ",
                         absl::StrJoin(expected, " or of "), " once");
}

// The separator is the one that gives a header.
absl::StatusOr<Table> ParseTable(absl::string_view text) {
  for (const char delimiter : {';', '\t'}) {
    if (absl::StatusOr<Table> table = ParseTable(text, delimiter); table.ok()) return table;
  }
  return ParseTable(text, ',');
}

absl::StatusOr<Workload> ParseRow(const TableKind& kind, const Cells& header, const Cells& cells,
                                  DataType dtype) {
  if (cells.size() > header.size() && !IsBlank(Cells(cells.begin() + header.size(), cells.end()))) {
    return InvalidArgument("it has ", cells.size(), " cells, but the header has ", header.size());
  }
  const Row row(header, cells);
  Workload workload = {row.Text("name"), kind.line(row, dtype)};
  if (workload.name.empty()) return InvalidArgument("its name is empty");
  if (absl::EqualsIgnoreCase(workload.name, "total")) {
    return InvalidArgument("it looks like the sum of the other rows; remove it, or rename it");
  }
  if (absl::IsInvalidArgument(workload.case_line.status())) return workload.case_line.status();
  return workload;
}

}  // namespace

absl::StatusOr<std::vector<Workload>> ParseWorkloads(absl::string_view csv, DataType dtype) {
  TESSERA_ASSIGN_OR_RETURN(const Table table, ParseTable(csv));
  const Cells header = AsColumnNames(table.rows[table.header]);
  std::vector<Workload> workloads;
  for (size_t i = table.header + 1; i < table.rows.size(); ++i) {
    if (IsBlank(table.rows[i])) continue;
    absl::StatusOr<Workload> workload = ParseRow(table.kind, header, table.rows[i], dtype);
    TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("row ", i + 1), workload.status()));
    workloads.push_back(*std::move(workload));
  }
  if (workloads.empty()) return InvalidArgument("the table has a header but no rows");
  return workloads;
}

}  // namespace tessera

// A table as a spreadsheet saves it: CSV with commas, semicolons, tabs or bars between its cells.
//
// Columns may come in any order and case. Other columns, blank rows, and the rows above the header,
// such as a title or "sep=;", are ignored.

#ifndef TESSERA_BENCH_TABLE_H_
#define TESSERA_BENCH_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tessera {

using Cells = std::vector<std::string>;

struct TableRow {
  // 1024, 1024.0, 1.024E+03 and 1,024 are all the same. What may mean two numbers is refused.
  absl::StatusOr<int64_t> Integer(const std::string& column, int minimum = 1) const;

  size_t number = 0;                         // As a spreadsheet shows it.
  std::map<std::string, std::string> cells;  // By column, of those that its kind lists.
  bool commas_group_digits = false;          // Only where commas also separate the cells.
};

struct Table {
  size_t kind = 0;  // Which of the headers it has.
  std::vector<TableRow> rows;
};

// Each of `headers` lists the columns of one kind of table, in lower case. Errors name the row.
absl::StatusOr<Table> ParseTable(absl::string_view text, const std::vector<Cells>& headers);

}  // namespace tessera

#endif  // TESSERA_BENCH_TABLE_H_

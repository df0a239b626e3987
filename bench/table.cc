#include "bench/table.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

// Cuts at each `mark` that is outside quotes. An open quote takes all the rest.
Cells SplitCells(absl::string_view text, char mark) {
  Cells parts(1);
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') quoted = !quoted;
    if (c == mark && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

absl::StatusOr<Cells> CellsOf(const std::string& line, char separator) {
  Cells cells = SplitCells(line, separator);
  for (std::string& cell : cells) {
    absl::StripAsciiWhitespace(&cell);
    // Two stray quotes would otherwise swallow the rows between them.
    const auto quotes = std::ranges::count(cell, '"');
    if (quotes > 0 && (quotes % 2 != 0 || cell.front() != '"' || cell.back() != '"'))
      return InvalidArgument("a quote is misplaced");
    if (quotes > 0) cell = absl::StrReplaceAll(cell.substr(1, cell.size() - 2), {{"\"\"", "\""}});
    const std::vector<absl::string_view> words =
        absl::StrSplit(cell, absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
    cell = absl::StrJoin(words, " ");
  }
  return cells;
}

bool IsBlank(const Cells& cells, size_t from = 0) {
  return std::all_of(cells.begin() + std::min(from, cells.size()), cells.end(),
                     [](const std::string& cell) { return cell.empty(); });
}

struct Header {
  size_t line = 0;
  char separator = ',';
  Cells names;
  size_t kind = 0;
  size_t found = 0;  // Of its kind's columns, those that it has just once.
  Cells faulty;      // The others.
};

// The first row that is a header, or else the one that comes closest. Each separator is tried.
Header BestHeader(const Cells& lines, const std::vector<Cells>& headers) {
  Header best;
  for (size_t line = 0; line < lines.size(); ++line) {
    for (const char separator : {',', ';', '\t', '|'}) {
      Cells names = CellsOf(lines[line], separator).value_or(Cells());
      for (std::string& name : names)
        name = absl::StrReplaceAll(absl::AsciiStrToLower(name), {{" ", "_"}, {"-", "_"}});
      const auto is_there = [&](const std::string& column) {
        return std::ranges::count(names, column) == 1;
      };
      for (size_t kind = 0; kind < headers.size(); ++kind) {
        const size_t found = std::ranges::count_if(headers[kind], is_there);
        if (found <= best.found && found < headers[kind].size()) continue;
        best = {line, separator, names, kind, found, headers[kind]};
        std::erase_if(best.faulty, is_there);
        if (best.faulty.empty()) return best;
      }
    }
  }
  return best;
}

// Explains why no row is a header, when none comes close.
std::string WhyNoHeader(const Cells& lines, const std::vector<Cells>& headers) {
  constexpr size_t kMostTitleRows = 20;
  for (size_t i = 0; i < std::min(lines.size(), kMostTitleRows); ++i) {
    const std::string line = absl::AsciiStrToLower(lines[i]);
    for (const Cells& columns : headers) {
      const auto is_there = [&](const std::string& name) { return absl::StrContains(line, name); };
      if (!std::ranges::all_of(columns, is_there)) continue;
      if (std::ranges::count(line, '"') % 2 != 0)
        return absl::StrCat("row ", i + 1, ": a quote is misplaced");
      const size_t mark = line.find_first_not_of("\"abcdefghijklmnopqrstuvwxyz0123456789_");
      if (mark != std::string::npos && line.find_first_of(",;\t|") == std::string::npos) {
        return absl::StrCat("row ", i + 1, " has ", Quote(line.substr(mark, 1)),
                            " between its cells, in place of commas, semicolons, tabs or bars");
      }
    }
  }
  return absl::StrCat("the first row is ", Quote(*std::ranges::find_if(lines, [](const auto& line) {
                        return !absl::StripAsciiWhitespace(line).empty();
                      })));
}

absl::StatusOr<Header> FindHeader(const Cells& lines, const std::vector<Cells>& headers) {
  Header header = BestHeader(lines, headers);
  if (header.found > 0 && header.faulty.empty()) return header;
  Cells expected;
  for (const Cells& columns : headers) expected.push_back(absl::StrJoin(columns, ","));
  // The kinds of table share columns, so one or two matches do not tell which kind was meant.
  return InvalidArgument("no row is a header: ",
                         header.found > 2
                             ? absl::StrCat("row ", header.line + 1, " lacks or repeats ",
                                            absl::StrJoin(header.faulty, ","))
                             : WhyNoHeader(lines, headers),
                         "; a header has each of ", absl::StrJoin(expected, " or of "), " once");
}

// "1,024.0" as "1024.0", if the marks separate groups of three digits.
std::string Ungrouped(const std::string& text, char mark) {
  const std::string whole = text.substr(0, text.find('.'));
  const Cells groups = absl::StrSplit(whole, mark);
  const bool grouped = groups.front().size() <= 3 && groups.front() >= "1" &&
                       std::all_of(groups.begin() + 1, groups.end(),
                                   [](const std::string& group) { return group.size() == 3; });
  return grouped ? absl::StrJoin(groups, "") + text.substr(whole.size()) : text;
}

}  // namespace

absl::StatusOr<int64_t> TableRow::Integer(const std::string& column, int minimum) const {
  const std::string& text = cells.at(column);
  std::string plain = Ungrouped(Ungrouped(text, ' '), '\'');
  // 4.000 and 4,000 are each four in half of the world, and four thousand in the other half.
  const bool ambiguous = plain.size() <= 7 && (plain.ends_with(".000") || plain.ends_with(",000"));
  if (commas_group_digits) plain = Ungrouped(plain, ',');
  std::ranges::replace(plain, ',', '.');
  double value = 0;
  if (ambiguous || !absl::SimpleAtod(plain, &value) || value < minimum || value > 0x1p53 ||
      value != std::floor(value)) {
    return InvalidArgument(column, " is ", Quote(text), ", but must be a whole number from ",
                           minimum, ", in plain digits");
  }
  return static_cast<int64_t>(value);
}

absl::StatusOr<Table> ParseTable(absl::string_view text, const std::vector<Cells>& headers) {
  const std::string plain =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}, {"\u202f", " "}});
  if (absl::StripAsciiWhitespace(plain).empty()) return InvalidArgument("the table is empty");
  const Cells lines = SplitCells(plain, '\n');
  TESSERA_ASSIGN_OR_RETURN(const Header header, FindHeader(lines, headers));
  const size_t width = header.names.size();
  // Only these are kept, or each short row would cost as much as a wide header.
  std::map<std::string, size_t> columns;
  for (const std::string& name : headers[header.kind])
    columns[name] = std::ranges::find(header.names, name) - header.names.begin();
  Table table = {.kind = header.kind};
  for (size_t i = header.line + 1; i < lines.size(); ++i) {
    absl::StatusOr<Cells> cells = CellsOf(lines[i], header.separator);
    if (cells.ok() && !IsBlank(*cells, width))
      cells = InvalidArgument("it has ", cells->size(), " cells, but the header has ", width);
    TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("row ", i + 1), cells.status()));
    if (IsBlank(*cells)) continue;
    TableRow row = {.number = i + 1, .commas_group_digits = header.separator == ','};
    for (const auto& [name, j] : columns) row.cells[name] = j < cells->size() ? (*cells)[j] : "";
    table.rows.push_back(std::move(row));
  }
  if (table.rows.empty()) return InvalidArgument("the table has a header but no rows");
  return table;
}

}  // namespace tessera

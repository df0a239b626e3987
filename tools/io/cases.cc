#include "tools/io/cases.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "bench/operation_count.h"
#include "bench/workloads.h"
#include "cl/ops/registry.h"
#include "core/status.h"
#include "core/text.h"
#include "tools/io/console.h"
#include "tools/io/files.h"

namespace tessera {
namespace {

// A KEY=VALUE argument continues the case before it, so quotes are optional.
std::vector<std::string> JoinWords(const std::vector<std::string>& words) {
  std::vector<std::string> lines;
  for (const std::string& word : words) {
    if (!lines.empty() && word.find('=') < word.find(' ')) {
      absl::StrAppend(&lines.back(), " ", word);
    } else {
      lines.push_back(word);
    }
  }
  return lines;
}

class CaseReader {
 public:
  explicit CaseReader(std::vector<DataType> dtypes) : dtypes_(std::move(dtypes)) {}

  CaseList& list() { return list_; }

  absl::Status AddLine(absl::string_view line) {
    if (dtypes_.empty() || absl::StrContains(line, " dtype=") ||
        absl::StrContains(line, "\tdtype="))
      return Add("", line);
    for (const DataType dtype : dtypes_) {
      TESSERA_RETURN_IF_ERROR(Add("", absl::StrCat(line, " dtype=", NameOf(dtype))));
    }
    return absl::OkStatus();
  }

  absl::Status AddArgument(const std::string& line) {
    if (LooksLikePath(line)) {
      return InvalidArgument(Quote(line),
                             " is no case; a table follows --workloads, and a file of ",
                             "cases follows --cases");
    }
    absl::Status status = AddLine(line);
    const auto is_named = [&](const Operator& op) { return op.name() == line; };
    if (!absl::IsInvalidArgument(status) || std::ranges::none_of(operators_, is_named))
      return status;
    return InvalidArgument(status.message(), "; a case gives each input as NAME=SHAPE, such as ",
                           "src=8x64, and `conform --op ", line, "` checks the whole suite");
  }

  absl::Status AddFile(const std::string& path) {
    TESSERA_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
    int number = 0;
    const std::string lines =
        absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}});
    for (absl::string_view line : absl::StrSplit(lines, '\n')) {
      ++number;
      line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
      if (line.empty()) continue;
      TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("line ", number), AddLine(line)));
    }
    return absl::OkStatus();
  }

  absl::Status AddTable(const std::string& path) {
    TESSERA_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
    for (const DataType dtype :
         dtypes_.empty() ? std::vector{DataType::kF32, DataType::kF16} : dtypes_) {
      TESSERA_ASSIGN_OR_RETURN(const std::vector<Workload> rows, ParseWorkloads(text, dtype));
      for (const auto& [name, line] : rows) {
        if (line.ok()) {
          TESSERA_RETURN_IF_ERROR(WithContext(name, Add(name, *line)));
        } else {
          list_.unsupported.push_back({name, dtype, std::string(line.status().message())});
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Add(const std::string& name, absl::string_view line) {
    TESSERA_ASSIGN_OR_RETURN(const Case value, ParseCase(line, operators_));
    TESSERA_RETURN_IF_ERROR(FindImplementation(value.problem.op()).status());
    list_.cases.push_back({name.empty() ? FormatProblem(value.problem) : name, value});
    return absl::OkStatus();
  }

  const std::vector<Operator> operators_ = KnownOperators();
  const std::vector<DataType> dtypes_;
  CaseList list_;
};

absl::Status KeepRows(const std::vector<std::string>& names, CaseList& list) {
  std::set<std::string> rows;
  for (const NamedCase& row : list.cases) rows.insert(row.name);
  for (const UnsupportedRow& row : list.unsupported) rows.insert(row.name);
  for (const std::string& name : names)
    TESSERA_RETURN_IF_ERROR(FindName("row", name, {rows.begin(), rows.end()}).status());
  const auto unwanted = [&](const auto& row) {
    return std::find(names.begin(), names.end(), row.name) == names.end();
  };
  std::erase_if(list.cases, unwanted);
  std::erase_if(list.unsupported, unwanted);
  return absl::OkStatus();
}

}  // namespace

bool LooksLikePath(const std::string& word) {
  return word.find_first_of("./") < word.find_first_of(" =");
}

absl::StatusOr<CaseList> ReadCases(const CaseSources& sources,
                                   const std::vector<DataType>& dtypes) {
  if (sources.empty()) {
    return InvalidArgument("no case given; try 'gemm dtype=f32 a=64x32 b=32x48' or --help");
  }
  CaseReader reader(dtypes);
  for (const std::string& line : JoinWords(sources.words)) {
    TESSERA_RETURN_IF_ERROR(reader.AddArgument(line));
  }
  for (const std::string& path : sources.files) {
    TESSERA_RETURN_IF_ERROR(WithContext(path, reader.AddFile(path)));
  }
  for (const std::string& path : sources.workloads) {
    TESSERA_RETURN_IF_ERROR(WithContext(path, reader.AddTable(path)));
  }

  CaseList& list = reader.list();
  if (!sources.rows.empty()) TESSERA_RETURN_IF_ERROR(KeepRows(sources.rows, list));
  if (sources.max_gflop.has_value()) {
    const auto too_large = [&](const NamedCase& c) {
      return OperationCount(c.value.problem) > *sources.max_gflop * 1e9;
    };
    if (const auto row = std::ranges::find_if(list.cases, too_large);
        row != list.cases.end() && !sources.rows.empty())
      return InvalidArgument("--rows names ", Quote(row->name), ", which --max-gflop leaves out");
    std::erase_if(list.cases, too_large);
  }
  if (list.cases.empty() && list.unsupported.empty()) {
    return InvalidArgument("no case to run: the files hold none, or --max-gflop leaves none");
  }
  return std::move(list);
}

std::string UnsupportedRow::Text() const {
  return absl::StrCat(name, " ", NameOf(dtype), ": not supported: ", reason);
}

void PrintUnsupported(const std::vector<UnsupportedRow>& rows) {
  for (const UnsupportedRow& row : rows) Print(row.Text());
}

DataType OperandType(const Problem& problem) {
  return problem.tensor(problem.op().signature().slots.front().name).dtype;
}

}  // namespace tessera

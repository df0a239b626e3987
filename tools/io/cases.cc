#include "tools/io/cases.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "bench/operation_count.h"
#include "bench/workloads.h"
#include "cl/ops/registry.h"
#include "conformance/check/check.h"
#include "conformance/report/case_filter.h"
#include "core/status.h"
#include "core/text.h"
#include "tools/io/console.h"
#include "tools/io/files.h"

namespace tessera {
namespace {

using conformance::SweepLine;

// Only an operator's name starts a line, so quotes are optional.
std::vector<std::string> JoinWords(const std::vector<std::string>& words) {
  std::vector<std::string> lines;
  for (const std::string& word : words) {
    if (!lines.empty() && word.find_first_of("={}|@") < word.find(' ')) {
      absl::StrAppend(&lines.back(), " ", word);
    } else {
      lines.push_back(word);
    }
  }
  return lines;
}

absl::StatusOr<SweepLine> ReadArgument(const std::string& line,
                                       std::span<const Operator> operators) {
  if (LooksLikePath(line)) {
    return InvalidArgument(Quote(line), " is no case; a table follows --workloads, and a file of ",
                           "cases follows --cases");
  }
  if (std::ranges::count(operators, line, &Operator::name) > 0) {
    if (const absl::Status status = ParseCase(line, operators).status(); !status.ok()) {
      return InvalidArgument(status.message(), "; a case gives each input as NAME=SHAPE, such as ",
                             "src=8x64, and `conform --op ", line, "` checks the whole suite");
    }
  }
  return SweepLine::Parse(line, operators);
}

bool KeepsOperator(const CaseSources& sources, const Operator& op) {
  return sources.ops.empty() || std::ranges::count(sources.ops, op.name()) > 0;
}

// The flag whose limit of size leaves the case out, or null.
const char* LimitPassed(const CaseSources& sources, const Case& c) {
  if (sources.max_gflop && OperationCount(c.problem) > *sources.max_gflop * 1e9)
    return "--max-gflop";
  const double mib = ByteCount(c.problem) / (1 << 20);
  if (mib < sources.min_mib.value_or(mib)) return "--min-mib";
  return mib > sources.max_mib.value_or(mib) ? "--max-mib" : nullptr;
}

absl::Status AddTable(const std::string& path, const std::vector<DataType>& dtypes,
                      CaseList& list) {
  TESSERA_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  for (const DataType dtype :
       dtypes.empty() ? std::vector{DataType::kF32, DataType::kF16} : dtypes) {
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Workload> rows, ParseWorkloads(text, dtype));
    for (const auto& [name, line] : rows) {
      if (!line.ok()) {
        list.unsupported.push_back({name, dtype, std::string(line.status().message())});
        continue;
      }
      const absl::StatusOr<Case> c = ParseCase(*line);
      TESSERA_RETURN_IF_ERROR(
          WithContext(name, c.ok() ? FindImplementation(c->problem.op()).status() : c.status()));
      list.cases.push_back({name.empty() ? FormatProblem(c->problem) : name, *c});
    }
  }
  return absl::OkStatus();
}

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

absl::StatusOr<std::vector<SweepLine>> ReadSweepLines(const CaseSources& sources,
                                                      const std::vector<DataType>& dtypes) {
  if (sources.empty()) {
    return InvalidArgument("no case given; try 'gemm dtype=f32 a=64x32 b=32x48' or --help");
  }
  const std::vector<Operator> operators = KnownOperators();
  std::vector<SweepLine> lines;
  const auto add = [&](SweepLine line) {
    if (!KeepsOperator(sources, line.op())) return;
    const size_t before = lines.size();
    for (const DataType dtype : dtypes) {
      if (auto typed = line.WithDefault("dtype", NameOf(dtype))) lines.push_back(*std::move(typed));
    }
    if (lines.size() == before) lines.push_back(std::move(line));
  };
  for (const std::string& argument : JoinWords(sources.words)) {
    TESSERA_ASSIGN_OR_RETURN(SweepLine line, ReadArgument(argument, operators));
    add(std::move(line));
  }
  for (const std::string& path : sources.files) {
    const absl::StatusOr<std::string> text = ReadText(path);
    TESSERA_RETURN_IF_ERROR(WithContext(path, text.status()));
    TESSERA_ASSIGN_OR_RETURN(auto own, conformance::ParseSweep(*text, path, operators));
    for (SweepLine& line : own) add(std::move(line));
  }

  for (const std::string& op : sources.ops) {
    const auto is_of = [&](const SweepLine& line) { return line.op().name() == op; };
    if (sources.workloads.empty() && std::ranges::none_of(lines, is_of))
      return InvalidArgument("--op names ", Quote(op), ", but no line is of that operator");
  }
  return lines;
}

bool KeepsSwept(const CaseSources& sources, const std::vector<DataType>& dtypes, const Case& c) {
  const auto is_of = [&](DataType dtype) {
    return conformance::Requirement{"", std::string(NameOf(dtype))}.IsMetBy(
        conformance::Describe(c));
  };
  return (dtypes.empty() || std::ranges::any_of(dtypes, is_of)) &&
         LimitPassed(sources, c) == nullptr;
}

absl::StatusOr<CaseList> ReadCases(const CaseSources& sources, std::span<const SweepLine> lines,
                                   const std::vector<DataType>& dtypes, conformance::Sweep& sweep) {
  TESSERA_RETURN_IF_ERROR(conformance::Sweep::CheckSize(lines));
  CaseList list;
  for (const SweepLine& line : lines) {
    TESSERA_ASSIGN_OR_RETURN(std::vector<Case> cases, sweep.CasesOf(line));
    for (Case& c : cases) {
      if (line.plain() || KeepsSwept(sources, dtypes, c))
        list.cases.push_back({FormatProblem(c.problem), std::move(c), !line.plain()});
    }
  }
  for (const std::string& path : sources.workloads)
    TESSERA_RETURN_IF_ERROR(WithContext(path, AddTable(path, dtypes, list)));
  if (!sources.rows.empty()) TESSERA_RETURN_IF_ERROR(KeepRows(sources.rows, list));
  for (const NamedCase& row : list.cases) {
    if (const char* flag = LimitPassed(sources, row.value); flag && !sources.rows.empty())
      return InvalidArgument("--rows names ", Quote(row.name), ", which ", flag, " leaves out");
  }
  std::erase_if(list.cases, [&](const NamedCase& c) {
    return LimitPassed(sources, c.value) != nullptr ||
           !KeepsOperator(sources, c.value.problem.op());
  });
  if (list.cases.empty() && list.unsupported.empty()) {
    PrintLeftOut(sweep);
    return InvalidArgument(
        "no case to run: the files hold none for this device, or --op, --dtype, ",
        "--min-mib, --max-mib or --max-gflop leaves none");
  }
  return list;
}

void PrintLeftOut(const conformance::Sweep& sweep) {
  if (sweep.left_out() == 0) return;
  PrintRelayed(absl::StrCat("Left out ", CountOf(sweep.left_out(), "combination", "combinations"),
                            ":\n  ", absl::StrJoin(sweep.LeftOut(), "\n  "), "\n"));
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

#include "tools/cases.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "bench/operation_count.h"
#include "bench/workloads.h"
#include "cl/ops/registry.h"
#include "core/status.h"
#include "tools/console.h"

namespace tessera {
namespace {

constexpr size_t kMaxFileMebibytes = 16;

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
    if (dtypes_.empty() || absl::StrContains(line, " dtype=")) return Add("", line);
    for (const DataType dtype : dtypes_) {
      TESSERA_RETURN_IF_ERROR(Add("", absl::StrCat(line, " dtype=", NameOf(dtype))));
    }
    return absl::OkStatus();
  }

  absl::Status AddFile(const std::string& path) {
    TESSERA_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
    int number = 0;
    const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
    for (absl::string_view line : absl::StrSplit(lines, '\n')) {
      ++number;
      line = absl::StripAsciiWhitespace(line);
      if (line.empty() || line.front() == '#') continue;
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
  for (const std::string& name : names) {
    const auto matches = [&](const auto& row) { return row.name == name; };
    if (std::none_of(list.cases.begin(), list.cases.end(), matches) &&
        std::none_of(list.unsupported.begin(), list.unsupported.end(), matches)) {
      return InvalidArgument("--rows: no workload is named '", name, "'");
    }
  }
  const auto unwanted = [&](const auto& row) {
    return std::find(names.begin(), names.end(), row.name) == names.end();
  };
  std::erase_if(list.cases, unwanted);
  std::erase_if(list.unsupported, unwanted);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ReadText(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (file == nullptr) return InvalidArgument(std::strerror(errno));
  std::string text((kMaxFileMebibytes << 20) + 1, '\0');
  const size_t size = std::fread(text.data(), 1, text.size(), file.get());
  if (std::ferror(file.get()) != 0) return InvalidArgument(std::strerror(errno));
  if (size == text.size()) return InvalidArgument("it is over ", kMaxFileMebibytes, " MiB");
  text.resize(size);
  if (absl::StrContains(text, '\0')) {
    return InvalidArgument("it is binary or UTF-16; save it as UTF-8 text");
  }
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

absl::StatusOr<CaseList> ReadCases(const CaseFlags& flags) {
  if (flags.empty()) {
    return InvalidArgument("no case given; try 'gemm dtype=f32 a=64x32 b=32x48' or --help");
  }
  TESSERA_ASSIGN_OR_RETURN(std::vector<DataType> dtypes, ParseDataTypes(flags.dtypes));
  CaseReader reader(std::move(dtypes));
  for (const std::string& line : JoinWords(flags.words)) {
    TESSERA_RETURN_IF_ERROR(reader.AddLine(line));
  }
  for (const std::string& path : flags.files) {
    TESSERA_RETURN_IF_ERROR(WithContext(path, reader.AddFile(path)));
  }
  for (const std::string& path : flags.workloads) {
    TESSERA_RETURN_IF_ERROR(WithContext(path, reader.AddTable(path)));
  }

  CaseList& list = reader.list();
  if (!flags.rows.empty()) TESSERA_RETURN_IF_ERROR(KeepRows(flags.rows, list));
  if (flags.max_gflop.has_value()) {
    std::erase_if(list.cases, [&](const NamedCase& c) {
      return OperationCount(c.value.problem) > *flags.max_gflop * 1e9;
    });
  }
  if (list.cases.empty() && list.unsupported.empty()) {
    return InvalidArgument("no case to run: the files hold none, or --max-gflop leaves none");
  }
  return std::move(list);
}

void PrintUnsupported(const CaseList& list) {
  for (const auto& [name, dtype, reason] : list.unsupported) {
    Print(absl::StrCat(name, " ", NameOf(dtype), ": not supported: ", reason));
  }
}

absl::StatusOr<std::vector<DataType>> ParseDataTypes(const std::vector<std::string>& names) {
  std::vector<DataType> dtypes;
  for (const std::string& name : names) {
    TESSERA_ASSIGN_OR_RETURN(dtypes.emplace_back(), ParseDataType(name));
  }
  return dtypes;
}

DataType OperandType(const Problem& problem) {
  return problem.tensor(problem.op().signature().slots.front().name).dtype;
}

}  // namespace tessera

// Reads the test and benchmark cases that a command line names. A case is an operator with its
// shapes, written as one line (core/ops/case_line.h). Cases come from arguments, from files of such
// lines, and from CSV tables of layers (bench/workloads.h).

#ifndef TESSERA_TOOLS_IO_CASES_H_
#define TESSERA_TOOLS_IO_CASES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data_type.h"
#include "core/ops/case_line.h"

namespace tessera {

struct CaseSources {
  bool empty() const { return words.empty() && files.empty() && workloads.empty(); }

  std::vector<std::string> words;      // Case lines, whole or word by word.
  std::vector<std::string> files;      // The paths of files with a case on each line.
  std::vector<std::string> workloads;  // The paths of CSV tables of layers.
  std::vector<std::string> rows;       // If there are any, only these rows of the tables are kept.
  std::optional<double> max_gflop;
};

struct NamedCase {
  std::string name;  // A workload's name, or else the problem's line.
  Case value;
};

// A workload that this build cannot express.
struct UnsupportedRow {
  std::string Text() const;

  std::string name;
  DataType dtype;
  std::string reason;
};

struct CaseList {
  std::vector<NamedCase> cases;
  std::vector<UnsupportedRow> unsupported;
};

// Whether an argument is a path, which no case can start with.
bool LooksLikePath(const std::string& word);

// Fails if the sources leave nothing at all, or name an operator that this build leaves out.
absl::StatusOr<CaseList> ReadCases(const CaseSources& sources, const std::vector<DataType>& dtypes);

// One line for each row, for commands whose own results have no place for them.
void PrintUnsupported(const std::vector<UnsupportedRow>& rows);

// The type of the first operand.
DataType OperandType(const Problem& problem);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_CASES_H_

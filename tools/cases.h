// The cases that a command line names: as arguments, in files of lines, and in workload tables.

#ifndef TESSERA_TOOLS_CASES_H_
#define TESSERA_TOOLS_CASES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data_type.h"
#include "core/ops/case_line.h"
#include "tools/commands.h"

namespace tessera {

struct NamedCase {
  std::string name;  // A workload's name, or else the problem's line.
  Case value;
};

// A workload that this build cannot express.
struct UnsupportedRow {
  std::string name;
  DataType dtype;
  std::string reason;
};

struct CaseList {
  std::vector<NamedCase> cases;
  std::vector<UnsupportedRow> unsupported;
};

// A file that a user wrote, without its byte-order mark. Errors do not name it.
absl::StatusOr<std::string> ReadText(const std::string& path);

// Fails if the flags leave nothing at all, or name an operator that this build leaves out.
absl::StatusOr<CaseList> ReadCases(const CaseFlags& flags);

// One line for each row, for commands whose own results have no place for them.
void PrintUnsupported(const CaseList& list);

absl::StatusOr<std::vector<DataType>> ParseDataTypes(const std::vector<std::string>& names);

// The type of the first operand.
DataType OperandType(const Problem& problem);

}  // namespace tessera

#endif  // TESSERA_TOOLS_CASES_H_

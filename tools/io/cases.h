// Reads the test and benchmark cases that a command line names. They come from sweep lines
// (docs/reference/sweep_lines.md), in arguments or files, and from CSV tables of layers
// (bench/workloads.h).

#ifndef TESSERA_TOOLS_IO_CASES_H_
#define TESSERA_TOOLS_IO_CASES_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/sweep/sweep.h"
#include "core/data_type.h"
#include "core/ops/case_line.h"

namespace tessera {

struct CaseSources {
  bool empty() const { return words.empty() && files.empty() && workloads.empty(); }

  std::vector<std::string> words;      // Sweep lines, whole or word by word.
  std::vector<std::string> files;      // The paths of files of such lines.
  std::vector<std::string> workloads;  // The paths of CSV tables of layers.
  std::vector<std::string> rows;       // If there are any, only these rows of the tables are kept.
  std::vector<std::string> ops;        // If there are any, only these operators are kept.
  std::optional<double> max_gflop;
  std::optional<double> min_mib;  // Of the bytes that a case moves.
  std::optional<double> max_mib;
};

struct NamedCase {
  std::string name;  // A workload's name, or else the problem's line.
  Case value;
  bool swept =
      false;  // It comes from a line with choices, and so may be left out if it is illegal.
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

// The sweep lines of the arguments and files. One that names no type comes once for each of
// `dtypes`. This needs no device.
absl::StatusOr<std::vector<conformance::SweepLine>> ReadSweepLines(
    const CaseSources& sources, const std::vector<DataType>& dtypes);

// The cases of those lines, and then of the tables. Fails if the sources leave nothing at all, or
// name an operator that this build leaves out.
absl::StatusOr<CaseList> ReadCases(const CaseSources& sources,
                                   std::span<const conformance::SweepLine> lines,
                                   const std::vector<DataType>& dtypes, conformance::Sweep& sweep);

// Whether --dtype and the limits of size keep a case that a line with choices gave.
bool KeepsSwept(const CaseSources& sources, const std::vector<DataType>& dtypes, const Case& c);

// To stderr: how many combinations were illegal, by reason.
void PrintLeftOut(const conformance::Sweep& sweep);

// One line for each row, for commands whose own results have no place for them.
void PrintUnsupported(const std::vector<UnsupportedRow>& rows);

// The type of the first operand.
DataType OperandType(const Problem& problem);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_CASES_H_

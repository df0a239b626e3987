// A suite as a table of rows, which the tiers multiply out.
//
// The default tier runs each row once, and deals the types out to the rows in turn. The first row
// takes any types that are left. The full tier gives each row more types and placements.

#ifndef TESSERA_CONFORMANCE_GENERATE_BUILDER_CASE_TABLE_H_
#define TESSERA_CONFORMANCE_GENERATE_BUILDER_CASE_TABLE_H_

#include <string>
#include <vector>

#include "conformance/generate/builder/suite_builder.h"
#include "core/ops/operator.h"

namespace tessera::conformance {

// A case line without its operator. A row that has a `dtype` keeps it. "src=3|70 k=1|9" stands for
// two cases, which is the way to run several sizes on one program.
struct CaseRow {
  // NOLINTNEXTLINE(google-explicit-constructor)
  CaseRow(const char* words, Placement placement = Placement::kDense)
      : words(words), placement(placement) {}

  const char* words;
  Placement placement;
};

struct CaseTable {
  std::vector<CaseRow> rows;
  std::vector<CaseRow> full_rows;  // Only in the full tier.
  // In the full tier, these run on every variant that is listed, and on every target's choice.
  std::vector<const char*> typical;
  std::vector<DataType> types;  // Empty for the signature's.
  ValueRanges value_ranges;
  std::vector<Placement> placements = {Placement::kUnaligned, Placement::kScattered,
                                       Placement::kAligned, Placement::kColumnMajor};
};

inline std::vector<DataType> Floats() { return {DataType::kF32, DataType::kF16, DataType::kBF16}; }

void AddTable(const Operator& op, const CaseTable& table, SuiteBuilder& suite);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BUILDER_CASE_TABLE_H_

// Writes a suite as a table of case lines, to which the tiers add types, placements and variants.
//
//   void AddCases(const Softmax& op, SuiteBuilder& suite) {
//     AddTable(op,
//              {.rows = {"src=7x4|7x100 axis=1", {"src=5x131 log=1", Placement::kUnaligned}},
//               .full_rows = {"src=3x50257"},
//               .typical = {"src=64x1000"},
//               .types = Floats()},
//              suite);
//   }
//
// The default tier runs each row once, and gives the types to the rows in turn. The first row runs
// again for each type that is left over, so this example has it in f32 and bf16, and the second in
// f16. The full tier gives each row more types and placements.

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

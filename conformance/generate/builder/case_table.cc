#include "conformance/generate/builder/case_table.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tessera::conformance {
namespace {

// What the full tier gives each row.
constexpr size_t kTypesOfARow = 2;
constexpr size_t kPlacementsOfARow = 1;
constexpr size_t kTypesOfAVariant = 1;

bool HasType(absl::string_view words) { return absl::StartsWith(words, "dtype="); }

std::vector<std::string> Alternatives(absl::string_view line) {
  std::vector<std::string> lines;
  for (size_t count = 1; lines.size() < count;) {
    std::string chosen;
    for (const absl::string_view word : absl::StrSplit(line, ' ')) {
      const size_t value = word.find('=') + 1;
      const std::vector<absl::string_view> values = absl::StrSplit(word.substr(value), '|');
      count = std::max(count, values.size());
      absl::StrAppend(&chosen, word.substr(0, value), values[lines.size() % values.size()], " ");
    }
    lines.push_back(chosen);
  }
  return lines;
}

class TableExpander {
 public:
  TableExpander(const Operator& op, const CaseTable& table, SuiteBuilder& suite)
      : op_(op),
        table_(table),
        suite_(suite),
        types_(table.types.empty() ? op.signature().dtypes : table.types) {}

  void AddRow(const CaseRow& row) {
    const size_t types =
        suite_.full() && !HasType(row.words) ? std::min(kTypesOfARow, types_.size()) : 1;
    for (size_t i = 0; i < types; ++i) Add(NextLine(row.words), row.placement);
  }

  void AddTypesLeft(const CaseRow& row) {
    while (turn_ < types_.size() && !HasType(row.words)) Add(NextLine(row.words), row.placement);
  }

  void AddPlacements(const CaseRow& row) {
    if (absl::StrContains(row.words, "_strides=")) return;
    for (size_t i = 0; i < std::min(kPlacementsOfARow, table_.placements.size()); ++i) {
      Add(NextLine(row.words), table_.placements[placed_++ % table_.placements.size()]);
    }
  }

  void AddVariants(const char* words) {
    for (size_t i = 0; i < (HasType(words) ? 1 : kTypesOfAVariant); ++i) {
      const std::string line = NextLine(words);
      DeviceInfo device = suite_.device();
      std::vector<Variant> variants = suite_.VariantsFor(line, device);
      for (const Target target : AllTargets()) {
        device.target = target;
        variants.push_back(suite_.ChoiceFor(line, device));
      }
      std::set<std::string> seen;
      for (const Variant& variant : variants) {
        if (seen.insert(FormatVariant(variant)).second)
          suite_.Add(line, {.variant = variant, .value_ranges = table_.value_ranges});
      }
    }
  }

 private:
  std::string NextLine(const char* words) {
    if (HasType(words)) return absl::StrCat(op_.name(), " ", words);
    return absl::StrCat(op_.name(), " dtype=", NameOf(types_[turn_++ % types_.size()]), " ", words);
  }

  void Add(const std::string& line, Placement placement) {
    CaseOptions options = {.placement = placement, .value_ranges = table_.value_ranges};
    for (const std::string& one : Alternatives(line)) {
      suite_.Add(one, options);
      options.joins_batch = true;
    }
  }

  const Operator& op_;
  const CaseTable& table_;
  SuiteBuilder& suite_;
  std::vector<DataType> types_;
  size_t turn_ = 0;
  size_t placed_ = 0;
};

}  // namespace

void AddTable(const Operator& op, const CaseTable& table, SuiteBuilder& suite) {
  TableExpander expander(op, table, suite);
  for (const CaseRow& row : table.rows) expander.AddRow(row);
  if (!table.rows.empty()) expander.AddTypesLeft(table.rows.front());
  if (!suite.full()) return;
  for (const CaseRow& row : table.rows) expander.AddPlacements(row);
  for (const CaseRow& row : table.full_rows) expander.AddRow(row);
  for (const char* words : table.typical) expander.AddVariants(words);
}

}  // namespace tessera::conformance

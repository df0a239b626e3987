#include "conformance/report/rows.h"

#include <algorithm>
#include <cstdint>  // Abseil's hash map needs it first, from GCC 15 on.
#include <tuple>

#include "absl/container/flat_hash_map.h"

namespace tessera::conformance {
namespace {

// What results must share to be in a row, besides their name and problem.
using Likeness = absl::string_view (*)(const Result&);

absl::string_view Family(const Result& result) { return result.family; }
absl::string_view Nothing(const Result& /*result*/) { return ""; }

// Returns the results that found no place.
std::vector<const Result*> Place(const std::vector<const Result*>& results, size_t column,
                                 Likeness likeness, std::vector<Row>& rows) {
  using Key = std::tuple<absl::string_view, absl::string_view, absl::string_view>;
  const auto key = [&](const Result& result) {
    return Key(result.name, ProblemPart(result), likeness(result));
  };
  absl::flat_hash_map<Key, std::vector<size_t>> vacancies;  // The first row is last.
  for (size_t i = rows.size(); i-- > 0;) {
    if (rows[i][column] != nullptr) continue;
    for (const Result* other : rows[i]) {
      if (other != nullptr) vacancies[key(*other)].push_back(i);
    }
  }
  std::vector<const Result*> unplaced;
  for (const Result* result : results) {
    std::vector<size_t>& open = vacancies[key(*result)];
    while (!open.empty() && rows[open.back()][column] != nullptr) open.pop_back();
    if (open.empty()) {
      unplaced.push_back(result);
    } else {
      rows[open.back()][column] = result;
    }
  }
  return unplaced;
}

}  // namespace

absl::string_view ProblemPart(const Result& result) {
  return absl::string_view(result.line).substr(0, result.line.rfind(" variant="));
}

absl::string_view VariantPart(const Result& result) {
  return absl::string_view(result.line)
      .substr(std::min(ProblemPart(result).size() + 1, result.line.size()));
}

std::vector<Row> AlignRows(std::span<const Column> columns) {
  std::vector<Row> rows;
  for (size_t column = 0; column < columns.size(); ++column) {
    std::vector<const Result*> unplaced = columns[column].results;
    for (const Likeness likeness : {VariantPart, Family, Nothing}) {
      if (!rows.empty() && !unplaced.empty()) unplaced = Place(unplaced, column, likeness, rows);
    }
    for (const Result* result : unplaced) rows.emplace_back(columns.size())[column] = result;
  }
  return rows;
}

}  // namespace tessera::conformance

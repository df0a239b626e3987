#include "conformance/report/diff.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "conformance/report/rows.h"

namespace tessera::conformance {
namespace {

bool Is(const Result* result, Outcome outcome) {
  return result != nullptr && result->outcome == outcome;
}
bool WasChecked(const Result* result) {
  return Is(result, Outcome::kPassed) || Is(result, Outcome::kFailed);
}

bool Grew(const Result& before, const Result& after, const CompareOptions& options) {
  return std::ranges::any_of(
      std::array{&Result::element_share, &Result::rms_share}, [&](double Result::* share) {
        return after.*share > options.floor && after.*share > options.growth * before.*share;
      });
}

void Classify(const Change& change, const CompareOptions& options, Changes& changes) {
  const auto [before, after] = change;
  if (!WasChecked(after)) {
    if (WasChecked(before)) changes.vanished.push_back(change);
  } else if (after->outcome == Outcome::kFailed) {
    if (Is(before, Outcome::kFailed)) {
      ++changes.still_failing;
    } else {
      (after->known_failure.empty() ? changes.new_failures : changes.new_known_failures)
          .push_back(change);
    }
  } else if (!WasChecked(before)) {
    ++changes.new_passes;
  } else if (before->outcome == Outcome::kFailed) {
    changes.fixed.push_back(change);
  } else if (changes.same_data && Grew(*before, *after, options)) {
    changes.grown_errors.push_back(change);
  }
}

void CompareCases(const CompareOptions& options, Changes& changes) {
  std::array<Column, 2> pair;
  if (changes.before != nullptr) pair[0].results = changes.before->results;
  if (changes.after != nullptr) pair[1].results = changes.after->results;
  changes.same_data = changes.before == nullptr || changes.after == nullptr ||
                      changes.before->first().seed == changes.after->first().seed;
  for (const Row& row : AlignRows(pair)) Classify({row[0], row[1]}, options, changes);
}

// The names by which a column looks for its partner, the most exact first. Drivers come and go.
constexpr size_t kAliases = 4;
std::array<std::string, kAliases> Aliases(const Column& column) {
  const Report& run = column.first();
  return {ColumnKey(run),
          absl::StrCat(run.label, "\n", run.device.name, "\n", NameOf(run.device.target), "\n",
                       run.tier, "\n", run.model, "\n", run.model_flags),
          column.label, run.device.name};
}

}  // namespace

std::vector<Changes> CompareColumns(std::span<const Column> before, std::span<const Column> after,
                                    const CompareOptions& options) {
  std::vector<Changes> all;
  for (const Column& column : before) all.push_back({.before = &column});
  std::vector<const Column*> unpaired;
  for (const Column& column : after) unpaired.push_back(&column);
  const bool only_pair = before.size() == 1 && after.size() == 1;
  for (size_t alias = 0; alias < kAliases; ++alias) {
    for (Changes& changes : all) {
      const auto partner = std::ranges::find_if(unpaired, [&](const Column* column) {
        return only_pair || Aliases(*column)[alias] == Aliases(*changes.before)[alias];
      });
      if (changes.after != nullptr || partner == unpaired.end()) continue;
      changes.after = *partner;
      unpaired.erase(partner);
    }
  }
  for (const Column* column : unpaired) all.push_back({.after = column});
  for (Changes& changes : all) CompareCases(options, changes);
  return all;
}

}  // namespace tessera::conformance

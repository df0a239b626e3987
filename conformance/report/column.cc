#include "conformance/report/column.h"

#include <algorithm>
#include <cstdint>  // Abseil's hash map needs it first, from GCC 15 on.
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "conformance/report/case_filter.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

constexpr size_t kMostNamed = 10;

// What can tell one column from another, in the order in which a label mentions it.
std::vector<std::string> Traits(const Report& run) {
  const DeviceInfo& device = run.device;
  return {run.label,
          device.name,
          device.vendor,
          device.platform,
          absl::StrCat("driver ", device.driver_version),
          absl::StrCat("target ", NameOf(device.target)),
          run.tier.empty() ? "no tier" : run.tier + " tier",
          run.model,
          run.model_flags,
          absl::StrCat("seed ", run.seed)};
}

const std::string& PlainLabel(const Report& run) {
  return run.label.empty() ? run.device.name : run.label;
}

std::string LabelAmong(const Report& run, std::span<const Column> columns) {
  const std::vector<std::string> traits = Traits(run);
  std::set<size_t> differing;
  for (const Column& other : columns) {
    if (PlainLabel(other.first()) != PlainLabel(run)) continue;
    const std::vector<std::string> others = Traits(other.first());
    for (size_t i = 0; i < traits.size(); ++i) {
      if (traits[i] != others[i] && !traits[i].empty()) differing.insert(i);
    }
  }
  std::string label = PlainLabel(run);
  for (const size_t i : differing) absl::StrAppend(&label, ", ", traits[i]);
  return label;
}

std::string NameSome(std::span<const std::string> names) {
  if (names.size() <= kMostNamed) return absl::StrJoin(names, ", ");
  return absl::StrCat(absl::StrJoin(names.first(kMostNamed), ", "), " and ",
                      names.size() - kMostNamed, " more");
}

std::string ShardOf(const Report& run) {
  return absl::StrCat(run.shard_index, "/", run.shard_count);
}

bool AreSiblings(const Report& a, const Report& b) {
  return a.selection == b.selection && a.shard_count == b.shard_count &&
         a.shard_index != b.shard_index;
}

// Empty if two results of a case agree.
std::string Disagreement(const Result& a, const Result& b) {
  if (a.outcome != b.outcome)
    return absl::StrCat(NameOf(a.outcome), " in one and ", NameOf(b.outcome), " in the other");
  if (a.known_failure != b.known_failure) return "is not listed as the same known failure in both";
  const auto errors = [](const Result& result) {
    return std::tie(result.element_share, result.rms_share, result.relative_error);
  };
  return errors(a) == errors(b) ? "" : "has a different error in each";
}

// Whether two runs are copies of each other. `saved_in` does not count, as a merge changes it.
bool Repeats(const Report& a, const Report& b) {
  const auto asked = [](const Report& run) {
    return std::tie(run.repro_flags, run.selection, run.shard_index, run.shard_count,
                    run.unchecked);
  };
  const auto texts = [](const Result& result) {
    return std::tie(result.name, result.line, result.message, result.shrunk_line);
  };
  return asked(a) == asked(b) && a.goals.size() == b.goals.size() &&
         std::ranges::equal(a.results, b.results, [&](const Result& x, const Result& y) {
           return texts(x) == texts(y) && Disagreement(x, y).empty();
         });
}

absl::Status Clash(const Report& a, const Report& b, absl::string_view why) {
  return InvalidArgument(a.path, " and ", b.path, " clash on ", PlainLabel(a), ": ", why,
                         ". Leave one out, or give it a column of its own with NAME=PATH");
}

// Whether the runs come from one list of cases, or both cover the whole of some operator. A run has
// goals only for the operators that it covers wholly.
bool SweepTheSame(const Report& a, const Report& b) {
  if (!a.tier.empty() && a.tier != "random" && a.selection == b.selection) return true;
  std::set<absl::string_view> ops;
  for (const Goal& goal : a.goals) ops.insert(ops.end(), goal.op);
  return std::ranges::any_of(b.goals, [&](const Goal& goal) { return ops.contains(goal.op); });
}

// Two runs that sweep the same must be parts of one split.
absl::Status CheckFit(const Report& a, const Report& b) {
  if (!SweepTheSame(a, b)) return absl::OkStatus();
  if (a.selection != b.selection) return Clash(a, b, "both sweep the whole of an operator");
  if (ShardOf(a) == ShardOf(b))
    return Clash(a, b, "both are shard " + ShardOf(a) + ", with different results or flags");
  if (!AreSiblings(a, b))
    return Clash(a, b, absl::StrCat("shards ", ShardOf(a), " and ", ShardOf(b), " overlap"));
  const auto name = [](const Goal& goal) { return std::tie(goal.op, goal.what); };
  // An interrupted run has no goals.
  if (a.unchecked > 0 || b.unchecked > 0 || std::ranges::equal(a.goals, b.goals, {}, name, name))
    return absl::OkStatus();
  return Clash(a, b, "their goals differ, so they come from different builds or flags");
}

absl::Status GatherResults(Column& column) {
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>,
                      std::pair<const Report*, const Result*>>
      seen;
  for (const Report* run : column.runs) {
    for (const Result& result : run->results) {
      const auto [earlier, its_result] =
          seen.try_emplace({result.name, result.line}, run, &result).first->second;
      if (earlier == run || AreSiblings(*earlier, *run)) {
        column.results.push_back(&result);
      } else if (const std::string how = Disagreement(*its_result, result); !how.empty()) {
        return Clash(*earlier, *run,
                     absl::StrCat("'", result.line.empty() ? result.name : result.line, "' ", how));
      }
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> MissingShards(const Column& column) {
  std::map<std::pair<std::string, int>, std::set<int>> splits;
  for (const Report* run : column.runs)
    splits[{ShellWords(run->selection), run->shard_count}].insert(run->shard_index);
  std::vector<std::string> missing;
  for (const auto& [split, present] : splits) {
    const auto& [selection, count] = split;
    for (int index = 0; index < count; ++index) {
      if (!present.contains(index))
        missing.push_back(
            absl::StrCat(index, "/", count, selection.empty() ? "" : " of ", selection));
    }
  }
  return missing;
}

// What the flags of a sweep name, or else the operators and types of the cases that were given.
std::set<Requirement> RequirementsOf(const Report& run) {
  const std::vector<Requirement> named = CaseFilter::FromWords(run.selection).Requirements();
  std::set<Requirement> requirements(named.begin(), named.end());
  if (!run.tier.empty() || !run.model.empty()) return requirements;
  for (const Result& result : run.results) requirements.insert({result.op, result.dtype});
  return requirements;
}

std::vector<std::string> UnmetRequirements(const Column& column) {
  std::set<Requirement> requirements;
  std::vector<std::string> unmet;
  for (const Report* run : column.runs) {
    requirements.merge(RequirementsOf(*run));
    unmet.insert(unmet.end(), run->omitted.begin(), run->omitted.end());
  }
  for (const Requirement& requirement : requirements) {
    const Result* skipped = nullptr;
    const auto checks = [&](const Result* result) {
      if (!requirement.IsMetBy(*result)) return false;
      if (result->outcome != Outcome::kSkipped) return true;
      skipped = result;
      return false;
    };
    if (std::ranges::any_of(column.results, checks)) continue;
    const char* absence = column.first().tier == "random" ? "no random case of it came in the time"
                                                          : "the run has no case of it";
    unmet.push_back(
        absl::StrCat(requirement.Text(), ": ",
                     skipped != nullptr ? "every case was skipped: " + skipped->message : absence));
  }
  return unmet;
}

void AddUp(Column& column, bool has_every_shard) {
  for (const Result* result : column.results) column.summary.Add(*result);
  int64_t unchecked = 0;
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, size_t> places;
  for (const Report* run : column.runs) {
    unchecked += run->unchecked;
    for (const Goal& goal : run->goals) {
      const auto [place, is_new] = places.try_emplace({goal.op, goal.what}, column.goals.size());
      if (is_new) column.goals.push_back({goal.op, goal.what});
      column.goals[place->second].passed += goal.passed;
      column.goals[place->second].failed += goal.failed;
    }
  }
  if (unchecked > 0)
    column.gaps.push_back(
        absl::StrCat("cases that an interrupted run left unchecked: ", unchecked));
  if (!has_every_shard || unchecked > 0) return;
  column.unmet = UnmetRequirements(column);
  if (!column.unmet.empty()) column.gaps.push_back("not checked: " + NameSome(column.unmet));
  if (column.first().tier != "full") return;
  std::vector<std::string> unreached;
  for (const Goal& goal : column.goals) {
    if (!goal.reached()) unreached.push_back(absl::StrCat(goal.op, " ", goal.what));
  }
  if (!unreached.empty())
    column.gaps.push_back("the full tier did not reach " + NameSome(unreached));
}

}  // namespace

Column Column::Of(const Report& run) {
  Column column = {.label = PlainLabel(run), .runs = {&run}};
  for (const Result& result : run.results) column.results.push_back(&result);
  AddUp(column, run.shard_count == 1);
  return column;
}

const Report& Column::RunOf(const Result& result) const {
  return **std::ranges::find_if(runs, [&](const Report* run) {
    const Result* begin = run->results.data();
    return !std::less()(&result, begin) && std::less()(&result, begin + run->results.size());
  });
}

bool Column::IsEmptyShard() const {
  return results.empty() && std::ssize(runs) < first().shard_count && first().unchecked == 0;
}

std::string Column::Narrowing() const {
  std::set<std::string> selections;
  for (const Report* run : runs) selections.insert(ShellWords(run->selection));
  return selections.contains("") ? "" : absl::StrJoin(selections, "; ");
}

std::string Column::Origins(std::string Origin::* field) const {
  std::set<absl::string_view> values;
  for (const Report* run : runs) values.insert(run->origin.*field);
  values.erase("");
  // Each shard has a date of its own, so only the first and the last are given.
  if (field == &Origin::date && values.size() > 1)
    return absl::StrCat(*values.begin(), " to ", *values.rbegin());
  return absl::StrJoin(values, ", ");
}

std::string Column::Heading() const {
  std::vector<std::string> facts;
  for (const auto& [name, value] : {std::pair("driver ", first().device.driver_version),
                                    {"Tessera ", Origins(&Origin::version)},
                                    {"", Origins(&Origin::date)},
                                    {"on ", Origins(&Origin::host)}}) {
    if (!value.empty()) facts.push_back(name + value);
  }
  return facts.empty() ? label : absl::StrCat(label, " (", absl::StrJoin(facts, ", "), ")");
}

void Column::FindGroups() {
  // A model's first failure explains the later ones: see Blame.
  if (first().model.empty()) groups = GroupFailures(results);
}

std::string Column::Counts() const {
  std::string counts = Summary{summary.passed, summary.failed, summary.skipped}.Line();
  if (summary.known_failures > 0)
    absl::StrAppend(&counts, "; known failures: ", summary.known_failures);
  if (summary.unexpected_passes > 0)
    absl::StrAppend(&counts, "; unexpected passes: ", summary.unexpected_passes);
  if (summary.passed + summary.failed == 0) absl::StrAppend(&counts, "; nothing was checked");
  return counts;
}

GroupNumbers NumberGroups(std::span<const Column> columns) {
  GroupNumbers numbers;
  for (const Column& column : columns) {
    int number = 0;
    for (const FailureGroup& group : column.groups) {
      ++number;
      for (const Result* failure : group.failures) numbers[failure] = number;
    }
  }
  return numbers;
}

std::string ColumnKey(const Report& run) {
  std::string key;
  for (const std::string& trait : Traits(run)) absl::StrAppend(&key, absl::CEscape(trait), "\n");
  return key;
}

absl::StatusOr<std::vector<Column>> JoinRuns(std::span<const Report> runs) {
  std::vector<Column> columns;
  std::map<std::string, size_t> places;
  for (const Report& run : runs) {
    const auto [place, is_new] = places.try_emplace(ColumnKey(run), columns.size());
    if (is_new) columns.emplace_back();
    std::vector<const Report*>& joined = columns[place->second].runs;
    if (std::ranges::any_of(joined, [&](const Report* other) { return Repeats(*other, run); }))
      continue;
    for (const Report* other : joined) TESSERA_RETURN_IF_ERROR(CheckFit(*other, run));
    joined.push_back(&run);
  }
  for (Column& column : columns) {
    std::ranges::stable_sort(column.runs, {}, &Report::shard_index);
    column.label = LabelAmong(column.first(), columns);
    TESSERA_RETURN_IF_ERROR(GatherResults(column));
    const std::vector<std::string> missing = MissingShards(column);
    if (!missing.empty()) column.gaps.push_back("missing shards: " + NameSome(missing));
    AddUp(column, missing.empty());
  }
  return columns;
}

}  // namespace tessera::conformance

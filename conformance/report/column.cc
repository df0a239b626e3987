#include "conformance/report/column.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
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
  std::set<size_t> telling;
  for (const Column& other : columns) {
    if (PlainLabel(other.first()) != PlainLabel(run)) continue;
    const std::vector<std::string> others = Traits(other.first());
    for (size_t i = 0; i < traits.size(); ++i) {
      if (traits[i] != others[i] && !traits[i].empty()) telling.insert(i);
    }
  }
  std::string label = PlainLabel(run);
  for (const size_t i : telling) absl::StrAppend(&label, ", ", traits[i]);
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
  return a.shard_count == b.shard_count && a.shard_index != b.shard_index;
}

bool Repeats(const Report& a, const Report& b) {
  const auto essence = [](const Result& result) {
    return std::tie(result.name, result.line, result.outcome);
  };
  return ShardOf(a) == ShardOf(b) && a.unchecked == b.unchecked &&
         a.goals.size() == b.goals.size() &&
         std::ranges::equal(a.results, b.results, {}, essence, essence);
}

absl::Status Clash(const Report& a, const Report& b, absl::string_view why) {
  return InvalidArgument(a.path, " and ", b.path, " clash on ", PlainLabel(a), ": ", why,
                         ". Leave one out, or give it a column of its own with NAME=PATH");
}

// Those whose every case the run and its siblings hold. Only such operators have goals.
std::set<absl::string_view> SweptOperators(const Report& run) {
  std::set<absl::string_view> ops;
  for (const Goal& goal : run.goals) ops.insert(ops.end(), goal.op);
  return ops;
}

// Two runs that sweep the same operator must be parts of one split.
absl::Status CheckFit(const Report& a, const Report& b) {
  const auto name = [](const Goal& goal) { return std::tie(goal.op, goal.what); };
  if (AreSiblings(a, b) && std::ranges::equal(a.goals, b.goals, {}, name, name))
    return absl::OkStatus();
  const std::set<absl::string_view> swept = SweptOperators(a);
  if (std::ranges::none_of(b.goals, [&](const Goal& goal) { return swept.contains(goal.op); }))
    return absl::OkStatus();
  if (AreSiblings(a, b))
    return Clash(a, b, "their goals differ, so they come from different builds or flags");
  return Clash(a, b,
               a.shard_count == b.shard_count
                   ? absl::StrCat("both are shard ", ShardOf(a), ", with different results")
                   : absl::StrCat("shards ", ShardOf(a), " and ", ShardOf(b), " overlap"));
}

absl::Status GatherResults(Column& column) {
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>,
                      std::pair<const Report*, Outcome>>
      seen;
  for (const Report* run : column.runs) {
    for (const Result& result : run->results) {
      const auto [earlier, outcome] =
          seen.try_emplace({result.name, result.line}, run, result.outcome).first->second;
      if (earlier == run || AreSiblings(*earlier, *run)) {
        column.results.push_back(&result);
      } else if (outcome != result.outcome) {
        return Clash(
            *earlier, *run,
            absl::StrCat("'", result.line.empty() ? result.name : result.line, "' ",
                         NameOf(outcome), " in one and ", NameOf(result.outcome), " in the other"));
      }
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> MissingShards(const Column& column) {
  // An interrupted run has no goals to say which split it is part of, and is a gap anyway.
  std::set<std::pair<int, int>> interrupted;
  std::map<std::pair<int, std::set<absl::string_view>>, std::set<int>> splits;
  for (const Report* run : column.runs) {
    if (run->unchecked > 0) {
      interrupted.emplace(run->shard_index, run->shard_count);
    } else {
      splits[{run->shard_count, SweptOperators(*run)}].insert(run->shard_index);
    }
  }
  std::vector<std::string> missing;
  for (const auto& [split, present] : splits) {
    for (int index = 0; index < split.first; ++index) {
      if (!present.contains(index) && !interrupted.contains({index, split.first}))
        missing.push_back(absl::StrCat(index, "/", split.first));
    }
  }
  return missing;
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
  if (column.first().tier != "full" || !has_every_shard || unchecked > 0) return;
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

std::string Column::Counts() const {
  std::string counts = Summary{summary.passed, summary.failed, summary.skipped}.Line();
  if (summary.known_failures > 0)
    absl::StrAppend(&counts, "; known failures: ", summary.known_failures);
  if (summary.unexpected_passes > 0)
    absl::StrAppend(&counts, "; unexpected passes: ", summary.unexpected_passes);
  if (summary.passed + summary.failed == 0) absl::StrAppend(&counts, "; nothing was checked");
  return counts;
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

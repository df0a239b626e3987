// Packs columns into the data that page/data.js reads. Lines share most of their words and
// cells most of their texts, so each is stored once and referred to by its index.

#include "conformance/report/page.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "conformance/groups/features.h"
#include "conformance/report/json_fields.h"
#include "conformance/report/result_json.h"
#include "conformance/report/rows.h"
#include "conformance/report/skips.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

// These keep the page small when a driver fails everything.
constexpr int kMostHeatMaps = 1000;  // For each column.
constexpr size_t kLongestMessage = 4000;
constexpr size_t kMostNotes = 10;

// In the order of STATES in data.js.
enum State { kAbsent, kPassed, kSkipped, kKnownFailure, kUnexpectedPass, kFailed };

State StateOf(const Result& result) {
  if (result.outcome == Outcome::kSkipped) return kSkipped;
  const bool known = !result.known_failure.empty();
  if (result.outcome == Outcome::kPassed) return known ? kUnexpectedPass : kPassed;
  return known ? kKnownFailure : kFailed;
}

// Rounded up, so that no error looks like none and no excess like the bound. -1 is unbounded.
int64_t Thousandths(double share) {
  return share < 1e12 ? static_cast<int64_t>(std::ceil(1000 * std::max(share, 0.0))) : -1;
}

Json HeatMapData(const HeatMap& map) {
  std::string shades;  // 0 is not sampled, 1 right, and 2 to 4 ever more often wrong.
  for (const HeatMap::Cell& cell : map.cells) {
    shades +=
        static_cast<char>(cell.checked == 0 ? '0' : '1' + CeilDiv(3 * cell.wrong, cell.checked));
  }
  Json json;
  json["rows"] = map.rows;
  json["columns"] = map.columns;
  json["blockRows"] = map.block_rows;
  json["blockColumns"] = map.block_columns;
  json["shades"] = shades;
  return json;
}

std::string WorstText(const WorstElement& worst) {
  return absl::StrCat(worst.slot, "[", absl::StrJoin(worst.index, ", "), "] is ", worst.got,
                      ", and should be within ", worst.bound, " of ", worst.expected);
}

Json Facts(const Column& column) {
  const Report& run = column.first();
  const DeviceInfo& device = run.device;
  std::vector<std::string> shards;
  for (const Report* shard : column.runs) {
    if (shard->shard_count > 1)
      shards.push_back(absl::StrCat(shard->shard_index, "/", shard->shard_count));
  }
  Json facts;
  facts["Model"] = run.model;
  facts["Flags"] = run.model_flags;
  facts["Device"] = absl::StrCat(device.name, " (", device.vendor, ")");
  facts["Driver"] = absl::StrCat(device.platform, " ", device.driver_version, ", ", device.version);
  facts["Target"] = std::string(NameOf(device.target));
  facts["Tier"] = run.tier;
  facts["Narrowed by"] = column.Narrowing();
  facts["Shards"] = absl::StrJoin(shards, ", ");
  facts["Seed"] = absl::StrCat(run.seed);
  facts["Tessera"] = column.Origins(&Origin::version);
  facts["Date"] = column.Origins(&Origin::date);
  facts["Host"] = column.Origins(&Origin::host);
  facts["Built with"] =
      absl::StrJoin(run.dependencies, ", ", [](std::string* out, const DependencyVersion& d) {
        absl::StrAppend(out, d.name, " ", d.version);
      });
  return facts;
}

// What a reader wants first: what is missing, and what became of a model.
std::vector<std::string> Notes(const Column& column) {
  std::vector<std::string> notes = column.gaps;
  const Report& run = column.first();
  if (run.model.empty()) return notes;
  if (std::string blame = Blame(run.results); !blame.empty()) notes.push_back(std::move(blame));
  for (const Result& result : run.results) {
    if (result.line.empty() && notes.size() < kMostNotes)
      notes.push_back(absl::StrCat(result.name, " ", NameOf(result.outcome), ": ", result.message));
  }
  return notes;
}

class Packer {
 public:
  Packer(std::span<const Column> columns, const ListSavedFiles& saved_files)
      : columns_(columns),
        saved_files_(saved_files),
        rows_(AlignRows(columns)),
        groups_(NumberGroups(columns)) {
    for (const Column& column : columns) {
      for (const Report* run : column.runs)
        commands_[run] = ReproPrefix(run->seed, run->repro_flags, run->command);
    }
  }

  Json Pack() {
    Json data;
    // Growing an ordered object copies its values, so the large ones get their places first.
    for (const char* key : {"rows", "columns", "kinds", "texts"}) data[key] = nullptr;
    data["rows"] = PackRows();
    for (size_t i = 0; i < columns_.size(); ++i) data["columns"].push_back(PackColumn(i));
    data["kinds"] = kinds_;
    data["texts"] = std::move(texts_);
    return data;
  }

 private:
  using Kind = std::array<int64_t, 7>;

  int64_t Text(absl::string_view text) {
    const auto [found, is_new] = text_indices_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(std::string(text));
    return found->second;
  }

  int64_t KindOf(const Result& result, const Report& run) {
    const auto group = groups_.find(&result);
    const Kind kind = {StateOf(result),
                       Text(VariantPart(result)),
                       Text(result.family),
                       Text(absl::string_view(result.message).substr(0, kLongestMessage)),
                       Text(result.outcome == Outcome::kSkipped ? SkipReasonOf(result.message)
                                                                : result.known_failure),
                       Text(commands_.at(&run)),
                       group == groups_.end() ? 0 : group->second};
    const auto [found, is_new] = kind_indices_.try_emplace(kind, kinds_.size());
    if (is_new) kinds_.push_back(kind);
    return found->second;
  }

  // For each row: its operator, type, layout, storage and name, the number of its problem's words,
  // and those.
  std::vector<int64_t> PackRows() {
    std::vector<int64_t> packed;
    for (const Row& row : rows_) {
      const Result& result =
          **std::ranges::find_if(row, [](const Result* cell) { return cell != nullptr; });
      const std::vector<absl::string_view> words = absl::StrSplit(ProblemPart(result), ' ');
      const std::string layout = LayoutOf(result.line);
      packed.insert(packed.end(),
                    {Text(result.op), Text(result.dtype), Text(layout.empty() ? "none" : layout),
                     Text(StorageOf(result.line)), Text(result.name), std::ssize(words)});
      for (const absl::string_view word : words) packed.push_back(Text(word));
    }
    return packed;
  }

  // Null for most results.
  Json Extras(const Result& result, int& heat_maps) const {
    Json extras;
    if (result.message.size() > kLongestMessage) extras["cut"] = true;
    if (!result.shrunk_line.empty()) extras["shrunk"] = result.shrunk_line;
    if (!result.saved_in.empty()) {
      extras["folder"] = result.saved_in;
      extras["files"] = saved_files_(result.saved_in);
    }
    if (result.worst) extras["worst"] = WorstText(*result.worst);
    if (!result.heat_map.cells.empty())
      extras["heatMap"] = ++heat_maps <= kMostHeatMaps || !result.saved_in.empty()
                              ? HeatMapData(result.heat_map)
                              : Json();
    return extras;
  }

  Json PackColumn(size_t index) {
    const Column& column = columns_[index];
    std::vector<int64_t> cells;  // For each row: its kind, and its two errors.
    Json extras = Json::array();
    std::vector<double> times;  // For each row, if any has one: its time and its noise.
    Json groups = Json::array();
    for (const FailureGroup& group : column.groups)
      groups.push_back({{"text", group.Text()},
                        {"operators", group.Operators()},
                        {"failures", group.failures.size()}});
    int heat_maps = 0;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Result* result = rows_[i][index];
      if (result == nullptr) {
        cells.insert(cells.end(), {0, 0, 0});
        continue;
      }
      cells.insert(cells.end(),
                   {KindOf(*result, column.RunOf(*result)), Thousandths(result->element_share),
                    Thousandths(result->rms_share)});
      if (result->time) {
        times.resize(2 * rows_.size());
        times[2 * i] = result->time->us;
        times[2 * i + 1] = result->time->noise_us;
      }
      if (const auto group = groups_.find(result);
          group != groups_.end() && &column.groups[group->second - 1].example() == result)
        groups[group->second - 1]["row"] = i;
      if (Json more = Extras(*result, heat_maps); !more.is_null()) {
        more["row"] = i;
        extras.push_back(std::move(more));
      }
    }
    std::vector<int64_t> goals;
    for (const Goal& goal : column.goals)
      goals.insert(goals.end(), {Text(goal.op), Text(goal.what), goal.passed, goal.failed});

    Json json;
    json["label"] = column.label;
    json["success"] = column.success();
    json["counts"] = column.Counts();
    json["notes"] = Notes(column);
    json["facts"] = Facts(column);
    json["groups"] = std::move(groups);
    json["goals"] = goals;
    json["times"] = times;
    json["extras"] = std::move(extras);
    json["cells"] = cells;
    return json;
  }

  const std::span<const Column> columns_;
  const ListSavedFiles& saved_files_;
  const std::vector<Row> rows_;
  const GroupNumbers groups_;
  absl::flat_hash_map<const Report*, std::string> commands_;
  // The first text is empty, and the first kind is that of a case that a column lacks.
  Json texts_ = Json::array({""});
  absl::flat_hash_map<std::string, int64_t> text_indices_ = {{"", 0}};
  std::vector<Kind> kinds_ = {Kind{kAbsent}};
  absl::flat_hash_map<Kind, int64_t> kind_indices_;
};

}  // namespace

std::string ReportPage(std::span<const Column> columns, const ListSavedFiles& saved_files) {
  // With no "<" in it, no text can end the element that holds the data.
  const std::string data =
      absl::StrReplaceAll(FormatJson(Packer(columns, saved_files).Pack()), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(ReportPageTemplate(), {{"{\"data\": \"goes here\"}", data}});
}

}  // namespace tessera::conformance

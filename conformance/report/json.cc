#include "conformance/report/json.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <new>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "conformance/report/json_fields.h"
#include "conformance/report/result_json.h"
#include "conformance/report/skips.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

constexpr int kOneRun = 1;
constexpr int kSeveralRuns = 2;
constexpr char kUsualCommand[] = "tessera";
constexpr int kDeepestNesting = 32;
constexpr int kMostKeys = 1000;
constexpr int kMostListed = 50'000;  // Other than results.
constexpr int64_t kMostShards = 1'000'000;

constexpr std::pair<const char*, std::string Report::*> kOptionalRunTexts[] = {
    {"model", &Report::model},
    {"model_flags", &Report::model_flags},
    {"tier", &Report::tier},
    {"label", &Report::label}};

constexpr std::pair<const char*, std::vector<std::string> Report::*> kOptionalLists[] = {
    {"repro_flags", &Report::repro_flags},
    {"selection", &Report::selection},
    {"omitted", &Report::omitted}};

constexpr std::pair<const char*, std::string DeviceInfo::*> kDeviceTexts[] = {
    {"name", &DeviceInfo::name},
    {"vendor", &DeviceInfo::vendor},
    {"platform", &DeviceInfo::platform},
    {"version", &DeviceInfo::version},
    {"driver", &DeviceInfo::driver_version}};

Json ToJson(const Summary& summary) {
  Json json;
  json["passed"] = summary.passed;
  json["failed"] = summary.failed;
  json["skipped"] = summary.skipped;
  json["known_failures"] = summary.known_failures;
  json["unexpected_passes"] = summary.unexpected_passes;
  return json;
}

Json ToJson(const Goal& goal) {
  Json json;
  json["op"] = goal.op;
  json["what"] = goal.what;
  json["passed"] = goal.passed;
  json["failed"] = goal.failed;
  return json;
}

// Appends `object` with a last field, a list with an item on each line. A tree of all the items
// would take many times the memory of their text.
template <typename Items, typename AppendItem>
void AppendWithList(std::string& text, const Json& object, absl::string_view key,
                    const Items& items, AppendItem append_item) {
  text += FormatJson(object);
  text.pop_back();
  absl::StrAppend(&text, ",\"", key, "\":[");
  const char* separator = "\n";
  for (const auto& item : items) {
    text += std::exchange(separator, ",\n");
    append_item(item);
  }
  text += "\n]}";
}

// Both follow from the results, so a reader finds them anew.
void AddGroupsAndSkips(const Column& column, Json& json) {
  if (!column.groups.empty()) json["groups"] = GroupsToJson(column.groups);
  for (const SkipCount& count : CountSkips(column.results))
    json["skips"].push_back({{"reason", count.reason}, {"cases", count.cases}});
}

// `alone` is the run's column, if the report has no other run.
void AppendRun(std::string& text, Json json, const Report& run, const GroupNumbers& groups,
               const Column* alone = nullptr) {
  json["seed"] = run.seed;
  for (const auto& [key, field] : kOriginTexts) {
    if (!(run.origin.*field).empty()) json[key] = run.origin.*field;
  }
  if (run.command != kUsualCommand) json["command"] = run.command;
  for (const auto& [key, field] : kOptionalRunTexts) {
    if (!(run.*field).empty()) json[key] = run.*field;
  }
  for (const auto& [key, field] : kOptionalLists) {
    if (!(run.*field).empty()) json[key] = run.*field;
  }
  json["shard_index"] = run.shard_index;
  json["shard_count"] = run.shard_count;
  json["unchecked"] = run.unchecked;
  for (const auto& [key, field] : kDeviceTexts) json["device"][key] = run.device.*field;
  json["device"]["target"] = std::string(NameOf(run.device.target));
  for (const auto& [name, version] : run.dependencies) json["dependencies"][name] = version;
  json["summary"] = ToJson(Summary::Of(run.results));
  if (alone != nullptr) AddGroupsAndSkips(*alone, json);
  for (const Goal& goal : run.goals) json["goals"].push_back(ToJson(goal));
  AppendWithList(text, json, "results", run.results, [&](const Result& result) {
    Json item = ResultToJson(result);
    if (result.outcome == Outcome::kFailed && !result.line.empty())
      item["repro"] = run.Repro(result.line);
    if (const auto group = groups.find(&result); group != groups.end())
      item["group"] = group->second;
    text += FormatJson(item);
  });
}

absl::Status ReadDevice(const Json& json, DeviceInfo& device) {
  JsonFields fields(json, {"name", "target"});
  for (const auto& [key, field] : kDeviceTexts) device.*field = fields.Text(key);
  const std::string target = fields.Text("target");
  TESSERA_RETURN_IF_ERROR(fields.status());
  TESSERA_ASSIGN_OR_RETURN(device.target, ParseTarget(target));
  return absl::OkStatus();
}

absl::Status ReadDependencies(const Json& json, std::vector<DependencyVersion>& dependencies) {
  JsonFields fields(json, {});
  TESSERA_RETURN_IF_ERROR(fields.status());
  for (const auto& item : json.items())
    dependencies.push_back({item.key(), fields.Text(item.key().c_str())});
  return fields.status();
}

absl::StatusOr<Report> RunFromJson(const Json& json, std::vector<Result> results) {
  JsonFields fields(json, {"seed", "device", "results"});
  Report run = {.seed = fields.Unsigned("seed"),
                .results = std::move(results),
                .unchecked = fields.Count("unchecked"),
                .dependencies = {}};
  for (const auto& [key, field] : kOriginTexts) run.origin.*field = fields.Text(key);
  run.command = json.contains("command") ? fields.Text("command") : kUsualCommand;
  for (const auto& [key, field] : kOptionalRunTexts) run.*field = fields.Text(key);
  for (const auto& [key, field] : kOptionalLists) run.*field = fields.Texts(key);
  for (const Json& item : fields.List("goals")) {
    JsonFields goal(item, {"op", "what"});
    run.goals.push_back(
        {goal.Text("op"), goal.Text("what"), goal.Count("passed"), goal.Count("failed")});
    TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("goal ", run.goals.size()), goal.status()));
  }
  const int64_t index = fields.Count("shard_index");
  const int64_t count = json.contains("shard_count") ? fields.Count("shard_count") : 1;
  if (!fields.List("results").empty()) return InvalidArgument("each result must be an object");
  TESSERA_RETURN_IF_ERROR(fields.status());
  if (index >= count || count > kMostShards)
    return InvalidArgument("there is no shard ", index, "/", count);
  run.shard_index = static_cast<int>(index);
  run.shard_count = static_cast<int>(count);
  TESSERA_RETURN_IF_ERROR(WithContext("\"device\"", ReadDevice(json.at("device"), run.device)));
  if (json.contains("dependencies")) {
    TESSERA_RETURN_IF_ERROR(WithContext(
        "\"dependencies\"", ReadDependencies(json.at("dependencies"), run.dependencies)));
  }
  return run;
}

// Takes each result and each run out of the parser's tree as soon as it is whole.
class RunCollector {
 public:
  // Returns whether the tree keeps the value.
  bool OnEvent(int depth, Json::parse_event_t event, const Json& value) {
    if (depth >= kDeepestNesting) throw std::length_error("it is nested too deeply");
    Count(depth, event);
    if (event == Json::parse_event_t::key) keys_.at(depth) = value.get<std::string>();
    if (event != Json::parse_event_t::object_end) return true;
    if (IsResult(depth)) {
      if (status_.ok())
        status_ = WithContext(absl::StrCat("result ", results_.size() + 1), AddResult(value));
      return false;
    }
    if (keys_[1] != "runs" || depth != 2) return true;
    if (status_.ok()) status_ = AddRun(value);
    return false;
  }

  absl::StatusOr<std::vector<Report>> Finish(const Json& root) {
    if (!root.contains("tessera_report"))
      return InvalidArgument("it is no report, as it lacks \"tessera_report\"");
    JsonFields fields(root, {});
    const uint64_t version = fields.Unsigned("tessera_report");
    TESSERA_RETURN_IF_ERROR(fields.status());
    if (version != kOneRun && version != kSeveralRuns) {
      return InvalidArgument("its format is version ", version, ", and this build reads ", kOneRun,
                             " and ", kSeveralRuns);
    }
    if (version == kOneRun) {
      TESSERA_RETURN_IF_ERROR(status_);
      TESSERA_RETURN_IF_ERROR(AddRun(root));
    } else {
      TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("run ", runs_.size() + 1), status_));
      if (runs_.empty() || !fields.List("runs").empty())
        return InvalidArgument("\"runs\" must be a list of one or more objects");
    }
    return std::move(runs_);
  }

 private:
  // The tree takes time in the square of an object's keys, and of the objects that a list keeps.
  void Count(int depth, Json::parse_event_t event) {
    using enum Json::parse_event_t;
    if (event == object_start || event == array_start) counts_.at(depth + 1) = {};
    if (event == key && ++counts_.at(depth).keys > kMostKeys)
      throw std::length_error(absl::StrCat("an object has over ", kMostKeys, " keys"));
    if (event == object_start && !IsResult(depth) && ++counts_.at(depth).objects > kMostListed)
      throw std::length_error(absl::StrCat("a list has over ", kMostListed, " objects"));
  }

  bool IsResult(int depth) const {
    return keys_[1] == "runs" ? depth == 4 && keys_[3] == "results"
                              : depth == 2 && keys_[1] == "results";
  }

  absl::Status AddResult(const Json& json) {
    TESSERA_ASSIGN_OR_RETURN(Result result, ResultFromJson(json));
    results_.push_back(std::move(result));
    return absl::OkStatus();
  }

  absl::Status AddRun(const Json& json) {
    results_.shrink_to_fit();
    TESSERA_ASSIGN_OR_RETURN(Report run, RunFromJson(json, std::exchange(results_, {})));
    runs_.push_back(std::move(run));
    return absl::OkStatus();
  }

  std::array<std::string, kDeepestNesting> keys_;  // The latest at each depth.
  struct Counts {
    int keys;
    int objects;
  };
  std::array<Counts, kDeepestNesting + 1> counts_ = {};  // Of the open container at each depth.
  std::vector<Result> results_;
  std::vector<Report> runs_;
  absl::Status status_;
};

absl::StatusOr<std::vector<Report>> ReadFileOfRuns(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return InvalidArgument(std::strerror(errno));
  if (file.peek() >= 0xFE) return InvalidArgument("it is in UTF-16; save it as UTF-8");
  RunCollector collector;
  try {
    return collector.Finish(
        Json::parse(file, [&](int depth, Json::parse_event_t event, Json& value) {
          return collector.OnEvent(depth, event, value);
        }));
  } catch (const Json::parse_error& error) {
    return file.eof() ? InvalidArgument("it is empty or cut short")
                      : InvalidArgument("it is not valid JSON at byte ", error.byte);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the host ran out of memory as it read this report");
  } catch (const std::exception& error) {
    return InvalidArgument(error.what());
  }
}

}  // namespace

std::string ReportJson(std::span<const Column> columns) {
  std::vector<const Report*> runs;
  for (const Column& column : columns)
    runs.insert(runs.end(), column.runs.begin(), column.runs.end());
  const GroupNumbers groups = NumberGroups(columns);
  std::string text;
  Json json;
  json["tessera_report"] = runs.size() == 1 ? kOneRun : kSeveralRuns;
  if (runs.size() == 1) {
    AppendRun(text, json, *runs.front(), groups, &columns.front());
  } else {
    for (const Column& column : columns) {
      Json& item = json["columns"].emplace_back();
      item["label"] = column.label;
      item["success"] = column.success();
      item["summary"] = ToJson(column.summary);
      item["gaps"] = column.gaps;
      AddGroupsAndSkips(column, item);
    }
    AppendWithList(text, json, "runs", runs,
                   [&](const Report* run) { AppendRun(text, {}, *run, groups); });
  }
  text += "\n";
  return text;
}

absl::StatusOr<std::vector<Report>> ReadRuns(const std::string& path) {
  std::filesystem::path file(path);
  if (std::error_code error; std::filesystem::is_directory(file, error)) file /= "report.json";
  absl::StatusOr<std::vector<Report>> runs = ReadFileOfRuns(file);
  TESSERA_RETURN_IF_ERROR(WithContext(file.string(), runs.status()));
  for (Report& run : *runs) run.path = file;
  return runs;
}

}  // namespace tessera::conformance

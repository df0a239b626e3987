#include "conformance/report/result_json.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "conformance/report/json_fields.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

constexpr std::pair<const char*, std::string Result::*> kOptionalTexts[] = {
    {"name", &Result::name},
    {"message", &Result::message},
    {"known_failure", &Result::known_failure},
    {"shrunk_case", &Result::shrunk_line},
    {"saved_in", &Result::saved_in}};

// Counts are unsigned, as they are once parsed.
Json HeatMapToJson(const HeatMap& map) {
  std::vector<uint64_t> checked;
  std::vector<uint64_t> wrong;
  for (const HeatMap::Cell& cell : map.cells) {
    checked.push_back(cell.checked);
    wrong.push_back(cell.wrong);
  }
  Json json;
  json["rows"] = static_cast<uint64_t>(map.rows);
  json["columns"] = static_cast<uint64_t>(map.columns);
  json["block_rows"] = static_cast<uint64_t>(map.block_rows);
  json["block_columns"] = static_cast<uint64_t>(map.block_columns);
  json["checked"] = checked;
  json["wrong"] = wrong;
  return json;
}

absl::StatusOr<HeatMap> HeatMapFromJson(const Json& json) {
  JsonFields fields(json, {"rows", "columns", "block_rows", "block_columns", "checked", "wrong"});
  HeatMap map = {.rows = fields.Count("rows"),
                 .columns = fields.Count("columns"),
                 .block_rows = fields.Count("block_rows"),
                 .block_columns = fields.Count("block_columns")};
  const std::vector<int64_t> checked = fields.Counts("checked");
  const std::vector<int64_t> wrong = fields.Counts("wrong");
  TESSERA_RETURN_IF_ERROR(fields.status());
  if (map.columns == 0 || map.block_rows == 0 || map.block_columns == 0 ||
      checked.size() != wrong.size() || std::ssize(checked) % map.cells_per_row() != 0 ||
      std::ssize(checked) / map.cells_per_row() != CeilDiv(map.rows, map.block_rows)) {
    return InvalidArgument("its cells do not cover its rows and columns");
  }
  for (size_t i = 0; i < checked.size(); ++i) {
    if (wrong[i] > checked[i]) return InvalidArgument("a cell has more wrong than checked");
    map.cells.push_back({checked[i], wrong[i]});
  }
  return map;
}

absl::StatusOr<Outcome> ParseOutcome(absl::string_view name) {
  for (const Outcome outcome : {Outcome::kPassed, Outcome::kFailed, Outcome::kSkipped}) {
    if (name == NameOf(outcome)) return outcome;
  }
  return InvalidArgument("\"outcome\" must be passed, failed or skipped");
}

// Release 0.1.0 did not write the cause, but its messages show it.
Cause CauseIn(const Result& failure) {
  constexpr std::pair<const char*, Cause> kSigns[] = {{"the worker gave no answer", Cause::kHang},
                                                      {"the worker", Cause::kCrash},
                                                      {"the case is vacuous", Cause::kUnfit},
                                                      {"CL_", Cause::kError}};
  for (const auto& [sign, cause] : kSigns) {
    if (absl::StrContains(failure.message, sign)) return cause;
  }
  return Cause::kWrong;
}

Cause ParseCause(absl::string_view name, const Result& failure) {
  using enum Cause;
  for (const Cause cause : {kUnfit, kWrong, kError, kCrash, kHang}) {
    if (name == NameOf(cause)) return cause;
  }
  return CauseIn(failure);
}

Json WorstToJson(const WorstElement& worst) {
  Json json;
  json["slot"] = worst.slot;
  json["index"] = std::vector<uint64_t>(worst.index.begin(), worst.index.end());
  json["got"] = worst.got;
  json["expected"] = worst.expected;
  json["bound"] = worst.bound;
  return json;
}

absl::StatusOr<WorstElement> WorstFromJson(const Json& json) {
  JsonFields fields(json, {"slot", "index"});
  TESSERA_RETURN_IF_ERROR(fields.status());
  WorstElement worst = {fields.Text("slot"), fields.Counts("index"), fields.Number("got"),
                        fields.Number("expected"), fields.Number("bound")};
  TESSERA_RETURN_IF_ERROR(fields.status());
  return worst;
}

}  // namespace

Json ResultToJson(const Result& result) {
  Json json;
  json["case"] = result.line;
  json["op"] = result.op;
  json["dtype"] = result.dtype;
  json["family"] = result.family;
  json["outcome"] = std::string(NameOf(result.outcome));
  json["element_share"] = result.element_share;
  json["rms_share"] = result.rms_share;
  json["seconds"] = result.seconds;
  for (const auto& [key, field] : kOptionalTexts) {
    if (!(result.*field).empty()) json[key] = result.*field;
  }
  if (result.outcome == Outcome::kFailed) json["cause"] = std::string(NameOf(result.cause));
  if (result.time) {
    json["kernel_us"] = result.time->us;
    json["noise_us"] = result.time->noise_us;
  }
  if (result.worst) json["worst"] = WorstToJson(*result.worst);
  if (result.relative_error) json["relative_error"] = *result.relative_error;
  if (!result.heat_map.cells.empty()) json["heat_map"] = HeatMapToJson(result.heat_map);
  return json;
}

absl::StatusOr<Result> ResultFromJson(const Json& json) {
  JsonFields fields(json, {"case", "outcome"});
  Result result = {.line = fields.Text("case"),
                   .op = fields.Text("op"),
                   .dtype = fields.Text("dtype"),
                   .family = fields.Text("family"),
                   .element_share = fields.Number("element_share"),
                   .rms_share = fields.Number("rms_share"),
                   .seconds = fields.Number("seconds")};
  for (const auto& [key, field] : kOptionalTexts) result.*field = fields.Text(key);
  if (json.contains("relative_error")) result.relative_error = fields.Number("relative_error");
  if (json.contains("kernel_us"))
    result.time = {fields.Number("kernel_us"), fields.Number("noise_us")};
  const std::string cause = fields.Text("cause");
  const std::string outcome = fields.Text("outcome");
  TESSERA_RETURN_IF_ERROR(fields.status());
  TESSERA_ASSIGN_OR_RETURN(result.outcome, ParseOutcome(outcome));
  if (result.outcome == Outcome::kFailed) result.cause = ParseCause(cause, result);
  if (json.contains("worst")) {
    absl::StatusOr<WorstElement> worst = WorstFromJson(json.at("worst"));
    TESSERA_RETURN_IF_ERROR(WithContext("\"worst\"", worst.status()));
    result.worst = *std::move(worst);
  }
  if (json.contains("heat_map")) {
    absl::StatusOr<HeatMap> map = HeatMapFromJson(json.at("heat_map"));
    TESSERA_RETURN_IF_ERROR(WithContext("\"heat_map\"", map.status()));
    result.heat_map = *std::move(map);
  }
  return result;
}

Json GroupsToJson(std::span<const FailureGroup> groups) {
  Json list = Json::array();
  for (const FailureGroup& group : groups) {
    Json& json = list.emplace_back();
    json["text"] = group.Text();
    json["operators"] = group.Operators();
    json["exact"] = group.exact();
    for (const Cause cause : group.causes) json["causes"].push_back(std::string(NameOf(cause)));
    json["failures"] = group.failures.size();
    json["matched_failed"] = group.matched_failures;
    json["matched_passed"] = group.matched_passes;
    const Result& example = group.example();
    json["example"] = example.line;
    if (!example.shrunk_line.empty()) json["shrunk_case"] = example.shrunk_line;
    if (!example.saved_in.empty()) json["saved_in"] = example.saved_in;
  }
  return list;
}

std::string FormatJson(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string ValidUtf8(const std::string& bytes) {
  return Json::parse(FormatJson(bytes)).get<std::string>();
}

}  // namespace tessera::conformance

#include "conformance/report.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "conformance/report_page.h"
#include "core/status.h"
#include "nlohmann/json.hpp"
#include "third_party/versions.h"

namespace tessera::conformance {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

Json ToJson(const HeatMap& map) {
  std::vector<int64_t> checked;
  std::vector<int64_t> wrong;
  for (const HeatMap::Cell& cell : map.cells) {
    checked.push_back(cell.checked);
    wrong.push_back(cell.wrong);
  }
  return {{"rows", map.rows},
          {"columns", map.columns},
          {"block_rows", map.block_rows},
          {"block_columns", map.block_columns},
          {"checked", checked},
          {"wrong", wrong}};
}

Json ToJson(const Result& result, uint64_t seed) {
  Json json = {{"case", result.line},
               {"op", result.op},
               {"dtype", result.dtype},
               {"family", result.family},
               {"outcome", std::string(NameOf(result.outcome))},
               {"element_share", result.element_share},
               {"rms_share", result.rms_share},
               {"seconds", result.seconds}};
  if (!result.name.empty()) json["name"] = result.name;
  if (!result.message.empty()) json["message"] = result.message;
  if (result.relative_error) json["relative_error"] = *result.relative_error;
  if (result.outcome == Outcome::kFailed && !result.line.empty())
    json["repro"] = ReproCommand(result, seed);
  if (!result.heat_map.cells.empty()) json["heat_map"] = ToJson(result.heat_map);
  return json;
}

std::string ReportJson(const Report& report) {
  const DeviceInfo& device = report.device;
  const Summary summary = Summary::Of(report.results);
  Json json = {{"tessera_report", kFormatVersion}, {"seed", report.seed}};
  if (!report.model.empty()) json["model"] = report.model;
  json["device"] = {{"name", device.name},
                    {"vendor", device.vendor},
                    {"platform", device.platform},
                    {"version", device.version},
                    {"driver", device.driver_version},
                    {"target", std::string(NameOf(device.target))}};
  for (const DependencyVersion& dependency : DependencyVersions()) {
    json["dependencies"][dependency.name] = dependency.version;
  }
  json["summary"] = {
      {"passed", summary.passed}, {"failed", summary.failed}, {"skipped", summary.skipped}};
  Json& results = json["results"] = Json::array();
  for (const Result& result : report.results) results.push_back(ToJson(result, report.seed));
  // A driver's log need not be UTF-8.
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

absl::Status WriteFile(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) return InvalidArgument("cannot write ", path.string(), ": ", std::strerror(errno));
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteReport(const Report& report, const std::string& directory) {
  const std::filesystem::path path(directory);
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) {
    return InvalidArgument("cannot create the directory ", directory, ": ", error.message());
  }
  TESSERA_RETURN_IF_ERROR(WriteFile(path / "report.json", ReportJson(report)));
  return WriteFile(path / "index.html", ReportPage(report));
}

}  // namespace tessera::conformance

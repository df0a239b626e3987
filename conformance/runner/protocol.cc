#include "conformance/runner/protocol.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/math.h"
#include "core/status.h"
#include "core/text.h"
#include "nlohmann/json.hpp"

namespace tessera::runner {
namespace {

using conformance::Cause;
using conformance::HeatMap;
using conformance::Outcome;
using conformance::Result;
using Json = nlohmann::json;

constexpr absl::string_view kVariantKey = " variant=";

std::string LineOf(const Json& json) {
  // A driver's log need not be UTF-8.
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string Short(double value) {
  return std::isfinite(value) ? absl::StrFormat("%.4g", value) : "null";
}

double NumberOf(const Json& json) {
  return json.is_null() ? std::numeric_limits<double>::infinity() : json.get<double>();
}

std::vector<int64_t> NumbersOf(const HeatMap& map) {
  std::vector<int64_t> numbers = {map.rows, map.columns, map.block_rows, map.block_columns};
  for (const HeatMap::Cell& cell : map.cells)
    numbers.insert(numbers.end(), {cell.checked, cell.wrong});
  return numbers;
}

absl::StatusOr<HeatMap> HeatMapOf(const std::vector<int64_t>& numbers) {
  if (numbers.empty()) return HeatMap();
  const auto is_extent = [](int64_t n) { return n > 0 && n < int64_t{1} << 60; };
  if (numbers.size() < 4 || !std::all_of(numbers.begin(), numbers.begin() + 4, is_extent))
    return InvalidArgument("its heat map has no size");
  HeatMap map = {numbers[0], numbers[1], numbers[2], numbers[3]};
  for (size_t i = 4; i + 1 < numbers.size(); i += 2)
    map.cells.push_back({numbers[i], numbers[i + 1]});
  if (std::ssize(map.cells) % map.cells_per_row() != 0 ||
      std::ssize(map.cells) / map.cells_per_row() != CeilDiv(map.rows, map.block_rows)) {
    return InvalidArgument("its heat map lacks cells");
  }
  return map;
}

// JSON's numbers cannot tell an infinity from a NaN, so the values are texts.
Json ListOf(const conformance::WorstElement& worst) {
  return {worst.slot, worst.index, FormatDouble(worst.got), FormatDouble(worst.expected),
          FormatDouble(worst.bound)};
}

conformance::WorstElement WorstElementOf(const Json& list) {
  const auto value = [&](int i) {
    return std::strtod(list.at(i).get<std::string>().c_str(), nullptr);
  };
  return {list.at(0).get<std::string>(), list.at(1).get<std::vector<int64_t>>(), value(2), value(3),
          value(4)};
}

// Throws where a value has the wrong type.
absl::Status ReadDetails(const Json& details, Result& result) {
  if (details.contains("variant")) SetVariant(details["variant"].get<std::string>(), result);
  result.outcome = details.contains("failed")    ? Outcome::kFailed
                   : details.contains("skipped") ? Outcome::kSkipped
                                                 : Outcome::kPassed;
  result.message = details.value(std::string(NameOf(result.outcome)), "");
  result.cause =
      static_cast<Cause>(std::clamp(details.value("cause", 0), 0, static_cast<int>(Cause::kHang)));
  if (details.contains("us"))
    result.time = {details["us"].at(0).get<double>(), details["us"].at(1).get<double>()};
  if (details.contains("worst")) result.worst = WorstElementOf(details["worst"]);
  result.shrunk_line = details.value("shrunk", "");
  result.saved_in = details.value("saved_in", "");
  TESSERA_ASSIGN_OR_RETURN(result.heat_map,
                           HeatMapOf(details.value("heat_map", std::vector<int64_t>())));
  return absl::OkStatus();
}

}  // namespace

void SetVariant(const std::string& variant, Result& result) {
  result.line.resize(std::min(result.line.size(), result.line.rfind(std::string(kVariantKey))));
  absl::StrAppend(&result.line, kVariantKey, variant);
  result.family = variant.substr(0, variant.find(':'));
}

std::string FormatRecord(size_t index, absl::string_view asked, const Result& result) {
  Json details = Json::object();
  const size_t variant = result.line.rfind(std::string(kVariantKey));
  if (result.line != asked && variant != std::string::npos)
    details["variant"] = result.line.substr(variant + kVariantKey.size());
  if (result.outcome != Outcome::kPassed || !result.message.empty())
    details[std::string(NameOf(result.outcome))] = result.message;
  if (result.outcome == Outcome::kFailed) details["cause"] = static_cast<int>(result.cause);
  if (!result.heat_map.cells.empty()) details["heat_map"] = NumbersOf(result.heat_map);
  if (!result.shrunk_line.empty()) details["shrunk"] = result.shrunk_line;
  if (!result.saved_in.empty()) details["saved_in"] = result.saved_in;
  if (result.worst) details["worst"] = ListOf(*result.worst);
  if (result.time) {
    const auto to_nanoseconds = [](double us) { return std::round(us * 1000) / 1000; };
    details["us"] = {to_nanoseconds(result.time->us), to_nanoseconds(result.time->noise_us)};
  }
  const std::string seconds =
      result.cause == Cause::kHang ? FormatDouble(result.seconds) : Short(result.seconds);
  return absl::StrCat("[", index, ",", Short(result.element_share), ",", Short(result.rms_share),
                      ",", seconds, details.empty() ? "" : "," + LineOf(details), "]");
}

absl::StatusOr<size_t> ApplyRecord(absl::string_view record, std::span<Result> results) try {
  const Json json = Json::parse(record.begin(), record.end());
  if (!json.at(0).is_number_unsigned() || json[0].get<size_t>() >= results.size())
    return InvalidArgument("it names no case");
  const auto index = json[0].get<size_t>();
  Result result = results[index];
  result.element_share = NumberOf(json.at(1));
  result.rms_share = NumberOf(json.at(2));
  result.seconds = NumberOf(json.at(3));
  TESSERA_RETURN_IF_ERROR(ReadDetails(json.size() > 4 ? json[4] : Json::object(), result));
  results[index] = std::move(result);
  return index;
} catch (const Json::exception& error) {
  return InvalidArgument(error.what());
}

std::string FormatListing(size_t batch, size_t first, std::span<const Result> described) {
  Json cases = Json::array();
  for (const Result& c : described) cases.push_back({c.name, c.line, c.op, c.dtype, c.family});
  return LineOf({{"batch", batch}, {"first", first}, {"cases", std::move(cases)}});
}

std::optional<Listing> ParseListing(absl::string_view line) try {
  if (!absl::StartsWith(line, "{")) return std::nullopt;
  const Json json = Json::parse(line.begin(), line.end());
  Listing listing = {json.at("batch").get<size_t>(), json.at("first").get<size_t>()};
  for (const Json& c : json.at("cases")) {
    const auto text = [&](int i) { return c.at(i).get<std::string>(); };
    listing.described.push_back({text(0), text(1), text(2), text(3), text(4)});
  }
  return listing;
} catch (const Json::exception&) {
  return std::nullopt;
}

bool IsShorterHang(absl::string_view record, double timeout_seconds) try {
  const Json json = Json::parse(record.begin(), record.end());
  return json.size() > 4 && json[4].value("cause", 0) == static_cast<int>(Cause::kHang) &&
         NumberOf(json[3]) < timeout_seconds;
} catch (const Json::exception&) {
  return false;
}

std::string FormatRequest(const Request& request) {
  // A path need not be UTF-8, and must arrive as it is.
  return LineOf(
      Json::array({request.line, request.seed, request.twice, absl::CEscape(request.save_in),
                   request.times, request.timeout_seconds}));
}

absl::StatusOr<Request> ParseRequest(absl::string_view text) try {
  const Json json = Json::parse(text.begin(), text.end());
  Request request = {json.at(0).get<std::string>(), json.at(1).get<uint64_t>(),
                     json.at(2).get<bool>()};
  request.times = json.at(4).get<bool>();
  request.timeout_seconds = json.at(5).get<double>();
  if (!absl::CUnescape(json.at(3).get<std::string>(), &request.save_in))
    return InvalidArgument("the request's directory is damaged");
  return request;
} catch (const Json::exception& error) {
  return InvalidArgument(error.what());
}

}  // namespace tessera::runner

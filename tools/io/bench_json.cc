#include "tools/io/bench_json.h"

#include "bench/operation_count.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "nlohmann/json.hpp"
#include "tools/io/cases.h"
#include "tools/io/files.h"

namespace tessera {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

double PerMicrosecond(double amount, const Timing& timing) {
  return timing.median_us > 0 ? amount / timing.median_us : 0;
}

void AddDevice(const DeviceInfo& device, Json& json) {
  json["device"] = device.name;
  json["vendor"] = device.vendor;
  json["driver"] = device.driver_version;
  json["target"] = std::string(NameOf(device.target));
  json["version"] = kFormatVersion;
}

absl::Status Write(const Json& list, const std::string& path) {
  return WriteOutput(
      "--json", path,
      list.dump(1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n");
}

Json ToJson(const Measurement& measurement) {
  const auto& [name, plan, timing, heuristic, verified, roofline_us, unfused_us] = measurement;
  Json json;
  json["name"] = name;
  json["dtype"] = std::string(NameOf(OperandType(plan.problem())));
  json["median_us"] = timing.median_us;
  json["variant"] = FormatVariant(plan.variant());
  json["verified"] = verified;
  json["case"] = FormatProblem(plan.problem());
  json["heuristic"] = heuristic;
  json["min_us"] = timing.min_us;
  json["spread_us"] = timing.spread_us;
  json["wall_us"] = timing.wall_us;
  json["host_us"] = timing.enqueue_us;
  json["tera_ops_per_s"] = measurement.tera_ops_per_s();
  json["gigabytes_per_s"] = measurement.gigabytes_per_s();
  json["workspace_bytes"] = plan.workspace_bytes();
  json["runs_per_sample"] = timing.runs_per_sample;
  json["samples"] = timing.samples;
  if (roofline_us) json["roofline_us"] = *roofline_us;
  if (unfused_us) json["unfused_us"] = *unfused_us;
  for (const Timing::KernelTime& kernel : timing.kernels) {
    json["kernels"].push_back({{"name", kernel.name}, {"median_us", kernel.median_us}});
  }
  AddDevice(plan.context().info(), json);
  return json;
}

}  // namespace

double Measurement::tera_ops_per_s() const {
  return PerMicrosecond(OperationCount(plan.problem()), timing) / 1e6;
}

double Measurement::gigabytes_per_s() const {
  return PerMicrosecond(ByteCount(plan.problem()), timing) / 1e3;
}

absl::Status WriteBenchJson(std::span<const Measurement> measurements, const std::string& path) {
  Json list = Json::array();
  for (const Measurement& measurement : measurements) list.push_back(ToJson(measurement));
  return Write(list, path);
}

absl::Status WriteBenchJson(std::span<const ModelMeasurement> measurements,
                            const DeviceInfo& device, const std::string& path) {
  Json list = Json::array();
  for (const ModelMeasurement& m : measurements) {
    Json json = {{"name", m.name},
                 {"dtype", m.dtype},
                 {"median_us", m.median_us},
                 {"variant", m.optimized ? "optimized" : "unoptimized"},
                 {"verified", m.verified},
                 {"inputs", m.inputs},
                 {"min_us", m.min_us},
                 {"spread_us", m.spread_us},
                 {"wall_us", m.median_us},
                 {"samples", m.samples},
                 {"kernel_count", m.kernel_count},
                 {"activation_bytes", m.activation_bytes},
                 {"live_bytes", m.live_bytes}};
    AddDevice(device, json);
    list.push_back(json);
  }
  return Write(list, path);
}

}  // namespace tessera

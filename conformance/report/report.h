// What a report holds of one run on one device.

#ifndef TESSERA_CONFORMANCE_REPORT_REPORT_H_
#define TESSERA_CONFORMANCE_REPORT_REPORT_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "cl/abi/device_info.h"
#include "conformance/check/result.h"
#include "third_party/versions.h"

namespace tessera::conformance {

// What made a run, when and where. All are empty for a report that does not say.
struct Origin {
  static Origin Now();

  std::string version;  // Tessera's.
  std::string date;     // In UTC, as RFC 3339 writes it.
  std::string host;
};

inline constexpr std::pair<const char*, std::string Origin::*> kOriginTexts[] = {
    {"version", &Origin::version}, {"date", &Origin::date}, {"host", &Origin::host}};

struct Report {
  // The command that checks a case again as this run did.
  std::string Repro(const std::string& line) const {
    return ReproCommand({.line = line}, seed, repro_flags, command);
  }

  DeviceInfo device;
  uint64_t seed = 0;
  std::vector<std::string> repro_flags;  // For ReproCommand.
  std::string model;  // Its path, if the results are a model's steps and outputs.
  std::string
      model_flags;  // Those of the command that say how the model ran, such as "--dtype f16".
  std::vector<Result> results;
  std::string tier;  // Its name, if the cases are a tier's.
  // The arguments that narrowed the tier, such as "--op" and "fill", in a canonical order.
  std::vector<std::string> selection;
  // With several shards, these list the whole tier's goals and count only this shard's cases.
  std::vector<Goal> goals;
  int shard_index = 0;
  int shard_count = 1;
  int64_t unchecked = 0;  // The cases that an interrupted run did not reach.
  // What was asked for and has no case, such as a row in a type that its operator lacks, with why.
  std::vector<std::string> omitted;
  std::vector<DependencyVersion> dependencies = DependencyVersions();
  std::string label;  // The user's name for its column in a merged report, if any.
  std::string path;   // Of the file that it was read from, if any.
  Origin origin = Origin::Now();
  std::string command = CommandName();
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_REPORT_H_

// Made-up reports for tests.

#ifndef TESSERA_CONFORMANCE_REPORT_TESTING_H_
#define TESSERA_CONFORMANCE_REPORT_TESTING_H_

#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "conformance/check/result.h"
#include "conformance/report/report.h"
#include "gtest/gtest.h"

namespace tessera::conformance {

// The running test's own, with a slash at its end.
inline std::string TestDirectory() {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  return testing::TempDir() + test.test_suite_name() + "." + test.name() + "/";
}

inline void PutFile(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << text;
}

inline Result Passed(const std::string& problem, const std::string& variant = "native",
                     double share = 0.25) {
  return {.line = problem + " variant=" + variant,
          .op = problem.substr(0, problem.find(' ')),
          .dtype = problem.find("f16") == std::string::npos ? "f32" : "f16",
          .family = variant.substr(0, variant.find(':')),
          .outcome = Outcome::kPassed,
          .element_share = share};
}

inline Result Failed(const std::string& problem, const std::string& variant = "native") {
  Result result = Passed(problem, variant, std::numeric_limits<double>::infinity());
  result.outcome = Outcome::kFailed;
  result.message = "an element is wrong";
  result.cause = Cause::kWrong;
  return result;
}

inline Result Skipped(const std::string& problem) {
  Result result = Passed(problem, "native", 0);
  result.outcome = Outcome::kSkipped;
  result.message = "the device lacks images";
  return result;
}

inline Result Known(Result result) {
  result.known_failure = "the vendor's bug";
  return result;
}

inline Report RunOn(const std::string& device, std::vector<Result> results) {
  return {.device = {.name = device}, .seed = 42, .results = std::move(results), .origin = {}};
}

// Every field is set, and every text ends with `suffix`.
inline Report FullReport(const std::string& suffix) {
  Report report = {.device = {.name = "name" + suffix,
                              .vendor = "vendor" + suffix,
                              .platform = "platform" + suffix,
                              .version = "version" + suffix,
                              .driver_version = "driver" + suffix,
                              .target = Target::kAdreno},
                   .seed = std::numeric_limits<uint64_t>::max(),
                   .repro_flags = {"--device", "given" + suffix},
                   .model = "model" + suffix,
                   .model_flags = "flags" + suffix,
                   .tier = "tier" + suffix,
                   .selection = {"--filter", "chosen" + suffix},
                   .goals = {{"op" + suffix, "goal" + suffix, 3, 4}},
                   .shard_index = 1,
                   .shard_count = 3,
                   .unchecked = 5,
                   .dependencies = {{"library" + suffix, "1.0" + suffix}},
                   .label = "label" + suffix,
                   .origin = {"release" + suffix, "date" + suffix, "host" + suffix},
                   .command = "tool" + suffix};
  for (const Outcome outcome : {Outcome::kFailed, Outcome::kPassed, Outcome::kSkipped}) {
    report.results.push_back({.name = "row" + suffix,
                              .line = "problem" + suffix + " variant=v" + suffix,
                              .op = "op" + suffix,
                              .dtype = "dtype" + suffix,
                              .family = "family" + suffix,
                              .outcome = outcome,
                              .message = "message" + suffix,
                              .element_share = std::numeric_limits<double>::infinity(),
                              .rms_share = 0.1,
                              .heat_map = {.rows = 4,
                                           .columns = 2,
                                           .block_rows = 2,
                                           .cells = {{2, 0}, {2, 2}, {0, 0}, {2, 1}}},
                              .seconds = 1.5,
                              .relative_error = 0.5,
                              .known_failure = "reason" + suffix,
                              .shrunk_line = "shrunk" + suffix,
                              .saved_in = "folder" + suffix,
                              .cause = Cause::kHang,
                              .worst = WorstElement{"slot" + suffix, {1, 2}, 3, 4, 0.5},
                              .time = KernelTime{12.5, 0.25}});
  }
  return report;
}

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_TESTING_H_

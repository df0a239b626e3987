// The subcommands of `tessera`, each with its flags as plain data. docs/command.md describes them.
//
// A subcommand that returns an error was given bad input or has no device, and exits with 2.

#ifndef TESSERA_TOOLS_COMMANDS_H_
#define TESSERA_TOOLS_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tessera {

enum class ExitStatus { kSuccess = 0, kMismatch = 1, kBadInput = 2 };

struct CaseFlags {
  bool empty() const { return words.empty() && files.empty() && workloads.empty(); }

  std::vector<std::string> words;
  std::vector<std::string> files;
  std::vector<std::string> workloads;
  std::vector<std::string> dtypes;
  std::vector<std::string> rows;
  std::optional<double> max_gflop;
};

struct CommonFlags {
  std::string device;
  std::string target;
  std::string tuning;
  std::vector<std::string> variants;
  bool all_variants = false;
  CaseFlags cases;
};

struct OpsFlags {
  bool markdown = false;
};

inline constexpr int kDefaultShrinks = 5;
// The hidden subcommand by which `conform` starts its workers.
inline constexpr char kConformWorker[] = "conform-worker";

struct ConformFlags {
  bool names_suites() const {
    return !ops.empty() || !filter.empty() || shard != ConformFlags().shard || !tier.empty() ||
           !random.empty();
  }
  bool steers_workers() const {
    return jobs > 0 || twice || resume || shrink || !timeout.empty() || !shrink_time.empty() ||
           !known_failures.empty();
  }

  std::vector<std::string> ops;
  std::string report;
  std::string filter;
  std::string shard = "0/1";
  std::string tier;
  std::string random;
  std::optional<uint64_t> seed;
  int jobs = 0;
  std::string timeout;
  bool twice = false;
  bool resume = false;
  std::optional<int> shrink;
  std::string shrink_time;
  std::string known_failures;
};

struct BenchFlags {
  std::string json;
  std::string filter;
  bool no_verify = false;
  bool per_kernel = false;
  int samples = 0;
  int runs = 0;
  std::optional<double> seconds;
};

struct ModelFlags {
  std::vector<std::string> inputs;
  std::vector<std::string> dims;
  bool f16 = false;
  bool no_optimize = false;
};

struct RunFlags {
  std::string model;
  std::string output_dir;
  std::string output_format = "npy";
  std::string trace;
  std::string dot;
  bool profile = false;
};

struct CheckFlags {
  std::vector<std::string> directories;
  std::string shard = "0/1";
  std::optional<double> rtol;
  std::optional<double> atol;
};

struct TuneFlags {
  std::string effort;
  std::optional<double> budget;
  std::vector<std::string> merge;
};

struct ReportFlags {
  std::vector<std::string> sources;
  std::string report;
  std::string before;
  std::string after;
  std::optional<double> growth;
  std::optional<double> floor;
  bool allow_vanished = false;
  int limit = 20;
};

absl::StatusOr<ExitStatus> RunDevices(const CommonFlags& common);
absl::StatusOr<ExitStatus> RunOps(const OpsFlags& flags);
absl::StatusOr<ExitStatus> RunEmit(const CommonFlags& common);
absl::StatusOr<ExitStatus> RunExplain(const CommonFlags& common);
absl::StatusOr<ExitStatus> RunConform(const CommonFlags& common, const ConformFlags& flags);
absl::StatusOr<ExitStatus> RunReportMerge(const ReportFlags& flags);
absl::StatusOr<ExitStatus> RunReportCompare(const ReportFlags& flags);
absl::StatusOr<ExitStatus> RunConformWorker(const CommonFlags& common);
absl::StatusOr<ExitStatus> RunBench(const CommonFlags& common, const BenchFlags& flags);
absl::StatusOr<ExitStatus> RunTune(const CommonFlags& common, const TuneFlags& flags);
absl::StatusOr<ExitStatus> RunModel(const CommonFlags& common, const ModelFlags& model_flags,
                                    const RunFlags& flags);
absl::StatusOr<ExitStatus> RunModelBench(const CommonFlags& common, ModelFlags model_flags,
                                         const BenchFlags& flags);
absl::StatusOr<ExitStatus> RunModelConform(const CommonFlags& common, const ModelFlags& model_flags,
                                           const ConformFlags& flags);
absl::StatusOr<ExitStatus> RunModelTune(CommonFlags common, const ModelFlags& model_flags,
                                        const TuneFlags& flags);
absl::StatusOr<ExitStatus> RunCheck(const CommonFlags& common, const ModelFlags& model,
                                    const CheckFlags& flags);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_H_

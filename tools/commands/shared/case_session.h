// What the subcommands that run cases share: the cases, the device, and how variants are chosen.
//
// A variant comes from --variant or --all-variants, else from the case's line, else from the tuning
// file, else from the heuristic.

#ifndef TESSERA_TOOLS_COMMANDS_SHARED_CASE_SESSION_H_
#define TESSERA_TOOLS_COMMANDS_SHARED_CASE_SESSION_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/plan/plan.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "conformance/report/case_filter.h"
#include "conformance/sweep/sweep.h"
#include "core/ops/case_line.h"
#include "tools/commands/commands.h"
#include "tools/io/cases.h"

namespace tessera {

// By --device and --target.
absl::StatusOr<Context> OpenContext(const CommonFlags& flags);

// Prints the line that says where times were taken.
void PrintDevice(const DeviceInfo& device);

// For work on many shapes: pocl would compile each kernel again for every work-group size. Call it
// before opening a device.
void ShareKernelsAmongGroupSizes();

// Prints the file's warnings.
absl::StatusOr<TuningTable> LoadTuning(const std::string& path);
// Also warns if it has no entry for the device.
absl::StatusOr<TuningTable> LoadTuning(const std::string& path, const DeviceInfo& device);

// Of --op, --dtype, --filter and --exclude.
conformance::CaseFilter CaseFilterOf(const CommonFlags& flags);

class CaseSession {
 public:
  // Lists the cases, and prints how many combinations were left out.
  static absl::StatusOr<CaseSession> Open(const CommonFlags& flags);
  // Only checks a sample of each line, so that lines of any size can be drawn from.
  static absl::StatusOr<CaseSession> OpenToDraw(const CommonFlags& flags);

  // The cases of one random combination of a random line. None if the flags leave it out.
  absl::StatusOr<std::vector<NamedCase>> Draw(conformance::Random& random);

  const Context& context() const { return context_; }
  // Each case once for each variant that the flags force, or else as it is.
  const std::vector<NamedCase>& cases() const { return list_.cases; }
  const std::vector<UnsupportedRow>& unsupported() const { return list_.unsupported; }

  // Whether the plan has the variant that the heuristic chooses.
  static bool IsHeuristicChoice(const Plan& plan);

  // Both print their warnings, and are safe from any thread. Selecting compiles nothing.
  absl::StatusOr<Selection> Select(const Case& c) const;
  absl::StatusOr<Plan> PlanOf(const Case& c) const;

 private:
  CaseSession(CommonFlags flags, Context context, std::vector<conformance::SweepLine> lines);

  static absl::StatusOr<CaseSession> OpenEmpty(const CommonFlags& flags);
  absl::Status AddVariants(const NamedCase& c, std::vector<NamedCase>& cases);
  // For --draw. The lines take turns, so that each gives about as many cases.
  absl::Status ListADraw();
  absl::StatusOr<std::vector<NamedCase>> Draw(const conformance::SweepLine& line,
                                              conformance::Random& random);

  PlanOptions OptionsOf(const Case& c) const;

  CommonFlags flags_;
  conformance::CaseFilter filter_;
  Context context_;
  std::vector<conformance::SweepLine> lines_;
  conformance::Sweep sweep_;
  CaseList list_;
  std::optional<TuningTable> tuning_;
};

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_SHARED_CASE_SESSION_H_

#include "conformance/repro/repro.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "cl/plan/plan.h"
#include "conformance/repro/recorder.h"
#include "conformance/repro/source_file.h"
#include "core/status.h"

namespace tessera::repro {
namespace {

constexpr size_t kMostMessageBytes = 2000;

std::string Description(const DeviceInfo& device, absl::string_view line,
                        absl::string_view result) {
  return absl::StrCat(
      "Repeats the OpenCL calls of one test of Tessera, and checks their results.\n\n",
      "Case: ", line, "\nDevice: ", device.name, " (", device.platform, "), driver ",
      device.driver_version, "\nResult: ", result.substr(0, kMostMessageBytes));
}

}  // namespace

absl::StatusOr<conformance::Result> CheckAndWriteRepro(const Context& context, const Case& c,
                                                       const Implementation& implementation,
                                                       conformance::CheckOptions check,
                                                       const ReproOptions& options) {
  // This runs the device's self-tests, which are no part of the case.
  const DeviceInfo device = PlanningInfo(context);
  // A new queue has new error records, so the recorder sees them made.
  TESSERA_ASSIGN_OR_RETURN(const Context fresh, context.WithNewQueue());
  SourceFile file(options.directory, device,
                  static_cast<int>(std::ceil(std::min(options.timeout_seconds, 1e9))));
  file.Describe(
      Description(device, FormatCase(c), "the process crashed or hung in the last pass."));
  Recorder recorder(file);
  check.observer = &recorder;
  conformance::Result result = conformance::Check(fresh, c, implementation, check);
  file.Describe(Description(
      device, result.line,
      absl::StrCat(NameOf(result.outcome), result.message.empty() ? "" : ": ", result.message)));
  file.Save();
  TESSERA_RETURN_IF_ERROR(file.status());
  return result;
}

}  // namespace tessera::repro

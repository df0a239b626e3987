#include "tools/commands/conform/run_identity.h"

#include <link.h>

#include <cstdint>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cl/runtime/device.h"
#include "conformance/report/overwrite_guard.h"
#include "conformance/runner/process.h"
#include "xxhash.h"

namespace tessera {

runner::RunIdentity SoftwareIdentity() {
  ListDevices().IgnoreError();  // This loads the drivers.
  uint64_t drivers = 0;         // A sum, so that the order does not count.
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* sum) {
        if (absl::StrContains(library->dlpi_name, '/'))
          *static_cast<uint64_t*>(sum) +=
              conformance::ChecksumOfFile(library->dlpi_name).value_or(0);
        return 0;
      },
      &drivers);
  // Such as POCL_EXTRA_BUILD_FLAGS and AMD_OCL_BUILD_OPTIONS, which change what a compiler does.
  for (const std::string& variable : runner::Environment()) {
    const std::string name = variable.substr(0, variable.find('='));
    if (absl::StrContains(name, "CL") &&
        (absl::StrContains(name, "_BUILD_FLAGS") || absl::StrContains(name, "_BUILD_OPTIONS")))
      drivers += XXH64(variable.data(), variable.size(), 0);
  }
  const uint64_t program = conformance::ChecksumOfFile("/proc/self/exe").value_or(0);
  return {{"build of Tessera", absl::StrCat(absl::Hex(program))},
          {"build of the driver", absl::StrCat(absl::Hex(drivers))}};
}

runner::RunIdentity SweepIdentity(const Worklist& worklist, const CampaignFlags& flags) {
  const conformance::Report& report = worklist.report;
  uint64_t digest = 0;
  for (const conformance::Result& result : report.results)
    digest = XXH64(result.line.data(), result.line.size(), digest);
  return {{"device", report.device.name},
          {"driver", report.device.driver_version},
          {"target", std::string(NameOf(report.device.target))},
          {"seed", absl::StrCat(report.seed)},
          {"tier", report.tier},
          {"shard", absl::StrCat(report.shard_index, "/", report.shard_count)},
          {"--twice", flags.twice ? "on" : "off"},
          {"--times", flags.times ? "on" : "off"},
          {"selection", conformance::ShellWords(report.selection)},
          {"number of batches", absl::StrCat(worklist.batches.size() + worklist.lazy_batches)},
          {"list of cases", absl::StrCat(report.results.size(), " with hash ", absl::Hex(digest))}};
}

}  // namespace tessera

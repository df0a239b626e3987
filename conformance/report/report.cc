#include "conformance/report/report.h"

#include <sys/utsname.h>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "core/version.h"

namespace tessera::conformance {

Origin Origin::Now() {
  utsname machine = {};
  uname(&machine);
  return {.version = kVersion,
          .date = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone()),
          .host = machine.nodename};
}

}  // namespace tessera::conformance

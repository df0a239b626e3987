// What must be the same for a run to go on from another's journal.

#ifndef TESSERA_TOOLS_COMMANDS_CONFORM_RUN_IDENTITY_H_
#define TESSERA_TOOLS_COMMANDS_CONFORM_RUN_IDENTITY_H_

#include "conformance/report/report.h"
#include "conformance/runner/journal.h"

namespace tessera {

// Checksums of this program and of the drivers' libraries, as either may change and keep its
// version. Call it before any program is built, since some drivers load more libraries only then.
runner::RunIdentity SoftwareIdentity();

// Of the device, the flags and the cases, which the report only describes as yet.
runner::RunIdentity SweepIdentity(const conformance::Report& report, bool twice);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_CONFORM_RUN_IDENTITY_H_

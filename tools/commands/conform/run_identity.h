// Fingerprints a run, so that --resume accepts only a journal of the same software, device and
// cases.

#ifndef TESSERA_TOOLS_COMMANDS_CONFORM_RUN_IDENTITY_H_
#define TESSERA_TOOLS_COMMANDS_CONFORM_RUN_IDENTITY_H_

#include "conformance/runner/journal.h"
#include "tools/commands/conform/worklist.h"
#include "tools/commands/report.h"

namespace tessera {

// Checksums of this program and of the drivers' libraries, as either may change and keep its
// version. Call it before any program is built, since some drivers load more libraries only then.
runner::RunIdentity SoftwareIdentity();

// Identifies the device, the flags and the list of cases.
runner::RunIdentity SweepIdentity(const Worklist& worklist, const CampaignFlags& flags);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_CONFORM_RUN_IDENTITY_H_

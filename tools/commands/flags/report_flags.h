// Declares the flags of sweeps and their reports.

#ifndef TESSERA_TOOLS_COMMANDS_FLAGS_REPORT_FLAGS_H_
#define TESSERA_TOOLS_COMMANDS_FLAGS_REPORT_FLAGS_H_

#include "CLI/App.hpp"
#include "tools/commands/flags/flags.h"
#include "tools/commands/report.h"

namespace tessera {

void AddCampaignFlags(CLI::App& app, CampaignFlags& flags);
void AddReportCommands(CLI::App& root, ReportFlags& flags, Command& selected);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_FLAGS_REPORT_FLAGS_H_

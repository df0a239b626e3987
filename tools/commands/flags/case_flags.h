// Declares the flags that choose cases.

#ifndef TESSERA_TOOLS_COMMANDS_FLAGS_CASE_FLAGS_H_
#define TESSERA_TOOLS_COMMANDS_FLAGS_CASE_FLAGS_H_

#include "CLI/App.hpp"
#include "tools/commands/selection.h"

namespace tessera {

void AddShard(CLI::App& app, Shard& shard);
void AddFilter(CLI::App& app, CaseFlags& cases);
void AddList(CLI::App& app, CaseFlags& cases);
void AddDraw(CLI::App& app, CaseFlags& cases);
void AddCaseSources(CLI::App& app, CaseFlags& cases);
void AddVariants(CLI::App& app, CaseFlags& cases);
void AddSelectionFlags(CLI::App& app, SelectionFlags& flags);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_FLAGS_CASE_FLAGS_H_

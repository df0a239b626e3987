#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/case_session.h"
#include "tools/io/cases.h"
#include "tools/io/console.h"

namespace tessera {

absl::StatusOr<ExitStatus> RunEmit(const CommonFlags& common) {
  TESSERA_ASSIGN_OR_RETURN(const CaseSession session, CaseSession::Open(common));
  PrintUnsupported(session.unsupported());
  for (const NamedCase& named : session.cases()) {
    TESSERA_ASSIGN_OR_RETURN(const Selection selection, session.Select(named.value));
    const Recipe& recipe = selection.recipe;
    Print(absl::StrCat("// ", FormatCase({named.value.problem, selection.variant})));
    int number = 0;
    for (const Launch& launch : recipe.launches) {
      const KernelSource& kernel = launch.kernel;
      Print(absl::StrCat("\n// Kernel ", ++number, " of ", recipe.launches.size(),
                         launch.phase == Launch::Phase::kBind ? ", run once when binding." : "."));
      if (!kernel.build_options.empty()) Print(absl::StrCat("// Options: ", kernel.build_options));
      Print(kernel.text);
    }
  }
  return ExitStatus::kSuccess;
}

}  // namespace tessera

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cl/ops/registry.h"
#include "tools/commands/commands.h"
#include "tools/io/console.h"
#include "tools/io/operator_text.h"
#include "tools/io/operators_page.h"

namespace tessera {
namespace {

std::string ListCell(const std::vector<std::string>& names) {
  return names.empty() ? "-" : absl::StrJoin(names, ",");
}

}  // namespace

absl::StatusOr<ExitStatus> RunOps(bool markdown) {
  if (markdown) {
    Print(OperatorsPage());
    return ExitStatus::kSuccess;
  }
  const std::vector<Operator> operators = RegisteredOperators();
  int name_width = 0;
  int types_width = 0;
  for (const Operator& op : operators) {
    name_width = std::max(name_width, static_cast<int>(op.name().size()));
    types_width = std::max(types_width, static_cast<int>(ListCell(TypeNames(op)).size()));
  }
  for (const Operator& op : operators) {
    Print(absl::StrFormat("%-*s %-*s %-12s %s", name_width, op.name(), types_width,
                          ListCell(TypeNames(op)), ListCell(LayoutNames(op)),
                          op.signature().summary));
  }
  return ExitStatus::kSuccess;
}

}  // namespace tessera

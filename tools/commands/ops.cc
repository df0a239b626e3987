#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cl/ops/registry.h"
#include "conformance/sweep/shape_rules.h"
#include "core/status.h"
#include "core/text.h"
#include "tools/commands/commands.h"
#include "tools/io/console.h"
#include "tools/io/operator_text.h"
#include "tools/io/operators_page.h"

namespace tessera {
namespace {

std::string ListCell(const std::vector<std::string>& names) {
  return names.empty() ? "-" : absl::StrJoin(names, ",");
}

std::string DimensionsText(const Operator& op, bool with_fallbacks) {
  const conformance::ShapeRules rules(op);
  std::vector<std::string> words;
  for (const auto& [name, fallback, is_shape] : rules.dimensions())
    words.push_back(with_fallbacks && !fallback.empty() ? absl::StrCat(name, "=", fallback) : name);
  return absl::StrJoin(words, " ");
}

// All that a sweep line of the operator may say.
void PrintOperator(const Operator& op) {
  const auto print = [](absl::string_view label, const std::string& text) {
    if (!text.empty()) Print(absl::StrFormat("  %-16s %s", label, text));
  };
  Print(absl::StrCat(op.name(), ": ", op.signature().summary));
  print("dtype", ListCell(TypeNames(op)));
  print("dimensions", DimensionsText(op, /*with_fallbacks=*/true));
  const conformance::ShapeRules rules(op);
  for (const Slot& slot : op.signature().slots) {
    if (slot.role == Slot::Role::kOutput) continue;
    const std::string shapes = absl::StrJoin(rules.PatternsOf(slot.name), "] or [");
    print(slot.name,
          absl::StrCat(slot.role == Slot::Role::kInput ? "input" : "optional input",
                       shapes.empty()
                           ? ""
                           : " [" + absl::StrReplaceAll(shapes, {{"~", ""}, {",", ", "}}) + "]"));
  }
  for (const auto& [key, value, choices] : FormatAttributes(op, /*shorten_lists=*/false)) {
    print(key, choices.empty() ? absl::StrCat("by default ", value.empty() ? "unset" : value)
                               : absl::StrCat(ListCell(choices), "; by default ", value));
  }
}

}  // namespace

absl::StatusOr<ExitStatus> RunOps(bool markdown, const std::vector<std::string>& names) {
  if (markdown) {
    Print(OperatorsPage());
    return ExitStatus::kSuccess;
  }
  const std::vector<Operator> operators = RegisteredOperators();
  if (!names.empty()) {
    std::vector<std::string> known;
    for (const Operator& op : operators) known.push_back(op.name());
    for (const std::string& name : names) {
      TESSERA_ASSIGN_OR_RETURN(const int index, FindName("operator", name, known));
      PrintOperator(operators[index]);
    }
    return ExitStatus::kSuccess;
  }
  int name_width = 0;
  int types_width = 0;
  for (const Operator& op : operators) {
    name_width = std::max(name_width, static_cast<int>(op.name().size()));
    types_width = std::max(types_width, static_cast<int>(ListCell(TypeNames(op)).size()));
  }
  for (const Operator& op : operators) {
    const std::string dimensions = DimensionsText(op, /*with_fallbacks=*/false);
    Print(absl::StrFormat("%-*s %-*s %-12s %s%s", name_width, op.name(), types_width,
                          ListCell(TypeNames(op)), ListCell(LayoutNames(op)),
                          op.signature().summary,
                          dimensions.empty() ? "" : " [" + dimensions + "]"));
  }
  return ExitStatus::kSuccess;
}

}  // namespace tessera

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cl/ops/registry.h"
#include "tools/commands.h"
#include "tools/console.h"

namespace tessera {
namespace {

// The layouts as a case line spells them, which depends on the operator's rank.
struct LayoutNames : AttributeVisitor {
  void Flag(absl::string_view /*key*/, bool& /*value*/) override {}
  void Integer(absl::string_view /*key*/, int64_t& /*value*/) override {}
  void Real(absl::string_view /*key*/, float& /*value*/) override {}
  void Integers(absl::string_view /*key*/, int64_t* /*values*/, int /*count*/) override {}
  void Choice(absl::string_view key, int& /*index*/, const std::vector<std::string>& all) override {
    if (key == "layout") names = all;
  }

  std::vector<std::string> names = {std::string(NameOf(Layout::kChannelsLast)),
                                    std::string(NameOf(Layout::kChannelsFirst))};
};

std::string LayoutsOf(Operator op) {
  if (op.signature().layouts.empty()) return "-";
  LayoutNames visitor;
  op.Visit(visitor);
  return absl::StrJoin(op.signature().layouts, ",", [&](std::string* text, Layout layout) {
    *text += visitor.names[static_cast<size_t>(layout)];
  });
}

std::string TypesOf(const Operator& op) {
  return absl::StrJoin(op.signature().dtypes, ",", [](std::string* text, DataType dtype) {
    absl::StrAppend(text, NameOf(dtype));
  });
}

}  // namespace

absl::StatusOr<ExitStatus> RunOps() {
  const std::vector<Operator> operators = RegisteredOperators();
  int name_width = 0;
  int types_width = 0;
  for (const Operator& op : operators) {
    name_width = std::max(name_width, static_cast<int>(op.name().size()));
    types_width = std::max(types_width, static_cast<int>(TypesOf(op).size()));
  }
  for (const Operator& op : operators) {
    Print(absl::StrFormat("%-*s %-*s %-12s %s", name_width, op.name(), types_width, TypesOf(op),
                          LayoutsOf(op), op.signature().summary));
  }
  return ExitStatus::kSuccess;
}

}  // namespace tessera

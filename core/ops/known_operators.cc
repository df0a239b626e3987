#include "core/ops/known_operators.h"

#include "core/ops/catalogue.h"

namespace tessera {
namespace {

std::vector<Operator>& AddedOperators() {
  static std::vector<Operator> operators;
  return operators;
}

}  // namespace

std::vector<Operator> KnownOperators() {
  std::vector<Operator> operators;
  ForEachOperator([&](const char* /*family*/, const auto& op) { operators.emplace_back(op); });
  operators.insert(operators.end(), AddedOperators().begin(), AddedOperators().end());
  return operators;
}

void AddKnownOperator(const Operator& op) {
  AddedOperators().push_back(op.WithDefaultAttributes());
}

absl::StatusOr<Case> ParseCase(absl::string_view line) { return ParseCase(line, KnownOperators()); }

std::string FamilyOf(const Operator& op) {
  const char* found = "";
  ForEachOperator([&](const char* family, const auto& known) {
    if (&known.signature() == &op.signature()) found = family;
  });
  return found;
}

}  // namespace tessera

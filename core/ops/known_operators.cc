#include "core/ops/known_operators.h"

#include <unordered_map>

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
  static const auto kFamilies = [] {
    std::unordered_map<const Signature*, const char*> families;
    ForEachOperator(
        [&](const char* family, const auto& known) { families[&known.signature()] = family; });
    return families;
  }();
  const auto found = kFamilies.find(&op.signature());
  return found != kFamilies.end() ? found->second : "";
}

}  // namespace tessera

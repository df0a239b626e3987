#include "conformance/mutation/dataflow.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace tessera::mutation {
namespace {

using ir::Expr;
using ir::ExprPtr;
using ir::Statement;
using Kind = Expr::Kind;

bool IsImageCall(const Expr& expr) {
  return expr.kind == Kind::kCall && absl::StrContains(expr.name, "_image");
}

bool IsAccess(const Expr& expr) { return expr.kind == Kind::kElement || IsImageCall(expr); }

}  // namespace

const Expr* VariableOf(const Expr& expr) {
  if (expr.kind == Kind::kLanes) return VariableOf(*expr.operands[0]);
  return expr.kind == Kind::kVariable ? &expr : nullptr;
}

Dataflow::Dataflow(const ir::Function& function) {
  ForEachStatement(function.body, [&](const Statement& statement) {
    if (statement.targets.empty() || statement.values.empty()) return;
    const Expr* variable = VariableOf(*statement.targets[0]);
    if (variable != nullptr) values_[variable].push_back(statement.values[0].get());
  });
  for (bool grew = true; grew;) {
    grew = false;
    ForEachStatement(function.body, [&](const Statement& statement) {
      if (statement.targets.empty() || statement.values.empty()) return;
      const Expr* variable = VariableOf(*statement.targets[0]);
      if (variable != nullptr && ReadsMemory(*statement.values[0]))
        grew |= loaded_.insert(variable).second;
    });
  }
  ForEachStatement(function.body, [&](const Statement& statement) {
    const bool branches =
        statement.kind == Statement::Kind::kIf || statement.kind == Statement::Kind::kFor;
    for (const ExprPtr& target : statement.targets) MarkAddresses(*target);
    for (const ExprPtr& value : statement.values) {
      MarkAddresses(*value);
      if (branches) MarkSources(*value, branching_);
    }
  });
}

void Dataflow::MarkAddresses(const Expr& expr) {
  if (IsAccess(expr)) MarkSources(*expr.operands[IsImageCall(expr) ? 1 : 0], addressing_);
  for (const ExprPtr& operand : expr.operands) MarkAddresses(*operand);
}

void Dataflow::MarkSources(const Expr& expr, Exprs& marked) const {
  if (IsAccess(expr) || !marked.insert(&expr).second) return;
  for (const ExprPtr& operand : expr.operands) MarkSources(*operand, marked);
  if (const auto found = values_.find(&expr); found != values_.end()) {
    for (const Expr* value : found->second) MarkSources(*value, marked);
  }
}

bool Dataflow::ReadsMemory(const Expr& expr) const {
  return IsAccess(expr) || loaded_.contains(&expr) ||
         std::ranges::any_of(expr.operands,
                             [&](const ExprPtr& operand) { return ReadsMemory(*operand); });
}

bool Dataflow::IsPosition(const Expr& expr) const {
  return IsInteger(expr.type.element) &&
         (Addresses(expr) || branching_.contains(&expr) || !ReadsMemory(expr));
}

bool Dataflow::IsTerm(const Expr& variable, const Expr& expr, bool added) const {
  if (VariableOf(expr) == &variable) return added;
  const bool adds = (expr.kind == Kind::kBinary && expr.name == "+") ||
                    (expr.kind == Kind::kCall && expr.name == "fma");
  return std::ranges::any_of(expr.operands, [&](const ExprPtr& operand) {
    return IsTerm(variable, *operand, added || adds);
  });
}

bool Dataflow::Accumulates(const Expr& variable) const {
  const auto found = values_.find(&variable);
  return variable.type.element == DataType::kF32 && found != values_.end() &&
         std::ranges::any_of(found->second,
                             [&](const Expr* value) { return IsTerm(variable, *value, false); });
}

}  // namespace tessera::mutation

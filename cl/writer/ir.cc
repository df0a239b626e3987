#include "cl/writer/ir.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace tessera::ir {
namespace {

using Uses = absl::flat_hash_set<const Expr*>;

void MarkUsed(const ExprPtr& expr, Uses& used) {
  if (expr->kind == Expr::Kind::kVariable) used.insert(expr.get());
  for (const ExprPtr& operand : expr->operands) MarkUsed(operand, used);
}

void RemoveUnusedIn(std::vector<Statement>& block, Uses& used) {
  // Backwards, so that what only a dropped declaration used is dropped too.
  auto kept = block.rbegin();
  for (Statement& statement : block | std::views::reverse) {
    if (statement.kind == Statement::Kind::kDeclare && !used.contains(statement.targets[0].get()))
      continue;
    RemoveUnusedIn(statement.body, used);
    RemoveUnusedIn(statement.otherwise, used);
    for (const ExprPtr& target : statement.targets) MarkUsed(target, used);
    for (const ExprPtr& value : statement.values) MarkUsed(value, used);
    if (&*kept != &statement) *kept = std::move(statement);
    ++kept;
  }
  block.erase(block.begin(), kept.base());
}

}  // namespace

int LegalWidth(int limit) {
  if (limit >= 16) return 16;
  return limit >= 8 ? 8 : std::min(limit, 4);
}

ExprPtr Make(Expr expr) { return std::make_shared<const Expr>(std::move(expr)); }

void RemoveUnused(Function& function) {
  Uses used;
  RemoveUnusedIn(function.body, used);
  std::erase_if(function.parameters, [&](const Parameter& parameter) {
    return parameter.variable != nullptr && !used.contains(parameter.variable.get());
  });
}

}  // namespace tessera::ir

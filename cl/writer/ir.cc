#include "cl/writer/ir.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_set>
#include <utility>

namespace tessera::ir {
namespace {

using Uses = std::pmr::unordered_set<const Expr*>;

void MarkUsed(const ExprPtr& expr, Uses& used) {
  if (!used.insert(expr.get()).second) return;
  for (const ExprPtr& operand : expr->operands) MarkUsed(operand, used);
}

void RemoveUnusedIn(std::vector<Statement>& block, Uses& used) {
  std::vector<Statement> kept;
  while (!block.empty()) {
    Statement statement = std::move(block.back());
    block.pop_back();
    if (statement.kind == Statement::Kind::kDeclare && !used.contains(statement.targets[0].get())) {
      continue;
    }
    RemoveUnusedIn(statement.body, used);
    RemoveUnusedIn(statement.otherwise, used);
    for (const ExprPtr& target : statement.targets) MarkUsed(target, used);
    for (const ExprPtr& value : statement.values) MarkUsed(value, used);
    kept.push_back(std::move(statement));
  }
  std::reverse(kept.begin(), kept.end());
  block = std::move(kept);
}

}  // namespace

int LegalWidth(int limit) {
  if (limit >= 16) return 16;
  return limit >= 8 ? 8 : std::min(limit, 4);
}

ExprPtr Make(Expr expr) { return std::make_shared<const Expr>(std::move(expr)); }

void RemoveUnused(Function& function) {
  std::pmr::monotonic_buffer_resource arena;
  Uses used(&arena);
  RemoveUnusedIn(function.body, used);
  std::erase_if(function.parameters, [&](const Parameter& parameter) {
    return parameter.variable != nullptr && !used.contains(parameter.variable.get());
  });
}

}  // namespace tessera::ir

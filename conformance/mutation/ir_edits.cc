#include "conformance/mutation/ir_edits.h"

#include <utility>

#include "conformance/mutation/dataflow.h"

namespace tessera::mutation {
namespace {

using ir::Expr;
using ir::ExprPtr;
using ir::Statement;
using Kind = Expr::Kind;

ExprPtr Replaced(const ExprPtr& expr, const Replacements& replacements) {
  if (const auto found = replacements.find(expr); found != replacements.end()) return found->second;
  if (expr->operands.empty()) return expr;
  Expr copy = *expr;
  for (ExprPtr& operand : copy.operands) operand = Replaced(operand, replacements);
  return ir::Make(std::move(copy));
}

}  // namespace

ExprPtr Constant(ir::Type type, int64_t value) {
  const ExprPtr scalar =
      ir::Make({.kind = Kind::kConstant, .type = {type.element}, .integer = value});
  return type.width == 1 ? scalar
                         : ir::Make({.kind = Kind::kCompose, .type = type, .operands = {scalar}});
}

ExprPtr Binary(const ExprPtr& left, const std::string& op, const ExprPtr& right) {
  return ir::Make(
      {.kind = Kind::kBinary, .type = left->type, .name = op, .operands = {left, right}});
}

void ReplaceIn(Statement& statement, const Replacements& replacements) {
  for (ExprPtr& target : statement.targets) target = Replaced(target, replacements);
  for (ExprPtr& value : statement.values) value = Replaced(value, replacements);
}

void Drop(Statement& statement) {
  statement = {.kind = Statement::Kind::kComment, .text = "Dropped."};
}

std::function<void(ir::Function&)> AtStatement(int number, StatementEdit edit) {
  return [number, edit = std::move(edit)](ir::Function& function) {
    int count = 0;
    ForEachStatement(function.body, [&](Statement& statement) {
      if (++count == number) edit(statement);
    });
  };
}

}  // namespace tessera::mutation

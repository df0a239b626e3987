// The small edits of a kernel's IR that faults are made of.
//
//   const auto plant = AtStatement(7, [](ir::Statement& loop) {
//     loop.values[1] = Binary(loop.values[1], "+", Constant(loop.values[1]->type, 1));
//   });

#ifndef TESSERA_CONFORMANCE_MUTATION_IR_EDITS_H_
#define TESSERA_CONFORMANCE_MUTATION_IR_EDITS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "cl/writer/ir.h"

namespace tessera::mutation {

ir::ExprPtr Constant(ir::Type type, int64_t value);
ir::ExprPtr Binary(const ir::ExprPtr& left, const std::string& op, const ir::ExprPtr& right);

using Replacements = std::map<ir::ExprPtr, ir::ExprPtr>;
// Leaves the statements nested in it alone.
void ReplaceIn(ir::Statement& statement, const Replacements& replacements);
void Drop(ir::Statement& statement);

using StatementEdit = std::function<void(ir::Statement&)>;
// Statements count from 1, in the order of ForEachStatement.
std::function<void(ir::Function&)> AtStatement(int number, StatementEdit edit);

}  // namespace tessera::mutation

#endif  // TESSERA_CONFORMANCE_MUTATION_IR_EDITS_H_

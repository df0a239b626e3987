// The OpenCL C spelling of types and expressions.

#ifndef TESSERA_CL_WRITER_EXPRESSION_TEXT_H_
#define TESSERA_CL_WRITER_EXPRESSION_TEXT_H_

#include <string>

#include "cl/writer/ir.h"

namespace tessera::ir {

std::string TypeText(Type type);
// The type in which an array of `element` is declared.
std::string StoredTypeText(DataType element);
std::string ExpressionText(const Expr& expr);
// Without the semicolon.
std::string AssignmentText(const Expr& target, const Expr& value);

}  // namespace tessera::ir

#endif  // TESSERA_CL_WRITER_EXPRESSION_TEXT_H_

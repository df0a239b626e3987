// Parts of an operator's signature, spelled as in a case line.

#ifndef TESSERA_TOOLS_IO_OPERATOR_TEXT_H_
#define TESSERA_TOOLS_IO_OPERATOR_TEXT_H_

#include <string>
#include <vector>

#include "core/ops/operator.h"

namespace tessera {

std::vector<std::string> TypeNames(const Operator& op);
std::vector<std::string> LayoutNames(const Operator& op);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_OPERATOR_TEXT_H_

// Generates docs/reference/operators.md.

#ifndef TESSERA_TOOLS_IO_OPERATORS_PAGE_H_
#define TESSERA_TOOLS_IO_OPERATORS_PAGE_H_

#include <string>

namespace tessera {

// Covers the families that the build leaves out too, so every build gives the same page.
std::string OperatorsPage();

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_OPERATORS_PAGE_H_

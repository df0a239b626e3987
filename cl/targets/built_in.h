// For lowerings: calls a function that an OpenCL extension adds to the language.

#ifndef TESSERA_CL_TARGETS_BUILT_IN_H_
#define TESSERA_CL_TARGETS_BUILT_IN_H_

#include <string>
#include <vector>

#include "cl/writer/tile.h"
#include "core/data_type.h"

namespace tessera::writer {

// Each argument is one scalar or vector, and the result is a scalar.
Tile CallBuiltIn(const std::string& function, DataType result, const std::vector<Tile>& arguments);

}  // namespace tessera::writer

#endif  // TESSERA_CL_TARGETS_BUILT_IN_H_

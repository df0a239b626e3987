#include "cl/targets/built_in.h"

#include "cl/writer/ir.h"

namespace tessera::writer {

Tile CallBuiltIn(const std::string& function, DataType result, const std::vector<Tile>& arguments) {
  ir::Expr call{.kind = ir::Expr::Kind::kCall, .type = {result}, .name = function};
  for (const Tile& argument : arguments) {
    if (!argument.ok()) return argument;
    call.operands.push_back(argument.expr());
  }
  return Tile::Of(ir::Make(call));
}

}  // namespace tessera::writer

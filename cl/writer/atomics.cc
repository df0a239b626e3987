#include "cl/writer/atomics.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/writer/builder.h"
#include "cl/writer/ir.h"

namespace tessera::writer {

Tile Atomically(Atomic operation, const Array& array, const Tile& index, const Tile& value) {
  KernelWriter& w = array.writer();
  const DataType type = array.dtype();
  const bool wide = SizeOf(type) == 8;
  Tile operand = value.Expect(type);
  if (!IsInteger(type) || SizeOf(type) < 4 ||
      (wide && operation != Atomic::kAdd && operation != Atomic::kExchange)) {
    operand = Tile::Error(absl::StrCat("this atomic operation cannot take ", NameOf(type)));
  } else if (operand.ok() && !operand.scalar()) {
    operand = Tile::Error(absl::StrCat("an atomic operation cannot take ", operand.Describe()));
  }
  Tile address = array.AddressOf(index);
  if (!w.Accept(operand)) return operand;
  if (!w.Accept(address)) return address;
  const ir::ExprPtr element = address.expr();
  if (element->memory.read_only)
    w.builder().Fail(absl::StrCat("\"", element->memory.name, "\" is read-only"));
  std::vector<std::string>& extensions = w.function().extensions;
  if (wide && std::ranges::count(extensions, kInt64Atomics) == 0)
    extensions.emplace_back(kInt64Atomics);

  // The pointer stands only in this sum, so its type is never looked at.
  const Tile offset = Tile::Of(element->operands[0]);
  const Tile pointer = Tile::Of(ir::Make({.kind = ir::Expr::Kind::kVariable,
                                          .type = {offset.dtype()},
                                          .name = element->memory.name,
                                          .owner = &w.builder()}));
  constexpr std::array kNames = {"add", "max", "or", "xchg"};
  const ir::ExprPtr call = ir::Make(
      {.kind = ir::Expr::Kind::kCall,
       .type = {type},
       .name = absl::StrCat(wide ? "atom_" : "atomic_", kNames.at(static_cast<size_t>(operation))),
       .operands = {(pointer + offset).expr(), operand.expr()}});
  // An assignment stays even if nothing reads it, where a declaration would be dropped.
  Tile old = w.Declare("old", type, 1, 1);
  old.Assign(Tile::Of(call));
  return old;
}

}  // namespace tessera::writer

#include "cl/targets/nvidia/ptx.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "cl/writer/builder.h"
#include "cl/writer/ir.h"

namespace tessera::ptx {
namespace {

using writer::Tile;

absl::string_view Constraint(DataType type) {
  if (type == DataType::kF32) return "f";
  if (SizeOf(type) == 8) return "l";
  return SizeOf(type) == 2 ? "h" : "r";
}

}  // namespace

void Write(writer::KernelWriter& w, const Instruction& instruction) {
  ir::Statement statement{.kind = ir::Statement::Kind::kAssembly,
                          .text = instruction.text,
                          .has_effects = !instruction.pure};
  const auto add = [&](const std::vector<Tile>& tiles, absl::string_view modifier,
                       std::vector<ir::ExprPtr>& operands) {
    for (const Tile& tile : tiles) {
      if (!w.Accept(tile)) continue;
      for (int i = 0; i < tile.rows() * tile.columns(); ++i) {
        operands.push_back(tile.Vector(i / tile.columns(), i % tile.columns(), 1));
        statement.constraints.push_back(absl::StrCat(modifier, Constraint(tile.dtype())));
      }
    }
  };
  add(instruction.outputs, "=", statement.targets);
  add(instruction.updates, "+", statement.targets);
  add(instruction.inputs, "", statement.values);
  w.builder().Add(std::move(statement));
}

Tile Compute(writer::KernelWriter& w, DataType type, const std::string& text,
             const std::vector<Tile>& inputs) {
  Tile result = w.Declare("result", type, 1, 1);
  Write(w, {.text = text, .outputs = {result}, .inputs = inputs, .pure = true});
  return result;
}

std::string OperandList(int first, int count) {
  std::string list = "{";
  for (int i = 0; i < count; ++i) absl::StrAppend(&list, i == 0 ? "%" : ", %", first + i);
  return list + "}";
}

Tile SharedAddress(const writer::Array& array, const Tile& index) {
  return Cast(array.AddressOf(0), DataType::kU32) +
         Cast(index, DataType::kU32) * SizeOf(array.dtype());
}

std::string OperandType(DataType type) {
  return std::string(type == DataType::kF32 ? "tf32" : NameOf(type));
}

}  // namespace tessera::ptx

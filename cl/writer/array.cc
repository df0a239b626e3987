#include "cl/writer/array.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/writer/builder.h"
#include "cl/writer/ir.h"
#include "cl/writer/lowering.h"
#include "core/math.h"

namespace tessera::writer {
namespace {

Tile ExpectIndex(const ir::Memory& memory, const Tile& index) {
  if (memory.space == ir::Space::kImage) {
    return Tile::Error(absl::StrCat("the image \"", memory.name, "\" is not an array"));
  }
  if (!index.ok() || (index.scalar() && IsInteger(index.dtype()))) return index;
  return Tile::Error(absl::StrCat("an index must be an integer scalar, not ", index.Describe()));
}

}  // namespace

DataType ValueType(DataType stored) { return IsFloat(stored) ? DataType::kF32 : stored; }

DataType BitsType(DataType stored) {
  if (stored == DataType::kBool) return DataType::kU8;
  return IsFloat(stored) && SizeOf(stored) == 2 ? DataType::kU16 : stored;
}

Array::Array(KernelWriter& w, const ir::Memory& memory)
    : w_(&w), memory_(std::make_shared<const ir::Memory>(memory)) {}

DataType Array::dtype() const { return memory_->element; }

Array Array::Local(KernelWriter& w, absl::string_view name, DataType type, int64_t elements,
                   int alignment_bytes) {
  if (elements < 1) w.builder().Fail(absl::StrCat("the local array \"", name, "\" is empty"));
  if (!IsPowerOfTwo(alignment_bytes)) {
    w.builder().Fail(absl::StrCat("the alignment of \"", name, "\" must be a power of two"));
  }
  const ir::Memory memory{w.builder().FunctionScopeName(name), ir::Space::kLocal, type};
  w.function().locals.push_back({memory, elements, alignment_bytes});
  return {w, memory};
}

Array Array::From(const Tile& first) const {
  Array rest = *this;
  rest.first_ = InMemory(first);
  return rest;
}

Tile Array::Elements(DataType type, const Tile& index, int count, int alignment) const {
  if (Tile checked = ExpectIndex(*memory_, index); !checked.ok()) return checked;
  const bool converts = dtype() == DataType::kF16 && type == DataType::kF32;
  const int size = SizeOf(dtype());
  const int value_size = converts ? size : SizeOf(type);
  if (value_size < size || value_size > alignment * size) {
    return Tile::Error(absl::StrCat("cannot access ", NameOf(dtype()), " elements aligned to ",
                                    alignment, " as ", NameOf(type)));
  }
  const int widest = w_->lowering().AccessWidth(value_size, alignment * size);
  std::vector<Tile> pieces;
  for (int done = 0, width = 0; done < count; done += width) {
    width = ir::LegalWidth(std::min(count - done, widest));
    const int bytes = width * value_size;
    pieces.push_back(Tile::Of(
        ir::Make({.kind = ir::Expr::Kind::kElement,
                  .type = {type, width},
                  .operands = {InMemory(index + done * value_size / size).expr()},
                  .memory = *memory_,
                  .aligned = alignment * size % bytes == 0 && done * value_size % bytes == 0})));
  }
  return Tile::JoinColumns(pieces);
}

Tile Array::LoadAs(DataType type, const Tile& index, int count, int alignment) const {
  return w_->Let(absl::StrCat(memory_->name, "_value"), Elements(type, index, count, alignment));
}

void Array::StoreAs(const Tile& index, const Tile& row, int alignment) const {
  if (!w_->Accept(row)) return;
  if (memory_->read_only) {
    return w_->builder().Fail(absl::StrCat("\"", memory_->name, "\" is read-only"));
  }
  if (row.rows() != 1) return w_->builder().Fail(absl::StrCat("cannot store ", row.Describe()));
  const Tile elements = Elements(row.dtype(), index, row.columns(), alignment);
  if (!w_->Accept(elements)) return;
  for (int column = 0; column < row.columns();) {
    const ir::ExprPtr& target = elements.lane(0, column).expr;
    w_->builder().Add({.kind = ir::Statement::Kind::kAssign,
                       .targets = {target},
                       .values = {row.Vector(0, column, target->type.width)}});
    column += target->type.width;
  }
}

Tile Array::Load(const Tile& index, int count, int alignment) const {
  return w_->lowering().Load(*this, index, count, alignment);
}

void Array::Store(const Tile& index, const Tile& row, int alignment) const {
  if (row.dtype() == DataType::kF16 && dtype() == DataType::kF16) {
    return StoreAs(index, row, alignment);
  }
  const Tile values = row.Expect(ValueType(dtype()));
  if (w_->Accept(values)) w_->lowering().Store(*this, index, values, alignment);
}

Tile Array::AddressOf(const Tile& index) const {
  if (Tile checked = ExpectIndex(*memory_, index); !checked.ok()) return checked;
  return Tile::Of(ir::Make({.kind = ir::Expr::Kind::kAddress,
                            .type = {DataType::kU64},
                            .operands = {InMemory(index).expr()},
                            .memory = *memory_}));
}

}  // namespace tessera::writer

#include "cl/writer/lowering.h"

#include <array>
#include <vector>

#include "cl/writer/divisor.h"

namespace tessera::writer {
namespace {

Tile BFloat16Bits(KernelWriter& w, const Tile& row) {
  const Tile bits = w.Let("bits", Reinterpret(row, DataType::kU32));
  const Tile rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  // Rounding would carry a NaN's payload into its exponent and sign.
  return Cast(Select((bits & 0x7fffffff) > 0x7f800000, 0x7fff, rounded), DataType::kU16);
}

// One element of a MmaStep's operand, in the type of the sum.
Tile LoadOperand(const LocalMatrix& matrix, const Tile& index) {
  Tile value = matrix.array.Load(index);
  if (IsInteger(value.dtype())) return Cast(value, DataType::kU32);
  if (matrix.array.dtype() != DataType::kF32) return value;
  return Reinterpret(Reinterpret(value, DataType::kU32) & 0xffffe000, DataType::kF32);
}

}  // namespace

void Lowering::RequestResidentGroups(KernelWriter& /*w*/, int /*groups*/) const {}

int Lowering::AccessWidth(int /*value_bytes*/, int /*alignment_bytes*/) const { return 16; }

Tile Lowering::Load(const Array& array, const Tile& index, int count, int alignment) const {
  switch (array.dtype()) {
    case DataType::kBool:
      return array.LoadAs(DataType::kU8, index, count, alignment) != 0;
    case DataType::kBF16: {
      const Tile bits = Cast(array.LoadAs(DataType::kU16, index, count, alignment), DataType::kU32);
      return array.writer().Let("widened", Reinterpret(bits << 16, DataType::kF32));
    }
    default:
      return array.LoadAs(ValueType(array.dtype()), index, count, alignment);
  }
}

Tile Lowering::LoadOr(const Array& array, const Tile& index, int count, int alignment,
                      const Tile& valid, const std::optional<Tile>& otherwise) const {
  const Tile fill = otherwise.value_or(Tile::Integer(ValueType(array.dtype()), 0));
  Tile row = array.writer().Var("row", fill.BroadcastTo(1, count));
  array.writer().If(valid, [&] { row.Assign(array.Load(index, count, alignment)); });
  return row;
}

void Lowering::Store(const Array& array, const Tile& index, const Tile& row, int alignment) const {
  switch (array.dtype()) {
    case DataType::kBool:
      return array.StoreAs(index, Cast(row, DataType::kU8), alignment);
    case DataType::kBF16:
      return array.StoreAs(index, BFloat16Bits(array.writer(), row), alignment);
    default:
      return array.StoreAs(index, row, alignment);
  }
}

Tile Lowering::ExactHalfBits(KernelWriter& w, const Tile& values) const {
  if (native_half_) return Reinterpret(Cast(values, DataType::kF16), DataType::kU16);
  const Tile bits = w.Let("bits", Reinterpret(values, DataType::kU32));
  const Tile magnitude = w.Let("magnitude", bits & 0x7fffffff);
  const Tile subnormal = Cast(Min(Abs(values), 1.0) * 0x1p24, DataType::kU32);
  const Tile normal = (magnitude >> 13) - ((127 - 15) << 10);
  const Tile special =
      Select(magnitude > 0x7f800000, Tile::Integer(DataType::kU32, 0x7e00), 0x7c00);
  const Tile half =
      Select(magnitude < 0x38800000, subnormal, Select(magnitude < 0x7f800000, normal, special));
  return w.Let("half_bits", Cast(half | ((bits >> 16) & 0x8000), DataType::kU16));
}

Tile Lowering::Exp2(KernelWriter& /*w*/, const Tile& x) const { return writer::Exp2(x); }

Tile Lowering::MinOrMax(KernelWriter& /*w*/, const Tile& a, const Tile& b, bool greatest) const {
  return Select((greatest ? b > a : b < a) || IsNan(b), b, a);
}

Tile Lowering::DotAccumulate(KernelWriter& w, const Tile& sum, const Tile& a, DataType a_type,
                             const Tile& b, DataType b_type) const {
  const Tile products = w.Let("products", Cast(Reinterpret(a, a_type), DataType::kS32) *
                                              Cast(Reinterpret(b, b_type), DataType::kS32));
  return sum + Cast(RowSums(products), DataType::kU32);
}

Tile Lowering::ShuffleXor(KernelWriter& /*w*/, const Tile& value, int mask) const {
  return mask == 0 ? value : Tile::Error("this lowering cannot shuffle between work-items");
}

void Lowering::StartCopy(const Array& to, const Tile& to_index, const Array& from,
                         const Tile& from_index, int count, const Tile& valid) const {
  KernelWriter& w = to.writer();
  const DataType type = BitsType(from.dtype());
  const Tile copied = w.Var("copied", Tile::Constant(type, 0, 1, count));
  w.If(valid, [&] { copied.Assign(from.LoadAs(type, from_index, count, count)); });
  to.StoreAs(to_index, copied, count);
}

void Lowering::CommitCopies(KernelWriter& /*w*/) const {}
void Lowering::WaitForCopies(KernelWriter& /*w*/, int /*pending*/) const {}
void Lowering::BeginMmaGroup(KernelWriter& /*w*/, const std::vector<Tile>& /*changed*/) const {}
void Lowering::CommitMmaGroup(KernelWriter& /*w*/) const {}
void Lowering::WaitForMmaGroups(KernelWriter& /*w*/, const Tile& /*sum*/, int /*pending*/) const {}

void Lowering::IssueMma(KernelWriter& w, const MmaStep& step) const {
  const int end = step.first_column + kFragmentDepthBytes / SizeOf(step.a.array.dtype());
  const Tile lane = w.Let("lane", Remainder(KernelWriter::LocalId(0), kWarp));
  w.For("column", {.start = step.first_column, .end = end, .unroll = 1}, [&](const Tile& column) {
    const Tile a_index =
        w.Let("a_index", step.a.From(step.first_row).IndexOf(Quotient(lane, 4), column));
    std::vector<Tile> a;
    a.reserve(step.sum.rows());
    for (int i = 0; i < step.sum.rows(); ++i) {
      const int row = i / 2 * step.row_spacing + i % 2 * 8;
      a.push_back(LoadOperand(step.a, a_index + row * step.a.columns));
    }
    const auto b_index = [&](int c) {
      return w.Let("b_index", step.b.IndexOf(Remainder(lane, 4) * 2 + c, column));
    };
    const std::vector<Tile> b_indices = {b_index(0), b_index(1)};
    std::vector<Tile> b;
    b.reserve(step.sum.columns());
    for (int j = 0; j < step.sum.columns(); ++j) {
      b.push_back(
          LoadOperand(step.b, b_indices[j % 2] + j / 2 * kFragmentColumns * step.b.columns));
    }
    AccumulateProduct(step.sum, w.Let("a_column", Tile::JoinRows(a)),
                      w.Var("b_row", Tile::JoinColumns(b)));
  });
}

OperandFragments Lowering::SumsToOperand(KernelWriter& w, const Tile& sum, DataType type) const {
  const int depth = sum.columns() * 4;
  const int threads = w.local_size().value_or(std::array{kWarp, 1, 1})[0];
  const Array array = Array::Local(w, "held_rows", type, int64_t{threads} * 2 * sum.columns());
  const Tile thread = w.Let("thread", KernelWriter::LocalId(0));
  w.Barrier();
  for (int r = 0; r < 2; ++r) {
    const Tile start = (Quotient(thread, 4) * 2 + r) * depth + Remainder(thread, 4) * 2;
    for (int j = 0; j < sum.columns(); j += 2) array.Store(start + j * 4, sum.Slice(r, j, 1, 2), 2);
  }
  w.Barrier();
  return {.array = array, .depth = depth};
}

void Lowering::IssueChainedMma(KernelWriter& w, const ChainedMmaStep& step) const {
  const Tile thread = w.Let("thread", KernelWriter::LocalId(0));
  const Range rows = {
      .start = step.first_depth, .end = step.first_depth + kFragmentRows, .unroll = 1};
  w.For("row", rows, [&](const Tile& row) {
    const Tile start = Quotient(thread, 4) * (2 * step.a.depth) + row;
    const Tile a =
        Tile::JoinRows({step.a.array->Load(start), step.a.array->Load(start + step.a.depth)});
    std::vector<Tile> b;
    for (int j = 0; j < step.sum.columns(); j += 2) {
      b.push_back(step.b.array.Load(step.b.IndexOf(row, Remainder(thread, 4) * 2 + j * 4), 2, 2));
    }
    AccumulateProduct(step.sum, a, w.Var("b_row", Tile::JoinColumns(b)));
  });
}

}  // namespace tessera::writer

#include "cl/writer/tensor_argument.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cl/writer/builder.h"
#include "cl/writer/ir.h"
#include "cl/writer/lowering.h"

namespace tessera::writer {
namespace {

using absl::StrCat;

std::string DeclareStorage(KernelWriter& w, absl::string_view name, const TensorType& type) {
  if (type.dtype == DataType::kF64)
    w.builder().Fail(StrCat("the tensor \"", name, "\" is f64; declare it as u64, for its bits"));
  if (type.storage != Storage::kBuffer) {
    if (type.dtype != DataType::kF32 && type.dtype != DataType::kF16) {
      w.builder().Fail(StrCat("the image \"", name, "\" must be f32 or f16"));
    }
    if (type.access == Access::kReadWrite) {
      w.builder().Fail(StrCat("the image \"", name, "\" can be read or written, but not both"));
    }
  }
  return w
      .Argument(name,
                {.kind = KernelArgument::Kind::kStorage, .name = std::string(name), .tensor = type})
      .name;
}

// The nearest f16, ties to even, still as f32. OpenCL lets write_imagef round towards zero.
Tile RoundedToHalf(KernelWriter& w, const Tile& values) {
  const Tile bits = w.Let("bits", Reinterpret(values, DataType::kU32));
  const Tile magnitude = w.Let("magnitude", Abs(values));
  // A sum with this has the spacing of f16 at the value's exponent.
  const Tile shifter =
      w.Let("shifter", Reinterpret(Max(bits & 0x7f800000, 0x38800000), DataType::kF32) * 0x1p13);
  const Tile rounded = Reinterpret(w.Let("shifted", magnitude + shifter) - shifter, DataType::kU32);
  return w.Let("rounded",
               Reinterpret(Select(magnitude >= 65520.0, 0x7f800000, rounded) | ((bits >> 31) << 31),
                           DataType::kF32));
}

}  // namespace

Address operator+(const Address& a, const Address& b) {
  return {a.element + b.element, a.image_row + b.image_row};
}

Address Let(KernelWriter& w, absl::string_view name, const Address& address) {
  return {w.Let(name, address.element), w.Let(StrCat(name, "_y"), address.image_row)};
}

TensorArgument::TensorArgument(KernelWriter& w, absl::string_view name, const TensorType& type)
    : name_(name),
      type_(type),
      parameter_(DeclareStorage(w, name, type)),
      array_(w, {.name = parameter_,
                 .space = type.storage == Storage::kBuffer ? ir::Space::kGlobal : ir::Space::kImage,
                 .element = type.dtype,
                 .read_only = type.access == Access::kRead}) {}

bool TensorArgument::contiguous(int axis) const {
  return axis == (type_.storage == Storage::kImage2d ? type_.rank - 1 : type_.unit_axis);
}

Tile TensorArgument::Component(absl::string_view label, KernelArgument::Kind kind, DataType type,
                               int axis, int end_axis) const {
  const KernelArgument argument{
      .kind = kind, .name = name_, .dtype = type, .axis = axis, .end_axis = end_axis};
  return Tile::Of(writer().Argument(StrCat(name_, "_", label), argument).variable);
}

Tile TensorArgument::FoldedDim(int first, int end) const {
  if (first < 0 || first > end || end > type_.rank) {
    return Tile::Error(
        StrCat("\"", name_, "\" has rank ", type_.rank, ", so no axes ", first, " up to ", end));
  }
  if (first == end) return 1;
  return Component(end == first + 1 ? StrCat("dim", first) : StrCat("dims", first, "to", end - 1),
                   KernelArgument::Kind::kDim, DataType::kS32, first, end);
}

Address TensorArgument::Origin() const {
  if (type_.storage == Storage::kImage2d) {
    return {.image_row = Component("offset", KernelArgument::Kind::kOffset, DataType::kS32)};
  }
  return {Component("offset", KernelArgument::Kind::kOffset, IndexType())};
}

Address TensorArgument::Distance(int axis, const Tile& steps) const {
  if (axis < 0 || axis >= type_.rank) {
    return {Tile::Error(StrCat("\"", name_, "\" has rank ", type_.rank, ", so no axis ", axis))};
  }
  if (steps.ok() && !(steps.scalar() && IsInteger(steps.dtype()))) {
    return {Tile::Error(StrCat("a coordinate must be an integer scalar, not ", steps.Describe()))};
  }
  if (contiguous(axis)) return {Cast(steps, IndexType())};
  if (type_.storage == Storage::kImage2d) {
    return {.image_row = Cast(steps, DataType::kS32) * Component(StrCat("stride", axis),
                                                                 KernelArgument::Kind::kStride,
                                                                 DataType::kS32, axis)};
  }
  return {Cast(steps, IndexType()) *
          Component(StrCat("stride", axis), KernelArgument::Kind::kStride, IndexType(), axis)};
}

Address TensorArgument::AddressOf(const std::vector<Tile>& coordinates) const {
  if (std::ssize(coordinates) != type_.rank) {
    return {Tile::Error(StrCat("\"", name_, "\" has rank ", type_.rank, " but got ",
                               coordinates.size(), " coordinates"))};
  }
  Address address = Origin();
  for (int axis = 0; axis < type_.rank; ++axis)
    address = address + Distance(axis, coordinates[axis]);
  return address;
}

Tile TensorArgument::CallImageFunction(absl::string_view verb, DataType type,
                                       const Address& address, const Tile* pixel) const {
  const Tile x = Cast(address.element >> 2, DataType::kS32);
  Tile place = type_.storage == Storage::kImage2d ? Tile::JoinColumns({x, address.image_row}) : x;
  if (!place.ok()) return place;
  // The image's name stands as a call's operand only, so its type is never looked at.
  const ir::ExprPtr image = ir::Make(
      {.kind = ir::Expr::Kind::kVariable, .name = parameter_, .owner = &writer().builder()});
  ir::Expr call{.kind = ir::Expr::Kind::kCall,
                .type = {type, kPixelLanes},
                .name = StrCat(verb, type == DataType::kF16 ? "_imageh" : "_imagef"),
                .operands = {image, place.expr()}};
  if (pixel != nullptr) call.operands.push_back(pixel->expr());
  return Tile::Of(ir::Make(std::move(call)));
}

Tile TensorArgument::LoadFromImage(DataType type, const Address& address, int count,
                                   int alignment) const {
  KernelWriter& w = writer();
  const bool whole_pixels = alignment % kPixelLanes == 0;
  std::vector<Tile> pieces;
  for (int done = 0; done < count; done += whole_pixels ? kPixelLanes : 1) {
    const Address at = Let(w, StrCat(name_, "_at"), address + Address{done});
    const Tile pixel = w.Let(StrCat(name_, "_pixel"), CallImageFunction("read", type, at, nullptr));
    if (whole_pixels) {
      pieces.push_back(pixel.Columns(0, std::min(kPixelLanes, count - done)));
      continue;
    }
    const Tile pair = Select((at.element & 2) != 0, pixel.Columns(2, 2), pixel.Columns(0, 2));
    const Tile named = w.Let(StrCat(name_, "_pair"), pair);
    pieces.push_back(w.Let(StrCat(name_, "_value"),
                           Select((at.element & 1) != 0, named.At(0, 1), named.At(0, 0))));
  }
  return Tile::JoinColumns(pieces);
}

Tile TensorArgument::Load(const Address& address, int count, int alignment) const {
  return LoadAs(ValueType(type_.dtype), address, count, alignment);
}

Tile TensorArgument::LoadAs(DataType type, const Address& address, int count, int alignment) const {
  if (type_.access == Access::kWrite) return Tile::Error(StrCat("\"", name_, "\" is write-only"));
  if (type_.storage == Storage::kBuffer) {
    return type == ValueType(type_.dtype) ? array_.Load(address.element, count, alignment)
                                          : array_.LoadAs(type, address.element, count, alignment);
  }
  if (IsFloat(type)) return LoadFromImage(type, address, count, alignment);
  if (type != BitsType(type_.dtype)) {
    return Tile::Error(StrCat("the image \"", name_, "\" cannot be read as ", NameOf(type)));
  }
  return writer().lowering().ExactHalfBits(
      writer(), LoadFromImage(DataType::kF32, address, count, alignment));
}

Tile TensorArgument::LoadOr(const Address& address, int count, int alignment, const Tile& valid,
                            const std::optional<Tile>& otherwise) const {
  if (type_.access == Access::kWrite) return Tile::Error(StrCat("\"", name_, "\" is write-only"));
  return writer().lowering().LoadOr(array_, address.element, count, alignment, valid, otherwise);
}

void TensorArgument::WatchForOverflow(const Tile& values) const {
  if (type_.checks_overflow && values.dtype() == DataType::kF32) writer().WatchForOverflow(values);
}

void TensorArgument::Store(const Address& address, const Tile& row, int alignment) const {
  ir::Builder& builder = writer().builder();
  if (type_.access == Access::kRead) return builder.Fail(StrCat("\"", name_, "\" is read-only"));
  WatchForOverflow(row);
  if (type_.storage == Storage::kBuffer) return array_.Store(address.element, row, alignment);
  const Tile values = row.dtype() == DataType::kF16 ? row : row.Expect(DataType::kF32);
  if (!writer().Accept(values)) return;
  if (values.rows() != 1 || values.columns() % kPixelLanes != 0 || alignment % kPixelLanes != 0) {
    return builder.Fail(StrCat("the image \"", name_, "\" is written in whole pixels of 4"));
  }
  for (int done = 0; done < values.columns(); done += kPixelLanes) {
    Tile pixel = values.Columns(done, kPixelLanes);
    if (type_.dtype == DataType::kF16 && pixel.dtype() == DataType::kF32) {
      pixel = RoundedToHalf(writer(), writer().Let("pixel", pixel));
    }
    const Tile call = CallImageFunction("write", values.dtype(), address + Address{done}, &pixel);
    if (!writer().Accept(call)) return;
    builder.Add({.kind = ir::Statement::Kind::kEvaluate, .values = {call.expr()}});
  }
}

}  // namespace tessera::writer

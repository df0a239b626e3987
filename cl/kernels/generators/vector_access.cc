#include "cl/kernels/generators/vector_access.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "cl/kernels/functions.h"
#include "cl/kernels/recipe_writer.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

using writer::Tile;

constexpr int64_t kLongestPickedStride = 4;

TensorType LeastType(const TensorInfo& info, Access access, VectorShape run) {
  TensorType type = TensorType::Of(info, access);
  if (run.width == 1 || type.unit_axis != run.axis) type.unit_axis = -1;
  type.alignment = type.unit_axis < 0 ? 1 : std::gcd(type.alignment, run.width);
  return type;
}

}  // namespace

VectorShape VectorShape::Along(const TensorInfo& info, int axis, int most) {
  return axis < 0 ? VectorShape()
                  : VectorShape{axis, static_cast<int>(std::gcd(info.dim(axis), most))};
}

VectorAccess::VectorAccess(writer::LaunchWriter& w, const std::string& name, const TensorView& view,
                           Access access, VectorShape run)
    : info_(view.info),
      run_(run),
      tensor_(w.Tensor(name, view, LeastType(view.info, access, run))),
      alignment_(tensor_.type().alignment) {}

VectorAccess VectorAccess::Narrowed(int width, int alignment) const {
  VectorAccess narrow = *this;
  narrow.run_.width = width;
  narrow.alignment_ = std::gcd(alignment_, alignment);
  return narrow;
}

VectorAccess VectorAccess::AlignedTo(int alignment) const {
  VectorAccess aligned = *this;
  aligned.alignment_ = alignment;
  return aligned;
}

VectorAccess VectorAccess::In(const writer::Array& copy) const {
  VectorAccess moved = *this;
  moved.copy_ = copy;
  return moved;
}

writer::Address VectorAccess::AddressOf(const Coordinates& coordinates) const {
  Address address = tensor_.Origin();
  for (int axis = 0; axis < std::ssize(coordinates); ++axis)
    address = address + Distance(axis, coordinates[axis]);
  return address;
}

Tile VectorAccess::Load(const Address& address) const {
  if (copy_) return copy_->Load(address.element, run_.width, alignment_);
  if (tensor_.type().unit_axis >= 0) return tensor_.Load(address, run_.width, alignment_);
  if (run_.width == 1 || info_.stride(run_.axis) == 0)
    return tensor_.Load(address, 1).BroadcastTo(1, run_.width);
  std::vector<Tile> elements(run_.width);
  // Where vectors need no alignment, picking from them beats a gather, which a CPU is slow at.
  const int size = SizeOf(info_.dtype);
  if (const int64_t stride = info_.stride(run_.axis);
      stride > 1 && stride <= kLongestPickedStride && run_.width >= 8 &&
      tensor_.writer().lowering().AccessWidth(size, size) > 1) {
    const auto step = static_cast<int>(stride);
    // The last vector overlaps the others, so as to end with the run.
    const int length = (run_.width - 1) * step + 1;
    const Tile front = tensor_.Load(address, (length - 1) / run_.width * run_.width);
    const Tile back = tensor_.Load(address + Address{length - run_.width}, run_.width);
    for (int i = 0; i < run_.width; ++i) {
      elements[i] = i * step < front.columns() ? front.At(0, i * step)
                                               : back.At(0, i * step - length + run_.width);
    }
    return tensor_.writer().Var("run", Tile::JoinColumns(elements));
  }
  const Address first = Let(tensor_.writer(), "first", address);
  for (int i = 0; i < run_.width; ++i)
    elements[i] = tensor_.Load(first + Distance(run_.axis, i), 1);
  return tensor_.writer().Var("run", Tile::JoinColumns(elements));
}

Tile VectorAccess::LoadOr(const Address& address, const Tile& valid) const {
  if (!copy_ && (run_.width == 1 || tensor_.type().unit_axis >= 0))
    return tensor_.LoadOr(address, run_.width, alignment_, valid);
  writer::KernelWriter& w = tensor_.writer();
  Tile row = w.Var("row", Tile::Constant(writer::ValueType(info_.dtype), 0, 1, run_.width));
  w.If(valid, [&] { row.Assign(Load(address)); });
  return row;
}

void VectorAccess::Store(const Address& address, const Tile& row) const {
  writer::KernelWriter& w = tensor_.writer();
  const Tile values =
      w.Let("stored", row.Expect(writer::ValueType(info_.dtype))).BroadcastTo(1, run_.width);
  if (copy_) {
    tensor_.WatchForOverflow(values);
    return copy_->Store(address.element, values, alignment_);
  }
  if (run_.width == 1 || tensor_.type().unit_axis >= 0)
    return tensor_.Store(address, values, alignment_);
  const Address first = Let(w, "first", address);
  for (int i = 0; i < run_.width; ++i)
    tensor_.Store(first + Distance(run_.axis, i), values.At(0, i));
}

Tile VectorAccess::Scale() const {
  return tensor_.writer().Scalar(tensor_.name() + "_scale", DataType::kF32,
                                 double{info_.quantization.scales[0]});
}

Tile VectorAccess::Reciprocal() const {
  return tensor_.writer().Scalar(tensor_.name() + "_reciprocal", DataType::kF32,
                                 double{1 / info_.quantization.scales[0]});
}

Tile VectorAccess::ZeroPoint() const {
  return tensor_.writer().IntScalar(tensor_.name() + "_zero_point", info_.quantization.zero_point);
}

Tile VectorAccess::ToReal(const Tile& stored) const {
  if (IsFloat(info_.dtype)) return stored;
  const Tile scale = Scale();
  return tensor_.writer().Let("real", tessera::ToReal(stored, scale, ZeroPoint()));
}

void VectorAccess::StoreReal(const Address& address, const Tile& row) const {
  if (IsFloat(info_.dtype)) return Store(address, row);
  const Tile scale = Scale();
  const Tile reciprocal = Reciprocal();
  Store(address, FromReal(tensor_.writer(), row, info_.dtype, scale, reciprocal, ZeroPoint()));
}

Tile VectorAccess::FromInexact(const Tile& real, bool may_be_nan) const {
  if (IsFloat(info_.dtype)) return tensor_.writer().Let("result", real);
  const Tile steps = tensor_.writer().Let("steps", real * Reciprocal());
  return FromSteps(tensor_.writer(), may_be_nan ? Select(IsNan(steps), 0.0, steps) : steps,
                   info_.dtype, ZeroPoint());
}

int RunWidth(const DeviceInfo& device, DataType type) {
  const int filled =
      ProfileOf(device).serial_work_items && device.preferred_float_width > 8 ? 16 : 1;
  return std::max(PreferredWidth(device, type), filled);
}

}  // namespace tessera

// Vectorized loads and stores of a buffer. A work-item moves a run, which is a few neighbours along
// one axis, and that is a single vector access where the strides allow it. The kernel assumes
// nothing else of the tensor, and checks no bounds.

#ifndef TESSERA_CL_KERNELS_GENERATORS_VECTOR_ACCESS_H_
#define TESSERA_CL_KERNELS_GENERATORS_VECTOR_ACCESS_H_

#include <optional>
#include <string>
#include <vector>

#include "cl/abi/device_info.h"
#include "cl/abi/recipe.h"
#include "cl/writer/launch_writer.h"

namespace tessera {

using Coordinates = std::vector<writer::Tile>;

// The axis and the length of the runs. Every run starts at a multiple of its width.
struct VectorShape {
  // The widest, up to the power of two `most`, that leaves no tail.
  static VectorShape Along(const TensorInfo& info, int axis, int most);

  int axis = -1;
  int width = 1;
};

class VectorAccess {
 public:
  using Address = writer::Address;
  using Tile = writer::Tile;

  VectorAccess(writer::LaunchWriter& w, const std::string& name, const TensorView& view,
               Access access, VectorShape run = {});

  // The same tensor, for runs of `width` that start at multiples of `alignment`.
  VectorAccess Narrowed(int width, int alignment) const;
  // The same, where the caller knows more of the addresses than the strides tell.
  VectorAccess AlignedTo(int alignment) const;
  // The same, but addresses count in `copy`, which has some of the tensor's elements.
  VectorAccess In(const writer::Array& copy) const;

  const TensorInfo& info() const { return info_; }
  const writer::TensorArgument& tensor() const { return tensor_; }
  Tile Dim(int axis) const { return tensor_.Dim(axis); }

  // The coordinates may stop short of the rank.
  Address AddressOf(const Coordinates& coordinates) const;
  Address Distance(int axis, const Tile& steps) const { return tensor_.Distance(axis, steps); }

  // A row of the tensor's ValueType. A scalar is stored all along the run.
  Tile Load(const Address& address) const;
  void Store(const Address& address, const Tile& row) const;
  // Zeros, with nothing read, unless `valid`.
  Tile LoadOr(const Address& address, const Tile& valid) const;
  // The same as f32, with quantized integers dequantized on loading and quantized on storing.
  Tile LoadReal(const Address& address) const { return ToReal(Load(address)); }
  void StoreReal(const Address& address, const Tile& row) const;
  Tile ToReal(const Tile& stored) const;
  // What to store for an f32 that has rounding errors, so that a tie may go either way.
  Tile FromInexact(const Tile& real, bool may_be_nan = true) const;

  Tile Get(const Coordinates& at) const { return Load(AddressOf(at)); }
  void Set(const Coordinates& at, const Tile& row) const { Store(AddressOf(at), row); }
  Tile GetReal(const Coordinates& at) const { return LoadReal(AddressOf(at)); }
  void SetReal(const Coordinates& at, const Tile& row) const { StoreReal(AddressOf(at), row); }

 private:
  Tile Scale() const;
  Tile Reciprocal() const;
  Tile ZeroPoint() const;

  TensorInfo info_;
  VectorShape run_;
  writer::TensorArgument tensor_;
  int alignment_;
  std::optional<writer::Array> copy_;
};

// The elements of `type` in a run: 16 bytes, or on a CPU enough to fill a register as f32.
int RunWidth(const DeviceInfo& device, DataType type);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_VECTOR_ACCESS_H_

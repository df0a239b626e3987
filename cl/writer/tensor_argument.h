// A tensor as a kernel sees it: logical coordinates in, buffer or image accesses out.
//
// Sizes, strides and the offset are kernel arguments, and only those that the kernel uses appear in
// its signature. Nothing here checks bounds; sampler.h does.

#ifndef TESSERA_CL_WRITER_TENSOR_ARGUMENT_H_
#define TESSERA_CL_WRITER_TENSOR_ARGUMENT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "cl/abi/kernel_source.h"
#include "cl/writer/array.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

// A place in a tensor, or a distance between two. Addresses add up, so the parts that a loop does
// not change can be computed before it.
struct Address {
  Tile element = 0;
  Tile image_row = 0;  // Only in a 2D image, where `element` counts within the row.
};

Address operator+(const Address& a, const Address& b);
Address Let(KernelWriter& w, absl::string_view name, const Address& address);

class TensorArgument {
 public:
  TensorArgument(KernelWriter& w, absl::string_view name, const TensorType& type);

  KernelWriter& writer() const { return array_.writer(); }
  const std::string& name() const { return name_; }
  const TensorType& type() const { return type_; }
  // Whether neighbours along `axis` can be read as one vector.
  bool contiguous(int axis) const;

  // s32. The second is the product of the dimensions from `first` up to, not including, `end`.
  Tile Dim(int axis) const { return FoldedDim(axis, axis + 1); }
  Tile FoldedDim(int first, int end) const;

  Address Origin() const;
  Address Distance(int axis, const Tile& steps) const;
  Address AddressOf(const std::vector<Tile>& coordinates) const;

  // A row of neighbours along the contiguous axis, converted as by Array. An image is read a pixel
  // at a time when `alignment` is a multiple of 4, and can only be written so.
  Tile Load(const Address& address, int count, int alignment = 1) const;
  void Store(const Address& address, const Tile& row, int alignment = 1) const;
  // Load with a choice of type: BitsType of the tensor's, f16 for f16, or for a buffer as LoadAs.
  Tile LoadAs(DataType type, const Address& address, int count, int alignment = 1) const;

  // The next two are only for a buffer.
  // Load if `valid`. Otherwise nothing is read, and every element is the scalar `otherwise`, or 0.
  Tile LoadOr(const Address& address, int count, int alignment, const Tile& valid,
              const std::optional<Tile>& otherwise = std::nullopt) const;
  const Array& array() const { return array_; }

  // Internal: the check that Store makes, for values that reach the tensor by another way.
  void WatchForOverflow(const Tile& values) const;

 private:
  Tile Component(absl::string_view label, KernelArgument::Kind kind, DataType type, int axis = 0,
                 int end_axis = 0) const;
  DataType IndexType() const { return type_.wide ? DataType::kS64 : DataType::kS32; }
  Tile CallImageFunction(absl::string_view verb, DataType type, const Address& address,
                         const Tile* pixel) const;
  Tile LoadFromImage(DataType type, const Address& address, int count, int alignment) const;

  std::string name_;
  TensorType type_;
  std::string parameter_;
  Array array_;
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_TENSOR_ARGUMENT_H_

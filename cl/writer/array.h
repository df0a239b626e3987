// A flat array in global or local memory, read and written a row of elements at a time.
//
// 16-bit floats are storage: they load as f32, and an f32 is rounded to nearest even when stored.
// An `alignment` is the caller's promise, in elements, about the address of the first element.

#ifndef TESSERA_CL_WRITER_ARRAY_H_
#define TESSERA_CL_WRITER_ARRAY_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/strings/string_view.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/tile.h"
#include "core/data_type.h"

namespace tessera::writer {

// The type in which elements of `stored` are loaded, and that which holds just their bits.
DataType ValueType(DataType stored);
DataType BitsType(DataType stored);

class Array {
 public:
  // Shared by the work-group.
  static Array Local(KernelWriter& w, absl::string_view name, DataType type, int64_t elements,
                     int alignment_bytes = 64);

  KernelWriter& writer() const { return *w_; }
  DataType dtype() const;
  // The same memory, with index 0 at element `first`.
  Array From(const Tile& first) const;

  // One row of ValueType(dtype()).
  Tile Load(const Tile& index, int count = 1, int alignment = 1) const;
  void Store(const Tile& index, const Tile& row, int alignment = 1) const;

  // `count` values of `type`, unconverted. A type wider than the array's needs its own alignment.
  Tile LoadAs(DataType type, const Tile& index, int count, int alignment) const;
  void StoreAs(const Tile& index, const Tile& row, int alignment) const;

  // Internal from here on: for the writer and for lowerings.
  Array(KernelWriter& w, const ir::Memory& memory);
  // As a u64.
  Tile AddressOf(const Tile& index) const;

 private:
  Tile InMemory(const Tile& index) const { return first_ ? *first_ + index : index; }
  // The array's elements from `index` on, as a row of vectors that can be read or assigned to.
  Tile Elements(DataType type, const Tile& index, int count, int alignment) const;

  KernelWriter* w_;
  std::shared_ptr<const ir::Memory> memory_;
  std::optional<Tile> first_;
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_ARRAY_H_

#include "cl/kernels/generators/staging.h"

#include <cstdint>
#include <functional>
#include <string>

#include "cl/writer/lowering.h"

namespace tessera {

using writer::Tile;

Staging::Staging(writer::LaunchWriter& w, DataType type, int64_t length, int64_t elements)
    : w_(w),
      array_(writer::Array::Local(w, "staged", type, length)),
      elements_(elements),
      first_(w.Let("staged_first", writer::KernelWriter::GroupId(0) * length)),
      count_(w.Let("staged_count", Min(w.IntScalar("elements", elements) - first_, length))) {}

VectorAccess Staging::Declare(const std::string& name, const TensorView& view,
                              Access access) const {
  TensorView flat = view;
  flat.info.shape = {elements_};
  flat.info.strides = {1};
  return VectorAccess(w_, name, flat, access, {0, 16}).In(array_);
}

void Staging::ForVectors(const std::function<void(const Tile&, int)>& body) const {
  const int width = 16 / SizeOf(array_.dtype());
  const int threads = (*w_.local_size())[0];
  const Tile id = writer::KernelWriter::LocalId(0);
  const Tile whole = w_.Let("whole", count_ & -width);
  w_.For("index", {id * width, whole, threads * width, 4},
         [&](const Tile& index) { body(index, width); });
  w_.For("index", {whole + id, count_, threads, 1}, [&](const Tile& index) { body(index, 1); });
}

void Staging::Fetch(const VectorAccess& from) const {
  const Tile start = from.AddressOf({first_}).element;
  ForVectors([&](const Tile& index, int count) {
    const Tile at = start + Cast(index, start.dtype());
    const writer::Array& source = from.tensor().array();
    if (count > 1) return w_.lowering().StartCopy(array_, index, source, at, count, true);
    array_.StoreAs(index, source.LoadAs(writer::BitsType(array_.dtype()), at, 1, 1), 1);
  });
  w_.lowering().CommitCopies(w_);
  w_.lowering().WaitForCopies(w_, 0);
  w_.Barrier();
}

void Staging::Flush(const VectorAccess& to) const {
  w_.Barrier();
  const Tile start = to.AddressOf({first_}).element;
  const DataType bits = writer::BitsType(array_.dtype());
  ForVectors([&](const Tile& index, int count) {
    const DataType type = count > 1 && SizeOf(bits) < 4 ? DataType::kU32 : bits;
    to.tensor().array().StoreAs(
        start + Cast(index, start.dtype()),
        array_.LoadAs(type, index, count * SizeOf(bits) / SizeOf(type), count), count);
  });
}

}  // namespace tessera

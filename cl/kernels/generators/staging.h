// A work-group's stretch of a dense tensor, in local memory. It moves in aligned vectors, so the
// work-items can then take short rows of any length with no waste of memory transactions.

#ifndef TESSERA_CL_KERNELS_GENERATORS_STAGING_H_
#define TESSERA_CL_KERNELS_GENERATORS_STAGING_H_

#include <cstdint>
#include <functional>
#include <string>

#include "cl/kernels/generators/vector_access.h"

namespace tessera {

class Staging {
 public:
  // Work-group g has `length` elements from g * length, a multiple of 16 bytes, up to `elements`.
  Staging(writer::LaunchWriter& w, DataType type, int64_t length, int64_t elements);

  // Declares a tensor that starts at a multiple of 16 bytes. Addresses count in the stretch.
  VectorAccess Declare(const std::string& name, const TensorView& view, Access access) const;
  // The whole group must get to these.
  void Fetch(const VectorAccess& from) const;
  void Flush(const VectorAccess& to) const;

 private:
  void ForVectors(const std::function<void(const writer::Tile& index, int count)>& body) const;

  writer::LaunchWriter& w_;
  writer::Array array_;
  int64_t elements_;
  writer::Tile first_;
  writer::Tile count_;
};

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_STAGING_H_

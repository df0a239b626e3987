// Index arithmetic on dense, row-major tensors. It is deliberately separate from the kernels', so
// that one mistake cannot be made on both sides of a comparison.

#ifndef TESSERA_REFERENCE_COORDINATES_H_
#define TESSERA_REFERENCE_COORDINATES_H_

#include <cstdint>
#include <vector>

#include "core/tensor_info.h"
#include "reference/approximate.h"
#include "reference/request.h"

namespace tessera::reference {

// Convert between a flat index and coordinates, as NumPy's unravel_index and ravel_multi_index do.
Dims Unravel(int64_t index, const Dims& shape);
int64_t Ravel(const Dims& coords, const Dims& shape);
// The index in `shape` of the element that broadcasts to `index` in `output`.
int64_t BroadcastSource(int64_t index, const Dims& output, const Dims& shape);

// first, first + 1, ...
Indices Consecutive(int64_t first, int64_t count);
Indices RequestedIndices(const Request& request);
// The coordinate of each flat index along one axis.
Indices Coordinates(const Indices& indices, const Dims& shape, int axis);

// The coordinates of an element of a batch of images, in either layout.
struct Pixel {
  static Pixel At(int64_t index, const Dims& shape, Layout layout);
  int64_t IndexIn(const Dims& shape, Layout layout) const;

  int64_t image = 0;
  int64_t y = 0;
  int64_t x = 0;
  int64_t channel = 0;
};

// The positions first, first + step, ... along one axis.
struct StridedRange {
  int64_t first = 0;
  int64_t count = 1;
  int64_t step = 1;

  // The positions that lie in [least, end).
  StridedRange ClippedTo(int64_t least, int64_t end) const;
};

// A strided slice of a tensor, such as a pooling window or one row of a reduction.
struct StridedBox {
  int64_t size() const;
  // The flat indices in `shape` of some or all of the box's elements, in row-major order.
  Indices FlatIndices(int64_t first, int64_t count) const;
  Indices FlatIndices() const { return FlatIndices(0, size()); }

  Dims shape;
  std::vector<StridedRange> ranges;  // One for each axis.
};

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_COORDINATES_H_

// Where elements lie in dense tensors, and ways to visit those that a request names.

#ifndef TESSERA_REFERENCE_COORDINATES_H_
#define TESSERA_REFERENCE_COORDINATES_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "core/tensor_info.h"
#include "reference/approximate.h"
#include "reference/request.h"

namespace tessera::reference {

// Between row-major indices and coordinates.
Dims Unravel(int64_t index, const Dims& shape);
int64_t Ravel(const Dims& place, const Dims& shape);
// The index in `shape` of the element that broadcasts to `index` in `output`.
int64_t BroadcastSource(int64_t index, const Dims& output, const Dims& shape);

Indices Consecutive(int64_t first, int64_t count);
Indices Wanted(const Request& request);
// Along one axis.
Indices Coordinates(const Indices& indices, const Dims& shape, int axis);

struct Pixel {
  static Pixel At(int64_t index, const Dims& shape, Layout layout);
  int64_t IndexIn(const Dims& shape, Layout layout) const;

  int64_t image = 0;
  int64_t y = 0;
  int64_t x = 0;
  int64_t channel = 0;
};

// Evenly spaced positions along each axis of a shape.
struct Block {
  struct Side {
    int64_t first = 0;
    int64_t count = 1;
    int64_t step = 1;

    // Those from `least` up to, but without, `end`.
    Side Within(int64_t least, int64_t end) const;
  };

  int64_t size() const;
  // Their indices in the shape, in row-major order.
  Indices Members(int64_t first, int64_t count) const;
  Indices Members() const { return Members(0, size()); }

  Dims shape;
  std::vector<Side> sides;
};

// These give the results for a request's indices, in its order.
Approximate ByElement(const Request& request,
                      const std::function<Approximate(int64_t index)>& result);
// `results` is called once for the indices of each key, in the keys' order. It gives a number for
// each, or one for all.
Approximate ByGroup(const Request& request, const std::function<int64_t(int64_t index)>& key,
                    const std::function<Approximate(int64_t key, const Indices& wanted)>& results);

// A shape cut into sets of equal extents.
struct Sets {
  static Sets Along(const Dims& shape, const Dims& axes);

  // With one element for each set.
  Dims Reduced() const;

  Dims shape;
  Dims extents;
};

// `output` is the output's shape, in the sets' rank. An element belongs to the set at its
// coordinates.
Approximate BySet(
    const Request& request, const Sets& sets, const Dims& output,
    const std::function<Approximate(const Block& set, const Indices& wanted)>& results);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_COORDINATES_H_

// Loads and stores whole tiles of a tensor, and owns what happens at its edges.
//
// A row of a tile is a run of neighbours along one axis. Its coordinates, one for each axis, say
// where it starts. Each is a scalar, which all rows share, or a column with a value for each row:
//
//   sampler.Load({y, Positions(x, 4), c}, 8)            // Plain: 4 pixels of 8 channels.
//   sampler.Load({y, Positions(x, 4, dilation), c}, 8)  // Dilated.
//   sampler.Load({ys, xs, c}, 8)                        // Indirect: columns read from a table.
//
// Any storage and strides work. Rows move as vectors where the tensor's type allows it.

#ifndef TESSERA_CL_WRITER_SAMPLER_H_
#define TESSERA_CL_WRITER_SAMPLER_H_

#include <functional>
#include <optional>
#include <vector>

#include "cl/writer/tensor_argument.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

// What lies outside the tensor along one axis. Unless it is kNone, stores there are dropped.
enum class Border {
  kNone,      // The caller promises that every row starts inside.
  kConstant,  // Loads give the sampler's constant.
  kClamp,     // Loads give the nearest element, so the axis must not be empty.
};

// What becomes of a row that is partly inside the tensor.
enum class Tail {
  // It moves an element at a time, each by the border of its axis; kNone then acts as kConstant.
  kGuard,
  // The caller promises that there is no such row.
  kNone,
  // It moves back until it ends at the edge, and so overlaps the one before: not for work in place.
  // The axis must be at least as long as the row, and have Border::kNone.
  kShiftInwards,
};

struct Sampling {
  int axis = -1;                // Along which rows run. A negative one counts from the innermost.
  std::vector<Border> borders;  // One for each axis. Empty means kNone for all.
  Tail tail = Tail::kGuard;
  std::optional<Tile> constant;  // A scalar of the loaded type. Unset means zero.
};

// The column first, first + step, ...
Tile Positions(const Tile& first, int count, const Tile& step = 1);

class Sampler {
 public:
  explicit Sampler(TensorArgument tensor, Sampling sampling = {});

  // Coordinates may have any integer type. `alignment` is the caller's promise that those along the
  // rows' axis are multiples of it. Values are converted as by Array.
  Tile Load(const std::vector<Tile>& coordinates, int columns = 1, int alignment = 1) const;
  // Rows are stored in order. An image takes whole, aligned pixels of 4, and the part of one that
  // passes the end of the axis is written as zeros: in a 1D image, over the gap after the row.
  void Store(const std::vector<Tile>& coordinates, const Tile& values, int alignment = 1) const;

 private:
  struct Place;
  struct Piece;
  using Move = std::function<void(const Piece&)>;

  Border BorderOf(int axis, Access access) const;
  Tile Inside(int axis, const Tile& coordinate, int offset = 0) const;
  // Where each row starts. Empty after a mistake, which fails the kernel.
  std::vector<Place> Locate(const std::vector<Tile>& coordinates, int columns, Access access) const;
  Place Advance(Place place, int axis, const Tile& coordinate, int columns, Access access) const;
  // Calls `move`, under the right conditions, for the pieces of one row that are to be moved.
  void Walk(const Place& place, int columns, int alignment, Access access, const Move& move) const;

  TensorArgument tensor_;
  Sampling sampling_;
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_SAMPLER_H_

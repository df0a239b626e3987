// A kernel that writes a tensor in whole, aligned vectors, whatever the length of its lines (the
// runs along its last axis). It counts through the output's dense axes as one, so a vector may span
// the end of a line. An input that is dense there too is read as vectors, and any other is
// gathered in the largest pieces that stay within a line.
//
// With lines of 6 and a width of 4, the second work-item gathers (0, 4..5) and (1, 0..1).

#ifndef TESSERA_CL_KERNELS_GENERATORS_FLAT_H_
#define TESSERA_CL_KERNELS_GENERATORS_FLAT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cl/kernels/generators/grid.h"

namespace tessera {

class FlatKernel : public GridKernel {
 public:
  using Tile = writer::Tile;

  // Neighbours along the last axis. `alignment` divides the last coordinate.
  struct Span {
    writer::Address In(const VectorAccess& tensor) const;
    Tile Load(const VectorAccess& tensor) const {
      return tensor.Narrowed(width, alignment).Load(In(tensor));
    }
    void Store(const VectorAccess& tensor, const Tile& row) const {
      tensor.Narrowed(width, alignment).Set(at, row);
    }

    Coordinates at;
    int width = 1;
    int alignment = 1;
  };

  struct Gathering {
    std::vector<DataType> types;
    // A row of each type, for a span within one line.
    std::function<std::vector<Tile>(const Span&)> load;
    // `load` takes a span that lies between two multiples of this, or else one that `fits`.
    int64_t grain = 0;
    std::function<Tile(const Span&)> fits = [](const Span&) { return Tile(true); };
  };

  // The axes of `dst` are walked from the last, which should be the fastest.
  FlatKernel(RecipeWriter& r, absl::string_view name, const TensorInfo& dst, int width)
      : FlatKernel(r, name, dst, width, FirstFlatAxis(dst, width)) {}

  // A tensor of dst's shape, with the flat axes as one, if it is as dense along them as dst.
  std::optional<TensorView> Flattened(const TensorView& view) const;
  // Declares a flattened tensor, or one that is gathered.
  VectorAccess Declare(const std::string& name, const TensorView& view, Access access) {
    return {*this, name, view, access, {view.info.rank() - 1, width_}};
  }

  // Writes `body` for the work-item's run of the flattened tensors. If that passes their end, what
  // there is of it is taken `step` elements at a time.
  void ForRun(int step, const std::function<void(const Span&)>& body);
  std::vector<Tile> Gather(const Span& run, const Gathering& gathering);

 private:
  static int FirstFlatAxis(const TensorInfo& dst, int width);
  FlatKernel(RecipeWriter& r, absl::string_view name, const TensorInfo& dst, int width,
             int first_flat);

  Coordinates Unflattened(const Span& run, int offset);
  std::vector<Tile> InPieces(const Span& run, const Coordinates& first, int piece,
                             const Gathering& gathering);

  Dims flat_;  // The sizes of the flat axes.
  int width_;
  bool branches_;
};

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_FLAT_H_

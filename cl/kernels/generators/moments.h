// The few numbers that a normalization needs of a row, as a Tile with a row for each:
//
//   softmax          the greatest element; the sum of the others' exponentials, relative to it
//   layer norm       an origin near the mean; the squares of the distances from it; their sum
//   RMS and L2 norm  the squares
//
// The squares are the parts of a SumOfSquares. A long row is cut into slices, whose moments merge.

#ifndef TESSERA_CL_KERNELS_GENERATORS_MOMENTS_H_
#define TESSERA_CL_KERNELS_GENERATORS_MOMENTS_H_

#include <cstdint>
#include <functional>

#include "cl/kernels/generators/normalize.h"

namespace tessera {

class Moments {
 public:
  using Tile = writer::Tile;
  using Values = std::function<Tile(const RowKernel::Place&)>;

  explicit Moments(const Normalization& n);

  bool exponential() const { return exponential_; }
  bool centres() const { return centres_; }
  const SumOfSquares& squares() const { return squares_; }
  int parts() const { return exponential_ ? 2 : squares_.parts() + (centres_ ? 2 : 0); }
  // A centred slice also has its count of elements.
  int slice_parts() const { return parts() + (centres_ ? 1 : 0); }
  // Of all the folds that find a row's moments.
  int state_bytes() const { return 4 * (exponential_ ? 3 : parts()); }

  // exp(beta * x).
  Tile Exp(writer::KernelWriter& w, const Tile& x) const;
  // A softmax's moments: `online` in one pass, and otherwise in two.
  Tile OfExponentials(RowKernel& w, const Values& values, bool online) const;
  // What the other kinds sum, of distances from the origin.
  Tile Terms(writer::KernelWriter& w, const Tile& x) const;
  Reducer Sums() const { return Reducer::OfSums(squares_.parts() + (centres_ ? 1 : 0)); }

  // Of the work-item's slice of src.
  Tile OfSlice(RowKernel& w, bool online) const;
  // From [slice parts, slices, rows, members] to [parts, rows, members]. A row of `length` elements
  // is made of all slices of all its members, and each member gets the row's moments.
  void AddMerge(RecipeWriter& r, const TensorView& sliced, const TensorView& merged,
                int64_t length) const;

 private:
  Tile Merge(RowKernel& w, const Values& slices, int64_t length) const;
  Tile Factor(writer::KernelWriter& w) const;

  bool exponential_;
  bool centres_;
  float parameter_;
  SumOfSquares squares_;
};

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_MOMENTS_H_

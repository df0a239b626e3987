// How elements combine into one result. A Reducer is an identity and an associative operation on
// states, with the conversions to and from a state. Reductions, normalizations and pooling all use
// them.

#ifndef TESSERA_CL_KERNELS_GENERATORS_REDUCER_H_
#define TESSERA_CL_KERNELS_GENERATORS_REDUCER_H_

#include <cstdint>
#include <functional>

#include "cl/writer/kernel_writer.h"
#include "core/ops/reduction.h"

namespace tessera {

// A state is a Tile with a column for each result, and a row for each number that the result needs.
// For example, argmax has two rows: the value and its position.
struct Reducer {
  using Tile = writer::Tile;
  using Writer = writer::KernelWriter;

  // Of f32, s32, s64 or bool values. `count` is the size of a mean's set.
  static Reducer For(Reduce::Function function, DataType values, int64_t count);
  // Adds up states of this many f32 parts, which the caller starts.
  static Reducer OfSums(int parts);
  // The log of the sum of exp(x * factor), if the factor is 1. With any, the state is a softmax's.
  static Reducer OfExponentials(const Tile& factor_over_ln2);
  // The L2 norm of f32 values that were stored as this type.
  static Reducer ForLength(DataType stored);
  // Argmax, or with `least` argmin, as s32. Of equal values the first wins, or with `last` the
  // last.
  static Reducer ForPosition(DataType values, bool least, bool last);

  Tile identity;  // One column.
  // The state of single values, from them and their s32 positions in the set.
  std::function<Tile(Writer&, const Tile& values, const Tile& positions)> start;
  std::function<Tile(Writer&, const Tile&, const Tile&)> combine;
  std::function<Tile(Writer&, const Tile& state)> finish;
  // If set, a cheaper way to combine a state with that of a single later element.
  std::function<Tile(Writer&, const Tile&, const Tile&)> advance;
  bool idempotent = false;  // An element may be counted twice.
  bool additive = false;    // States are f32, and combine by addition.
};

// A sum of squares that neither overflows nor underflows, as in Blue's algorithm. The squares of
// the values scaled down and up are summed too, and one of those sums serves if the plain one
// cannot.
struct SumOfSquares {
  // The sum of the squares of the values times `scale`, a power of two.
  struct Scaled {
    writer::Tile sum;
    writer::Tile scale;
  };

  // With no more sums than values of this type need. Those below `epsilon` need not be accurate.
  static SumOfSquares For(DataType stored, float epsilon);

  int parts() const { return 1 + (huge ? 1 : 0) + (tiny ? 1 : 0); }
  // A row for each part.
  writer::Tile Terms(writer::KernelWriter& w, const writer::Tile& x) const;
  Scaled Pick(writer::KernelWriter& w, const writer::Tile& sums) const;

  bool huge = false;
  bool tiny = false;
};

// exp(x * factor), given factor / ln 2. Its relative error grows by 3 * 2^-24 of the exponent.
writer::Tile FastExp(writer::KernelWriter& w, const writer::Tile& x,
                     const writer::Tile& factor_over_ln2);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_REDUCER_H_

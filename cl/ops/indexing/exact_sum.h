// Exact sums of floats, whose result does not depend on the order of the terms: a Kulisch
// accumulator. It is a fixed-point number as wide as the type's whole range, cut into digits. Each
// digit has an s64 word with room for the sum of all terms, so adding carries nothing, and can be
// atomic. A term touches one or two digits. A last word counts infinities and NaN.

#ifndef TESSERA_CL_OPS_INDEXING_EXACT_SUM_H_
#define TESSERA_CL_OPS_INDEXING_EXACT_SUM_H_

#include <cstdint>
#include <functional>

#include "cl/writer/kernel_writer.h"

namespace tessera {

class ExactSum {
 public:
  using Tile = writer::Tile;

  // For fewer than 2^31 terms that `type` can hold.
  ExactSum(DataType type, int64_t terms);

  int words() const { return digits_ + 1; }  // They start as zeros.
  // Calls `add` with each word that an f32 scalar changes, and the s64 to add to it.
  void Add(writer::KernelWriter& w, const Tile& term,
           const std::function<void(const Tile& word, const Tile& amount)>& add) const;
  // The f32 scalar `first` plus the sum that a row of all words holds, rounded once.
  Tile Total(writer::KernelWriter& w, const Tile& first, const Tile& words) const;

 private:
  // A finite term is `low` in one digit, and `high` in the next.
  struct Parts {
    Tile digit, low, high;
  };
  Parts Split(writer::KernelWriter& w, const Tile& term) const;

  int digit_bits_;
  int lowest_;  // The exponent of the first digit's unit.
  int digits_;
};

}  // namespace tessera

#endif  // TESSERA_CL_OPS_INDEXING_EXACT_SUM_H_

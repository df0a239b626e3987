// Sums of more terms than one accumulator can take. An f32 loses more of each term the larger it
// grows, and stops growing at 2^24 ones; a 32-bit integer wraps.

#ifndef TESSERA_CL_KERNELS_LONG_SUM_H_
#define TESSERA_CL_KERNELS_LONG_SUM_H_

#include <cstdint>
#include <optional>

#include "cl/writer/kernel_writer.h"

namespace tessera {

// A chain is the terms that are added to one accumulator in turn. These are the longest allowed. A
// lower limit would slow down problems of ordinary size.
inline constexpr int64_t kLongestF32Chain = 8192;
// The limit where the result has 16 bits, or the operands are cut to TF32.
inline constexpr int64_t kLongestCoarseChain = 32768;
// The limit where a second accumulator costs nothing: on a CPU, or in a kernel that waits for
// memory.
inline constexpr int64_t kLongestCheapChain = 512;

// Adds the variable `part` to the variable `total`. Of f32, `part` keeps what the addition rounded
// away, as in Kahan's summation. A u32 is read as signed, is added to an s64, and becomes 0.
void FlushPartialSum(writer::KernelWriter& w, const writer::Tile& part, const writer::Tile& total);

// A kernel adds its terms to part(), an ordinary accumulator. If the sum is long, that moves into a
// total after each block of terms. If it is not, this class writes nothing more.
class LongSum {
 public:
  static constexpr int kBlock = 128;

  // `zeros` has the accumulator's type and shape.
  LongSum(writer::KernelWriter& w, const writer::Tile& zeros, bool is_long);

  const writer::Tile& part() const { return part_; }
  // To be called after each element of part() has taken this many more terms.
  void Count(int64_t terms) const;
  // That of a long u32 sum is an s64.
  writer::Tile Total() const;

 private:
  writer::KernelWriter* w_;
  writer::Tile part_;
  std::optional<writer::Tile> total_;
  writer::Tile pending_;  // The terms in `part_`.
};

// An integer sum as a signed number: a u32 as s32, and an s64 as it is.
writer::Tile Signed(const writer::Tile& sum);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_LONG_SUM_H_

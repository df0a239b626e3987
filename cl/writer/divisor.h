// Division by a value that is known when a kernel is planned, without fixing it in the text.
//
// It costs a multiplication and a shift, where a GPU's own division costs dozens of instructions.

#ifndef TESSERA_CL_WRITER_DIVISOR_H_
#define TESSERA_CL_WRITER_DIVISOR_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

class Divisor {
 public:
  struct Result {
    Tile quotient;
    Tile remainder;
  };

  // For 1 <= value < 2^31.
  Divisor(KernelWriter& w, absl::string_view name, int64_t value);

  // For an s32 that is not negative.
  Result Divide(const Tile& dividend) const;

 private:
  KernelWriter* w_;
  std::string name_;
  Tile value_;
  Tile multiplier_;
  Tile shift_;
};

// Quotient and remainder by a constant, of an s32 that is not negative. Saying so lets the compiler
// use a plain shift for a power of two.
Tile Quotient(const Tile& dividend, int divisor);
Tile Remainder(const Tile& dividend, int divisor);

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_DIVISOR_H_

// Atomic read-modify-write operations on integers in global or local memory.

#ifndef TESSERA_CL_WRITER_ATOMICS_H_
#define TESSERA_CL_WRITER_ATOMICS_H_

#include "cl/writer/array.h"
#include "cl/writer/tile.h"

namespace tessera::writer {

enum class Atomic { kAdd, kMax, kOr, kExchange };

// The extension that kAdd and kExchange need for 64 bits. No other takes that many.
inline constexpr char kInt64Atomics[] = "cl_khr_int64_base_atomics";

// Combines the scalar `value` into an element of an array of 32-bit or 64-bit integers, and returns
// what was there. It orders no other access.
Tile Atomically(Atomic operation, const Array& array, const Tile& index, const Tile& value);

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_ATOMICS_H_

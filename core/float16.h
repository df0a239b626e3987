// Conversions of f16 and bf16 bit patterns on the host. Narrowing rounds once, ties to even.

#ifndef TESSERA_CORE_FLOAT16_H_
#define TESSERA_CORE_FLOAT16_H_

#include <cstdint>

namespace tessera {

float HalfToFloat(uint16_t bits);
uint16_t RoundToHalf(double value);

float BFloat16ToFloat(uint16_t bits);
uint16_t RoundToBFloat16(double value);

}  // namespace tessera

#endif  // TESSERA_CORE_FLOAT16_H_

// The precision and range of the float types.

#ifndef TESSERA_CONFORMANCE_INPUTS_FLOAT_FORMAT_H_
#define TESSERA_CONFORMANCE_INPUTS_FLOAT_FORMAT_H_

#include "core/data_type.h"

namespace tessera::conformance {

struct FloatFormat {
  int digits = 0;        // Of the mantissa, with the leading one.
  int min_exponent = 0;  // Of a normal number.
};

constexpr FloatFormat FormatOf(DataType type) {
  if (type == DataType::kF64) return {.digits = 53, .min_exponent = -1022};
  if (type == DataType::kF16) return {.digits = 11, .min_exponent = -14};
  return {.digits = type == DataType::kBF16 ? 8 : 24, .min_exponent = -126};
}

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_FLOAT_FORMAT_H_

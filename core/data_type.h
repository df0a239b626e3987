// Element types of tensors.

#ifndef TESSERA_CORE_DATA_TYPE_H_
#define TESSERA_CORE_DATA_TYPE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tessera {

enum class DataType {
  kBool,  // One byte, 0 or 1.
  kU8,
  kS8,
  kU16,
  kS16,
  kU32,
  kS32,
  kU64,
  kS64,
  kF16,
  kBF16,
  kF32,
  kF64,  // For models that pass it through. No kernel computes in it.
};

int SizeOf(DataType type);
bool IsFloat(DataType type);
bool IsInteger(DataType type);  // False for kBool.
bool IsSigned(DataType type);   // True for floats.

// The range of an integer type of at most 32 bits.
int64_t MinOf(DataType type);
int64_t MaxOf(DataType type);

// "f32", "bf16", "s8", "bool" and so on.
absl::string_view NameOf(DataType type);
absl::StatusOr<DataType> ParseDataType(absl::string_view name);

}  // namespace tessera

#endif  // TESSERA_CORE_DATA_TYPE_H_

#include "core/data_type.h"

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "core/text.h"

namespace tessera {
namespace {

enum class Kind { kBool, kUnsigned, kSigned, kFloat };

struct Traits {
  absl::string_view name;
  int size;
  Kind kind;
};

// In DataType's order.
constexpr std::array<Traits, 13> kTraits = {{
    {"bool", 1, Kind::kBool},
    {"u8", 1, Kind::kUnsigned},
    {"s8", 1, Kind::kSigned},
    {"u16", 2, Kind::kUnsigned},
    {"s16", 2, Kind::kSigned},
    {"u32", 4, Kind::kUnsigned},
    {"s32", 4, Kind::kSigned},
    {"u64", 8, Kind::kUnsigned},
    {"s64", 8, Kind::kSigned},
    {"f16", 2, Kind::kFloat},
    {"bf16", 2, Kind::kFloat},
    {"f32", 4, Kind::kFloat},
    {"f64", 8, Kind::kFloat},
}};

const Traits& TraitsOf(DataType type) { return kTraits[static_cast<size_t>(type)]; }

}  // namespace

int SizeOf(DataType type) { return TraitsOf(type).size; }
bool IsFloat(DataType type) { return TraitsOf(type).kind == Kind::kFloat; }
bool IsInteger(DataType type) { return !IsFloat(type) && type != DataType::kBool; }
bool IsSigned(DataType type) { return IsFloat(type) || TraitsOf(type).kind == Kind::kSigned; }

int64_t MinOf(DataType type) { return IsSigned(type) ? -MaxOf(type) - 1 : 0; }

int64_t MaxOf(DataType type) {
  const int value_bits = 8 * SizeOf(type) - (IsSigned(type) ? 1 : 0);
  return static_cast<int64_t>(~uint64_t{0} >> (64 - value_bits));
}

absl::string_view NameOf(DataType type) { return TraitsOf(type).name; }

absl::StatusOr<DataType> ParseDataType(absl::string_view name) {
  std::vector<std::string> names;
  for (const Traits& traits : kTraits) {
    if (traits.name == name) return static_cast<DataType>(names.size());
    names.emplace_back(traits.name);
  }
  return UnknownName("type", name, names);
}

}  // namespace tessera

#include "conformance/sweep/keys.h"

#include <algorithm>
#include <mutex>

#include "absl/strings/ascii.h"
#include "conformance/sweep/attributes.h"
#include "conformance/sweep/shape_rules.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

using KeyTable = std::map<std::string, Key, std::less<>>;

template <typename Enum>
std::vector<std::string> NamesUpTo(Enum last) {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(last); ++i)
    names.emplace_back(NameOf(static_cast<Enum>(i)));
  return names;
}

// A key that a case line has keeps its meaning, so those go in first.
KeyTable KeysOf(Operator op) {
  using enum Key::Kind;
  KeyTable keys = {{"dtype", {}}, {"variant", {}}};
  for (const DataType type : op.signature().dtypes) keys["dtype"].all.emplace_back(NameOf(type));
  for (const Attribute& own : AttributesOf(op))
    keys[own.key] = {own.integral ? kIntegers : kText, own.has_commas, own.choices};
  const KeyTable properties = {{"_dtype", {.all = NamesUpTo(DataType::kF32)}},
                               {"_storage", {.all = NamesUpTo(Storage::kImage2dOverBuffer)}},
                               {"_constant", {.all = {"0", "1"}}},
                               {"_strides", {kIntegers, true}},
                               {"_offset", {kIntegers}},
                               {"_alignment", {}},
                               {"_scale", {kText, true}},
                               {"_zero_point", {}},
                               {"_range", {kRange, true}}};
  for (const Slot& slot : op.signature().slots) {
    Key& shape = keys.try_emplace(slot.name, Key{.kind = kShape, .slot = slot.name}).first->second;
    if (slot.role == Slot::Role::kOptionalInput) shape.all = {"no", "yes"};
    for (auto [suffix, key] : properties) {
      key.slot = slot.name;
      keys.emplace(slot.name + suffix, key);
    }
  }
  const ShapeRules rules(op);
  for (const auto& dimension : rules.dimensions()) keys.emplace(dimension.name, Key{kDimension});
  // In the order of the enumeration Placement.
  keys.emplace(
      "placement",
      Key{kPlacement, false, {"dense", "aligned", "unaligned", "scattered", "column_major"}});
  keys.emplace("sample", Key{kSample});
  return keys;
}

const KeyTable& CachedKeysOf(const Operator& op) {
  static std::mutex mutex;
  static auto& tables = *new std::map<const Signature*, KeyTable>;
  const std::lock_guard lock(mutex);
  KeyTable& keys = tables[&op.signature()];
  if (keys.empty()) keys = KeysOf(op.WithDefaultAttributes());
  return keys;
}

}  // namespace

absl::StatusOr<const Key*> FindKey(const Operator& op, absl::string_view name) {
  const KeyTable& keys = CachedKeysOf(op);
  if (const auto found = keys.find(name); found != keys.end()) return &found->second;
  const auto legal = [](char c) { return c != 'x' && (absl::ascii_isalnum(c) || c == '_'); };
  static const Key& own_name = *new Key{Key::Kind::kOwnName};
  if (!name.empty() && absl::ascii_isupper(name[0]) && std::ranges::all_of(name, legal))
    return &own_name;
  std::vector<std::string> known;
  for (const auto& [other, key] : keys) known.push_back(other);
  return UnknownName("key", name, known);
}

}  // namespace tessera::conformance

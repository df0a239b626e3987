// The keys that a sweep line of one operator may have, and how each one's value is read.

#ifndef TESSERA_CONFORMANCE_SWEEP_KEYS_H_
#define TESSERA_CONFORMANCE_SWEEP_KEYS_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/ops/operator.h"

namespace tessera::conformance {

struct Key {
  // All but the first three are only in sweep lines.
  enum class Kind { kText, kIntegers, kShape, kDimension, kOwnName, kPlacement, kRange, kSample };

  Kind kind = Kind::kText;
  bool has_commas = false;       // Commas are part of a value, and do not separate choices.
  std::vector<std::string> all;  // What `all` stands for.
  std::string slot;              // The tensor that it describes, if any.
};

// Fails with the nearest known key. The result lives as long as the program.
absl::StatusOr<const Key*> FindKey(const Operator& op, absl::string_view name);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SWEEP_KEYS_H_

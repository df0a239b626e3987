// A Variant is a schedule as data: which kernel runs a problem, and with which tile sizes and other
// tuning parameters. Heuristics and the autotuner choose among variants, and a case line can force
// one.

#ifndef TESSERA_CORE_OPS_VARIANT_H_
#define TESSERA_CORE_OPS_VARIANT_H_

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tessera {

struct Variant {
  using Parameters = std::map<std::string, int, std::less<>>;

  std::string family;
  Parameters parameters;

  friend bool operator==(const Variant&, const Variant&) = default;
};

// "family" or "family:key=1,other=2", without spaces. A family may have parts: "im2col.local".
std::string FormatVariant(const Variant& variant);
absl::StatusOr<Variant> ParseVariant(absl::string_view text);

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_VARIANT_H_

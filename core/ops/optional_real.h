// A real attribute whose default depends on the operator's other attributes, or on its inputs.

#ifndef TESSERA_CORE_OPS_OPTIONAL_REAL_H_
#define TESSERA_CORE_OPS_OPTIONAL_REAL_H_

#include <cmath>

namespace tessera {

// It is set and read as a float. Until it has a value it reads as 0, but the operator of a Problem
// or of a graph's node always has the values that apply.
class OptionalReal {
 public:
  constexpr OptionalReal() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr OptionalReal(float value) : value_(value), given_(true) {}
  constexpr operator float() const { return value_; }  // NOLINT(google-explicit-constructor)

  // Internal from here on.
  constexpr bool given() const { return given_; }
  // Takes `fallback` if no value was given. If both are 0, the value counts as not given, so that
  // case lines do not print it.
  void Complete(float fallback) {
    if (!given_) value_ = fallback;
    given_ = fallback != 0 || value_ != 0 || std::signbit(value_);
  }

 private:
  float value_ = 0;
  bool given_ = false;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_OPTIONAL_REAL_H_
